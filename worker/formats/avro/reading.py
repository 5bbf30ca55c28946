"""From Avro's binary encoding to record values.

Avro libraries forget a union's branch, normalize logical types and trust lengths, so this reads by itself.
A value's class tells its branch, except between named types, whose values carry their names.
"""

import struct
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any, Self, TypeAlias
from uuid import UUID

from worker.formats.avro.types import kind_of, temporal
from worker.records.errors import RecordError
from worker.records.types import BINARY, DOUBLE, FLOAT, INT, STRING, DataType, DecimalType
from worker.records.values import MapValue, Typed, Value
from worker.schemas.model import Array, Map, Record, Scalar, Schema, Union, is_null

MAX_DEPTH = 100
# An array of nulls takes no bytes, so the size of a message does not bound this.
MAX_ELEMENTS = 1_000_000
LONGEST_DECIMAL = 1_000

# From the bytes and a position in them, to a value and the position after it.
Read: TypeAlias = Callable[[bytes, int], tuple[Value, int]]

_unpack_double = struct.Struct("<d").unpack_from
_unpack_float = struct.Struct("<f").unpack_from


class Stored(Typed):
    """A leaf that remembers its bytes, and the type that they are an encoding of."""

    __slots__ = ("data", "origin")

    def __init__(self, type: DataType, value: Any, origin: str, data: bytes) -> None:
        self.type = type
        self.value = value
        self.origin = origin
        self.data = data


class NamedRecord(dict[str, Value]):
    """A record in a union. There is a subclass for each name."""

    __slots__ = ()
    origin: str

    def copy(self) -> Self:
        return type(self)(self)


@lru_cache(maxsize=4096)
def _record_class(name: str) -> type[NamedRecord]:
    return type("NamedRecord", (NamedRecord,), {"__slots__": (), "origin": name})


def origin_of(scalar: Scalar) -> str:
    """Equal for scalars whose values are encoded alike."""
    form = scalar.attributes.get("symbols", scalar.attributes.get("size"))
    return f"{scalar.name or kind_of(scalar)} {scalar.type} {form}"


class _Malformed(Exception):
    pass


class BinaryDecoder:
    """Reads values of one schema, one at a time."""

    def __init__(self, schema: Schema) -> None:
        self._records: dict[Record, Read | None] = {}
        self._depth = self._elements = 0
        self._read = self._reader(schema)

    def read(self, data: bytes, start: int = 0) -> Value:
        self._depth = self._elements = 0
        try:
            value, end = self._read(data, start)
            if end == len(data):
                return value
            problem = "has bytes left over" if end < len(data) else "is cut off"
        except (IndexError, struct.error):
            problem = "is cut off"
        except UnicodeDecodeError:
            problem = "is cut off, or has a string that is not UTF-8"
        except RecursionError:
            problem = f"is nested more than {MAX_DEPTH} deep"
        except _Malformed as error:
            problem = str(error)
        # Raised out here, so that an exception which holds the data is not its context.
        raise RecordError("INVALID_AVRO", f"the Avro data {problem}")

    def _reader(self, schema: Schema) -> Read:
        match schema:
            case Record():
                return self._record(schema)
            case Array() | Map():
                return self._collection(schema)
            case Union():
                return self._union(schema)
        return _scalar(schema)

    def _record(self, schema: Record) -> Read:
        if schema in self._records:
            return self._records[schema] or self._recursion(schema)
        self._records[schema] = None
        fields = [(each.name, self._reader(each.schema)) for each in schema.fields]

        def read_record(data: bytes, at: int) -> tuple[Value, int]:
            record = {}
            for name, read in fields:
                record[name], at = read(data, at)
            return record, at

        self._records[schema] = read_record
        return read_record

    def _recursion(self, schema: Record) -> Read:
        def read_again(data: bytes, at: int) -> tuple[Value, int]:
            self._depth += 1
            if self._depth >= MAX_DEPTH:
                raise RecursionError
            read = self._records[schema]
            assert read
            result = read(data, at)
            self._depth -= 1
            return result

        return read_again

    def _collection(self, schema: Array | Map) -> Read:
        read_item, is_map = self._reader(schema.items), isinstance(schema, Map)

        def read_entry(data: bytes, at: int) -> tuple[Value, int]:
            key, at = _read_string(data, at)
            value, at = read_item(data, at)
            return (key, value), at

        read = read_entry if is_map else read_item

        def read_blocks(data: bytes, at: int) -> tuple[Value, int]:
            items = []
            while data[at]:
                count, at = read_long(data, at)
                if count < 0:
                    count, at = -count, read_long(data, at)[1]
                self._elements += count
                if self._elements > MAX_ELEMENTS:
                    raise _Malformed(f"has more than {MAX_ELEMENTS:,} elements in its arrays and maps")
                for _ in range(count):
                    item, at = read(data, at)
                    items.append(item)
            return MapValue(items) if is_map else items, at + 1

        return read_blocks

    def _union(self, schema: Union) -> Read:
        is_mixed = sum(not is_null(branch) for branch in schema.branches) > 1
        readers = [self._named(branch) if is_mixed else self._reader(branch) for branch in schema.branches]

        def read_union(data: bytes, at: int) -> tuple[Value, int]:
            index, at = read_long(data, at)
            if not 0 <= index < len(readers):
                raise _Malformed("has a union index that is out of range")
            return readers[index](data, at)

        return read_union

    def _named(self, branch: Schema) -> Read:
        read = self._reader(branch)
        if isinstance(branch, Scalar) and branch.name and branch.type is STRING:
            return _storing(branch, STRING, read)
        if not (isinstance(branch, Record) and branch.name):
            return read
        named = _record_class(branch.name)

        def read_named(data: bytes, at: int) -> tuple[Value, int]:
            record, at = read(data, at)
            return named(record), at

        return read_named


