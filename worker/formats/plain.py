"""The formats whose message is one plain value: text, bytes and binary numbers."""

import math
from base64 import b64decode
from contextlib import suppress
from decimal import Decimal
from struct import Struct

from worker.formats.base import Format, FormatOptions, Headers, Reader, Writer
from worker.formats.json import decode_value, encoder
from worker.formats.message_keys import utf8_text
from worker.records.conversion import held_type, record_double
from worker.records.errors import RecordError
from worker.records.projection import ProjectingReader, Projection
from worker.records.types import BIGINT, BINARY, DOUBLE, INT, DataType, describe, is_nested, is_numeric
from worker.records.values import Record, Typed, Value, Verbatim, parse_double
from worker.schemas.model import STRING, Scalar, Schema


class PlainFormat(Format):
    """A format without fields. All of its messages have one type, and so one schema."""

    is_plain = True
    schema: Schema

    def decode(self, data: bytes) -> Value:
        """Returns the value of a message. Raises RecordError."""
        raise NotImplementedError

    def sample(self, value: Value) -> bytes:
        """Returns the message that a JSON value stands for in a sample. Raises RecordError."""
        raise NotImplementedError

    def reader(self, options: FormatOptions) -> Reader:
        return _PlainReader(self)

    def _unfit(self, value: Value, cure: str) -> RecordError:
        kind = held_type(value)
        what = "an object or array" if is_nested(kind) else describe(kind)
        return RecordError(f"{self.code}_TYPE", f"{what} cannot be written as {self.name}; {cure}")


class _PlainReader(Reader):
    def __init__(self, format: PlainFormat) -> None:
        self._format = format

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema]:
        return self._format.decode(data), self._format.schema

    def sample(self, json: bytes) -> bytes:
        return self._format.sample(decode_value(json))

    def schema_of(self, data: bytes, headers: Headers) -> Schema:
        return self._format.schema

    def projecting(
        self, projection: Projection, copies: bool, root: str | None = None
    ) -> ProjectingReader | None:
        return None if root is None else _FieldReader(self._format, root)

    def latest_schemas(self) -> list[Schema]:
        return [self._format.schema]


class _FieldReader(ProjectingReader):
    """Reads a plain value as a record's only field, in fewer calls than `RootReader` takes."""

    def __init__(self, format: PlainFormat, name: str) -> None:
        super().__init__()
        self._decode = format.decode
        self._name = name

    def read(self, data: bytes, headers: Headers = None) -> Record:
        return {self._name: self._decode(data)}


class Text(PlainFormat):
    name, title, code = "text", "text", "TEXT"
    schema = STRING

    def decode(self, data: bytes) -> Value:
        return utf8_text(data, "it is not UTF-8; state its format, or bytes")

    def sample(self, value: Value) -> bytes:
        if not isinstance(value, str):
            raise RecordError("INVALID_ENVELOPE", f"a key or value in {self.name} is a string, or null")
        return value.encode()

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        as_json = encoder(options.timezone)

        def write(value: Value) -> bytes:
            if isinstance(value, str):
                return value.encode()
            if isinstance(value, Typed) and value.type is BINARY:
                self.decode(data := bytes(value.value))
                return data
            if is_nested(held_type(value)):
                raise self._unfit(value, "use format: json, or point root at a field within it")
            spelled = as_json(value)
            return decode_value(spelled).encode() if spelled.startswith(b'"') else spelled

        return Writer(write)


class Bytes(Text):
    name, title, code = "bytes", "bytes", "BYTES"
    schema = Scalar(BINARY)

    def decode(self, data: bytes) -> Value:
        return Typed(BINARY, data)

    def sample(self, value: Value) -> bytes:
        try:
            return b64decode(super().sample(value), validate=True)
        except ValueError:
            raise RecordError("INVALID_ENVELOPE", "a key or value in bytes is given in base64") from None

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        def write(value: Value) -> bytes:
            if isinstance(value, Typed) and value.type is BINARY:
                return bytes(value.value)
            if isinstance(value, str):
                return value.encode()
            raise self._unfit(value, "make it binary or a string, or use format: text")

        return Writer(write)


class Number(PlainFormat):
    """A big-endian number of a fixed width, as Kafka's IntegerSerializer and its like write it."""

    def __init__(self, name: str, kind: DataType, layout: str) -> None:
        self.name, self.title, self.code = name, name, name.upper()
        self.schema = Scalar(kind)
        self._kind = kind
        self._layout = Struct(layout)

    def decode(self, data: bytes) -> Value:
        if len(data) != self._layout.size:
            raise self.invalid(f"it has {len(data)} bytes, but {self.name} takes {self._layout.size}")
        [number] = self._layout.unpack(data)
        if self._kind is DOUBLE:
            return record_double(number)
        return number if self._kind is BIGINT else Typed(self._kind, number)

    def sample(self, value: Value) -> bytes:
        with suppress(RecordError):
            return self._encode(value)
        raise RecordError("INVALID_ENVELOPE", f"a key in {self.name} is a number that fits it, or null")

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        return Writer(self._encode)

    def _encode(self, value: Value) -> bytes:
        if not is_numeric(held_type(value)):
            raise self._unfit(value, "cast it to a number")
        number = value.value if isinstance(value, Typed) else value
        if self._kind is DOUBLE:
            number = parse_double(number) if isinstance(number, Verbatim) else float(Decimal(number))
            return self._layout.pack(math.nan if math.isnan(number) else number)  # Java writes only one NaN.
        if not isinstance(number, int):
            number = Decimal(bytes(number).decode() if isinstance(number, Verbatim) else number)
        limit = 1 << (8 * self._layout.size - 1)
        if not (Decimal(number).is_finite() and -limit <= number < limit and number == int(number)):
            problem = f"the number has a fraction, or is too large for {self.name}"
            raise RecordError(f"{self.code}_TYPE", problem)
        return self._layout.pack(int(number))


NUMBERS = (Number("int", INT, ">i"), Number("long", BIGINT, ">q"), Number("double", DOUBLE, ">d"))
