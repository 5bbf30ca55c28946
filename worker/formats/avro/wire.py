"""Confluent's wire format: a schema's id before the data, or in a header."""

from collections.abc import Sequence
from functools import lru_cache
from uuid import UUID

from worker.formats.avro.reading import Reader
from worker.formats.avro.schema import Schema, parse_schema
from worker.records.errors import RecordError
from worker.records.values import Value
from worker.schemas.registry import Registry, SchemaId

KEY_SCHEMA_HEADER = "__key_schema_id"
VALUE_SCHEMA_HEADER = "__value_schema_id"
PREFIX_BYTES = 5
MOST_SCHEMAS = 1_000

Headers = Sequence[tuple[str, bytes | None]] | None


def prefix_for(id: int) -> bytes:
    return b"\0" + id.to_bytes(4)


def locate(data: bytes, headers: Headers, header: str) -> tuple[bytes, int]:
    """The bytes that name the schema, and where the data starts. A header wins, as with Confluent."""
    if headers and (named := dict(headers).get(header)) is not None:
        return named, 0
    return data[:PREFIX_BYTES], PREFIX_BYTES


class WriterSchemas:
    """The schemas that messages were written with, by the bytes that name them."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self.named = lru_cache(MOST_SCHEMAS)(self._fetch)

    def read(self, data: bytes, headers: Headers, header: str) -> Value:
        name, start = locate(data, headers, header)
        return self.named(name)[1].read(data, start)

    def _fetch(self, name: bytes) -> tuple[Schema, Reader]:
        found = self._registry.schema(_id(name))
        schema = parse_schema(found.text, found.references)
        return schema, Reader(schema)


def _id(name: bytes) -> SchemaId:
    if len(name) == PREFIX_BYTES and name[0] == 0:
        return int.from_bytes(name[1:])
    if len(name) == 17 and name[0] == 1:
        return str(UUID(bytes=name[1:]))
    raise RecordError("INVALID_AVRO", "the data does not start with the magic byte 0 and a schema's id")
