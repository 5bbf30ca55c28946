"""Implements `root`: a message's value, of any type and format, is one field of a record."""

from collections.abc import Callable
from functools import lru_cache

from worker.formats.base import Headers, Reader
from worker.formats.framing import MOST_SCHEMAS
from worker.records.errors import RecordError
from worker.records.paths import FieldPath, reader
from worker.records.projection import ProjectingReader, Projection
from worker.records.values import Value
from worker.schemas.model import Field, Record, Schema


class RootReader(Reader):
    def __init__(self, reader: Reader, name: str) -> None:
        self._reader = reader
        self._name = name
        self._record_of = lru_cache(MOST_SCHEMAS)(lambda schema: Record(None, [Field(name, schema)]))

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema | None]:
        value, schema = self._reader.read(data, headers)
        return {self._name: value}, schema and self._record_of(schema)

    def projecting(
        self, projection: Projection, copies: bool, root: str | None = None
    ) -> ProjectingReader | None:
        return self._reader.projecting(projection, copies, self._name)

    def sample(self, json: bytes) -> bytes:
        return self._reader.sample(json)

    def schema_of(self, data: bytes, headers: Headers) -> Schema | None:
        schema = self._reader.schema_of(data, headers)
        return schema and self._record_of(schema)

    def latest_schemas(self) -> list[Schema]:
        return [*map(self._record_of, self._reader.latest_schemas())]


def writing_root(
    write: Callable[[Value], bytes], root: FieldPath, case_sensitive: bool
) -> Callable[[Value], bytes]:
    """Returns a function that writes only a record's field at `root`."""
    find = reader(root.parts, case_sensitive)

    def write_field(record: Value) -> bytes:
        if (value := find(record)) is None:
            # A null message would be a tombstone, and erase its key.
            problem = f"the root {root} is null or absent; filter such records out, or give it a value"
            raise RecordError("NULL_ROOT", problem)
        return write(value)

    return write_field


def at_root(value: Value, root: FieldPath | None) -> Value:
    """Returns the record of which an output with this `root` writes the value."""
    for name in reversed(root.names) if root else ():
        value = {name: value}
    return value
