"""An expression as a function from JSON to JSON, outside any pipeline."""

from collections.abc import Callable
from functools import lru_cache

from worker.formats.json import decode_record, encoder
from worker.records.errors import RecordError
from worker.records.paths import reader
from worker.sql.errors import ExpressionError
from worker.sql.expression import Dialect, Expression


@lru_cache(maxsize=256)
def json_evaluator(text: str, dialect: Dialect) -> Callable[[bytes], bytes]:
    """Both this and the function that it returns raise ExpressionError."""
    expression = Expression(text, dialect)
    readers = [reader(names, dialect.case_sensitive) for names in expression.references]
    encode = encoder(dialect.timezone)

    def evaluate(data: bytes) -> bytes:
        try:
            record = decode_record(data)
            return encode(expression.evaluate(*[read(record) for read in readers]))
        except RecordError as error:
            if isinstance(error, ExpressionError):
                raise
            raise ExpressionError(error.code, error.message) from None

    return evaluate
