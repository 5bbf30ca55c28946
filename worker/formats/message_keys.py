"""The formats that only message keys have, plain text and bytes, and helpers to read and write keys."""

from base64 import b64decode
from contextlib import suppress

from worker.formats.base import Format, FormatOptions, Headers, Reader, Writer
from worker.formats.json import decode_value
from worker.records.errors import RecordError
from worker.records.recoded import as_raw
from worker.records.types import BINARY
from worker.records.values import Typed, Value
from worker.schemas.model import STRING, Scalar, Schema
from worker.sql.digest import value_text


class TextKeys(Format, Reader):
    name, title, code = "text", "text", "TEXT"
    _schema = STRING

    def reader(self, options: FormatOptions) -> Reader:
        return self

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        return Writer(scalar_key)

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema]:
        return utf8_text(data, "it is not UTF-8; set key_format to bytes, or to its format"), self._schema

    def sample(self, json: bytes) -> bytes:
        if not isinstance(text := decode_value(json), str):
            raise RecordError("INVALID_ENVELOPE", f"a key whose format is {self.name} is a string or null")
        return text.encode()

    def schema_of(self, data: bytes, headers: Headers) -> Schema:
        return self._schema

    def latest_schemas(self) -> list[Schema]:
        return [self._schema]


class BytesKeys(TextKeys):
    name = title = "bytes"
    _schema = Scalar(BINARY)

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema]:
        return Typed(BINARY, data), self._schema

    def sample(self, json: bytes) -> bytes:
        try:
            return b64decode(super().sample(json), validate=True)
        except ValueError:
            raise RecordError("INVALID_ENVELOPE", "a key whose format is bytes is given in base64") from None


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
