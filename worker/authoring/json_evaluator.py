"""Evaluates one SQL expression on JSON records, outside any pipeline, as `tailrace eval` does."""

from functools import lru_cache

from worker.formats.json import decode_record, encoder
from worker.records.conversion import held_type
from worker.records.paths import reader
from worker.records.values import Value
from worker.sql.expression import Dialect, Expression


class JsonEvaluator:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self.expression = Expression(text, dialect)
        self._readers = [reader(names, dialect.case_sensitive) for names in self.expression.references]
        self._encode = encoder(dialect.timezone)

    def result(self, record: bytes) -> bytes:
        return self._encode(self.expression.evaluate(*self._fields(record)))

    def code(self, record: bytes) -> bytes:
        """The Python that computes the result for records whose fields have the types of this one's."""
        return self.expression.specialise(tuple(map(held_type, self._fields(record)))).source.encode()

    def _fields(self, data: bytes) -> list[Value]:
        record = decode_record(data)
        return [read(record) for read in self._readers]


json_evaluator = lru_cache(maxsize=256)(JsonEvaluator)
