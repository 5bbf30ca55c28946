"""Reads and writes message keys, whatever their format."""

from contextlib import suppress

from worker.formats.base import Headers, Reader
from worker.records.errors import RecordError
from worker.records.recoded import as_raw
from worker.records.types import BINARY
from worker.records.values import Typed, Value
from worker.sql.digest import value_text


def read_key(reader: Reader, key: bytes, headers: Headers) -> Value:
    try:
        return reader.read(key, headers)[0]
    except RecordError as error:
        raise RecordError(error.code, f"in the key: {error.message}") from None


def scalar_key(key: Value) -> bytes:
    """Encodes a scalar key, whatever the output's format: bytes as they are, and any other as its text."""
    if isinstance(key, Typed) and isinstance(raw := as_raw(key), Typed) and raw.type is BINARY:
        return bytes(raw.value)
    return value_text(key).encode()


def text_if_utf8(key: Value) -> Value:
    """Returns a key of bytes as text if it is valid UTF-8. Any other key stays as it is."""
    if isinstance(key, Typed) and key.type is BINARY:
        with suppress(UnicodeDecodeError):
            return key.value.decode()
    return key


def utf8_text(data: bytes, problem: str) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        pass  # The error holds the bytes, so it must not become the context of the next.
    raise RecordError("INVALID_TEXT", problem)
