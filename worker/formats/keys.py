"""Message keys, in any of their formats."""

from worker.formats import json
from worker.formats.avro.wire import KEY_SCHEMA_HEADER, Headers, WriterSchemas
from worker.records.errors import RecordError
from worker.records.types import BINARY
from worker.records.values import Typed, Value
from worker.sql.digest import value_text


class JsonKey(bytes):
    """A key that is a struct, not text that happens to look like one."""


class AvroKey(bytes):
    """A key that is a struct, on an Avro output."""


def decode_key(key: bytes, headers: Headers, key_format: str, schemas: WriterSchemas) -> Value:
    if key_format == "text":
        return utf8_text(key, "the key is not UTF-8; set key_format to bytes, json or avro")
    if key_format == "bytes":
        return Typed(BINARY, key)
    try:
        return (
            schemas.read(key, headers, KEY_SCHEMA_HEADER) if key_format == "avro" else json.decode_value(key)
        )
    except RecordError as error:
        raise RecordError(error.code, f"in the key: {error.message}") from None


def scalar_key(key: Value) -> bytes | None:
    if key is None:
        return None
    if isinstance(key, Typed) and key.type is BINARY:
        return bytes(key.value)
    return value_text(key).encode()


def utf8_text(data: bytes, problem: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        pass  # The error holds the bytes, so it must not become the context of the next.
    raise RecordError("INVALID_TEXT", problem)