def _scalar(schema: Scalar) -> Read:
    kind = schema.type
    if kind_of(schema) == "enum":
        return _enum(schema.attributes["symbols"])
    if kind_of(schema) in ("bytes", "fixed"):
        read = _fixed(schema.attributes["size"]) if kind_of(schema) == "fixed" else _read_bytes
        if kind is STRING:
            return _uuid(read)
        if isinstance(kind, DecimalType):
            return _storing(schema, kind, _decimal(read, kind.scale))
        return _storing(schema, BINARY, read)
    if kind_of(schema) == "float":
        return _storing(schema, FLOAT, lambda data, at: (_unpack_float(data, at)[0], at + 4))
    if kind is INT or temporal(schema):
        return _counting(
            kind, (temporal(schema) or (kind, 1))[1], 2**31 if kind_of(schema) == "int" else 2**63
        )
    return _PLAIN[kind_of(schema)]


def _storing(schema: Scalar, kind: DataType, read: Read) -> Read:
    origin = origin_of(schema)

    def read_stored(data: bytes, at: int) -> tuple[Value, int]:
        value, end = read(data, at)
        return Stored(kind, value, origin, data[at:end]), end

    return read_stored


def _counting(kind: DataType, unit: int, bound: int) -> Read:
    def read_count(data: bytes, at: int) -> tuple[Value, int]:
        number, at = read_long(data, at)
        if not -bound <= number < bound:
            raise _Malformed("has an int that does not fit 32 bits")
        return Typed(kind, number * unit), at

    return read_count


def _enum(symbols: list[str]) -> Read:
    def read_symbol(data: bytes, at: int) -> tuple[Value, int]:
        index, at = read_long(data, at)
        if not 0 <= index < len(symbols):
            raise _Malformed("has an enum index that is out of range")
        return symbols[index], at

    return read_symbol


def _fixed(size: int) -> Read:
    return lambda data, at: (data[at : at + size], at + size)


def _uuid(read: Read) -> Read:
    def read_uuid(data: bytes, at: int) -> tuple[Value, int]:
        raw, end = read(data, at)
        if end > len(data):
            raise IndexError
        return str(UUID(bytes=raw)), end

    return read_uuid


def _decimal(read: Read, scale: int) -> Read:
    def read_decimal(data: bytes, at: int) -> tuple[Value, int]:
        digits, at = read(data, at)
        if len(digits) > LONGEST_DECIMAL:
            raise _Malformed(f"has a decimal of more than {LONGEST_DECIMAL:,} bytes")
        return Decimal(f"{int.from_bytes(digits, signed=True)}E-{scale}"), at

    return read_decimal


def read_long(data: bytes, at: int) -> tuple[int, int]:
    number = byte = data[at]
    at += 1
    if byte > 127:
        number &= 127
        for shift in range(7, 70, 7):
            byte = data[at]
            at += 1
            number |= (byte & 127) << shift
            if byte < 128:
                break
        if byte > 127 or number >> 64:
            raise _Malformed("has a number that does not fit 64 bits")
    return (number >> 1) ^ -(number & 1), at


def _read_bytes(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = read_long(data, at)
    if size < 0:
        raise _Malformed("has a negative length")
    if at + size > len(data):
        raise IndexError
    return data[at : at + size], at + size


def _read_string(data: bytes, at: int) -> tuple[str, int]:
    if (size := data[at]) & 0x81:  # Long, or negative.
        text, at = _read_bytes(data, at)
        return text.decode(), at
    end = at + 1 + (size >> 1)
    return data[at + 1 : end].decode(), end


def _read_boolean(data: bytes, at: int) -> tuple[bool, int]:
    if data[at] > 1:
        raise _Malformed("has a boolean that is neither 0 nor 1")
    return data[at] == 1, at + 1


def _read_double(data: bytes, at: int) -> tuple[Value, int]:
    [number] = _unpack_double(data, at)
    # As `record_double`, without the call.
    return number if not number or 1e-3 <= abs(number) < 1e7 else Typed(DOUBLE, number), at + 8


_PLAIN: dict[str, Read] = {
    "null": lambda data, at: (None, at),
    "boolean": _read_boolean,
    "long": read_long,
    "double": _read_double,
    "string": _read_string,
}
