"""Writes record values as Avro's scalars. A value is accepted only if the type holds it without loss."""

import math
import struct
from base64 import b64decode
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any, TypeAlias
from uuid import UUID

from worker.formats.avro.reading import Stored, origin_of
from worker.formats.avro.types import definition_of, kind_of, temporal
from worker.records.conversion import type_of
from worker.records.errors import RecordError
from worker.records.types import BINARY, FLOATING, INTEGER_BITS, STRING, DataType, DecimalType, describe
from worker.records.values import Spelled, Typed, Value
from worker.schemas.model import Scalar
from worker.sql.digest import value_text
from worker.sql.expression import Dialect, Expression

Write: TypeAlias = Callable[[Value, bytearray], None]

_pack_double = struct.Struct("<d").pack
_pack_float = struct.Struct("<f").pack


class Misfit(Exception):
    """What is wrong with a value, and the fields that lead to it, innermost first."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[str] = []


def wrong_type(value: Value, wanted: str) -> Misfit:
    found = "an object" if isinstance(value, dict) else "an array" if isinstance(value, list) else None
    return Misfit(f"is {found or ('null' if value is None else describe(type_of(value)))}, not {wanted}")


def write_long(number: int, out: bytearray) -> None:
    number = (number << 1) ^ (number >> 63)
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)


def write_string(value: Value, out: bytearray) -> None:
    data = (value if value.__class__ is str else _text(value)).encode()
    if (size := len(data)) < 64:
        out.append(size << 1)
    else:
        write_long(size, out)
    out += data


def scalar_writer(schema: Scalar, timezone: str) -> Write:
    kind = schema.type
    if kind_of(schema) in ("int", "long"):
        return _integer(schema, timezone)
    if kind_of(schema) == "fixed" and kind is STRING:
        return _write_fixed_uuid
    if kind_of(schema) in ("bytes", "fixed"):
        return _unless_stored(schema, _binary(kind, schema.attributes.get("size") if schema.name else None))
    if kind_of(schema) == "enum":
        return _enum(schema.attributes["symbols"])
    if kind_of(schema) == "float":
        return _unless_stored(schema, _write_float)
    if kind_of(schema) == "string" and schema.attributes.get("logicalType") == "uuid":
        return _write_uuid
    return _PLAIN[kind_of(schema)]


def _unless_stored(schema: Scalar, write: Write) -> Write:
    origin = origin_of(schema)

    def write_stored(value: Value, out: bytearray) -> None:
        if value.__class__ is Stored and value.origin == origin:
            out += value.data
        else:
            write(value, out)

    return write_stored


def _integer(schema: Scalar, timezone: str) -> Write:
    bound = 2**31 if kind_of(schema) == "int" else 2**63
    kind, unit = temporal(schema) or (None, 1)
    # JSON has dates and times as text, in the form that Tailrace itself writes.
    parse = kind and Expression(f"CAST(text AS {kind})", Dialect(timezone=timezone)).evaluate

    def whole_number(value: Value) -> int:
        if parse and isinstance(value, str):
            try:
                value = parse(value)
            except RecordError:
                raise Misfit(f"is text that is not a {kind}") from None
        if isinstance(value, Typed) and value.type is kind:
            if value.value % unit:
                raise Misfit("has microseconds, and the field holds milliseconds")
            return int(value.value // unit)
        if isinstance(value, Typed) and value.type in INTEGER_BITS:
            return int(value.value)
        raise wrong_type(value, str(definition_of(schema).get("logicalType", kind_of(schema))))

    def write_integer(value: Value, out: bytearray) -> None:
        number = value if value.__class__ is int else whole_number(value)
        if not -bound <= number < bound:
            raise Misfit(f"does not fit an Avro {kind_of(schema)}")
        write_long(number, out)

    return write_integer


def _binary(kind: DataType, size: int | None) -> Write:
    def write_binary(value: Value, out: bytearray) -> None:
        data = _decimal_bytes(value, kind, size) if isinstance(kind, DecimalType) else _bytes(value)
        if size is None:
            write_long(len(data), out)
        elif len(data) != size:
            raise Misfit(f"does not have the field's {size} bytes")
        out += data

    return write_binary


def _bytes(value: Value) -> bytes:
    if isinstance(value, Typed) and value.type is BINARY:
        return bytes(value.value)
    if not isinstance(value, str):
        raise wrong_type(value, "bytes")
    try:
        return b64decode(value, validate=True)
    except ValueError:
        raise Misfit("is text that is not base64") from None


def _decimal_bytes(value: Value, kind: DecimalType, size: int | None) -> bytes:
    number = _number(value, str(kind))
    try:
        exact = Decimal(value_text(value) if isinstance(number, float) else number)
    except InvalidOperation:
        exact = Decimal("NaN")
    if exact.is_finite() and (not exact or -kind.scale <= exact.adjusted() < kind.precision - kind.scale):
        numerator, denominator = exact.as_integer_ratio()
        digits, rest = divmod(numerator * 10**kind.scale, denominator)
        if not rest:
            least = (digits + (digits < 0)).bit_length() // 8 + 1
            return int(digits).to_bytes(max(least, size or 0), signed=True)
    raise Misfit(f"does not fit {kind}")


def _number(value: Value, wanted: str) -> int | float | Decimal | str:
    """A JSON number is given as it was spelled."""
    if isinstance(value, Spelled):
        return bytes(value).decode()
    if isinstance(value, Typed) and (
        value.type in FLOATING or value.type in INTEGER_BITS or isinstance(value.type, DecimalType)
    ):
        value = value.value
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise wrong_type(value, wanted)
    return value


def _floating(value: Value, wanted: str, pack: Callable[[float], bytes], form: str) -> bytes:
    """A fraction becomes the nearest that the type has. An integer must stay itself."""
    number = _number(value, wanted)
    try:
        data = pack(near := float(number))
    except OverflowError:
        raise Misfit(f"does not fit an Avro {wanted}") from None
    if (isinstance(number, int) and struct.unpack(form, data)[0] != number) or (
        math.isinf(near) and not isinstance(number, float)
    ):
        raise Misfit(f"does not fit an Avro {wanted}")
    return data


def _write_double(value: Value, out: bytearray) -> None:
    out += _pack_double(value) if value.__class__ is float else _floating(value, "double", _pack_double, "<d")


def _write_float(value: Value, out: bytearray) -> None:
    out += _floating(value, "float", _pack_float, "<f")


def _text(value: Value) -> str:
    if isinstance(value, Typed) and value.type is STRING:
        return str(value.value)
    if not isinstance(value, str):
        raise wrong_type(value, "string")
    return value


def _enum(symbols: list[str]) -> Write:
    indexes = {symbol: index for index, symbol in enumerate(symbols)}

    def write_symbol(value: Value, out: bytearray) -> None:
        if (index := indexes.get(_text(value))) is None:
            raise Misfit("is not one of the enum's symbols")
        write_long(index, out)

    return write_symbol


def _uuid(value: Value) -> UUID:
    try:
        return UUID(_text(value))
    except ValueError:
        raise Misfit("is text that is not a UUID") from None


def _write_uuid(value: Value, out: bytearray) -> None:
    _uuid(value)
    write_string(value, out)


def _write_fixed_uuid(value: Value, out: bytearray) -> None:
    out += _uuid(value).bytes


def _write_null(value: Value, out: bytearray) -> None:
    if value is not None:
        raise wrong_type(value, "null")


def _write_boolean(value: Value, out: bytearray) -> None:
    if value.__class__ is not bool:
        raise wrong_type(value, "boolean")
    out.append(value)


_PLAIN: dict[str, Callable[[Any, bytearray], None]] = {
    "null": _write_null,
    "boolean": _write_boolean,
    "double": _write_double,
    "string": write_string,
}
