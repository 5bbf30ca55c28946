"""Writes record values as Avro's scalars. A value is accepted only if the type holds it without loss."""

import struct
from collections.abc import Callable
from typing import Any, TypeAlias
from uuid import UUID

from librt.strings import BytesWriter, write_f64_le
from mypy_extensions import u8

from worker.formats.avro.origins import Stored, origin_of
from worker.formats.avro.types import definition_of, kind_of, temporal
from worker.formats.fitting import (
    Misfit,
    fit_bytes,
    fit_decimal,
    fit_floating,
    fit_text,
    temporal_parser,
    twos_complement,
    wrong_type,
)
from worker.records.recoded import Recoded
from worker.records.types import BINARY, INTEGER_BITS, STRING, DataType, DecimalType
from worker.records.values import Typed, Value
from worker.schemas.model import Scalar

Write: TypeAlias = Callable[[Value, BytesWriter], None]

_pack_float = struct.Struct("<f").pack


def write_long(number: int, out: BytesWriter) -> None:
    number = (number << 1) ^ (number >> 63)
    while number > 127:
        out.append(u8(number & 127 | 128))
        number >>= 7
    out.append(u8(number))


def long_bytes(number: int) -> bytes:
    write_long(number, out := BytesWriter())
    return out.getvalue()


def write_string(value: Value, out: BytesWriter) -> None:
    text: str = value if type(value) is str else fit_text(value)
    data = text.encode()
    if (size := len(data)) < 64:
        out.append(u8(size << 1))
    else:
        write_long(size, out)
    out.write(data)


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

    def write_stored(value: Value, out: BytesWriter) -> None:
        if type(value) is Stored and value.origin == origin:
            out.write(value.data)
        else:
            write(value, out)

    return write_stored


def _integer(schema: Scalar, timezone: str) -> Write:
    bound = 2**31 if kind_of(schema) == "int" else 2**63
    least = -bound
    unit = temporal(schema)
    parse = temporal_parser(unit.type, timezone) if unit else None

    def whole_number(value: Value) -> int:
        if parse and isinstance(value, str):
            value = parse(value)
        if unit is not None and isinstance(value, Typed) and value.type is unit.type:
            if value.value % unit.spark:
                raise Misfit("has microseconds, and the field holds milliseconds")
            return unit.integer_for(value)
        if isinstance(value, Recoded):  # A schema file may give the field no logical type, or another one.
            value = value.raw
        if type(value) is int:
            return value
        if isinstance(value, Typed) and value.type in INTEGER_BITS:
            return int(value.value)
        raise wrong_type(value, str(definition_of(schema).get("logicalType", kind_of(schema))))

    def write_integer(value: Value, out: BytesWriter) -> None:
        number = value if type(value) is int else whole_number(value)
        if not least <= number < bound:
            raise Misfit(f"does not fit an Avro {kind_of(schema)}")
        write_long(number, out)

    return write_integer


def _binary(kind: DataType, size: int | None) -> Write:
    def write_binary(value: Value, out: BytesWriter) -> None:
        if isinstance(value, Recoded) and (value.type == kind or kind is BINARY):
            data = fit_bytes(value.raw)
        elif isinstance(kind, DecimalType):
            data = twos_complement(fit_decimal(value, kind), size or 0)
        else:
            data = fit_bytes(value)
        if size is None:
            write_long(len(data), out)
        elif len(data) != size:
            raise Misfit(f"does not have the field's {size} bytes")
        out.write(data)

    return write_binary


def _write_double(value: Value, out: BytesWriter) -> None:
    write_f64_le(out, value if type(value) is float else fit_floating(value, "double", "an Avro double"))


def _write_float(value: Value, out: BytesWriter) -> None:
    out.write(_pack_float(fit_floating(value, "float", "an Avro float")))


def _enum(symbols: list[str]) -> Write:
    indexes = {symbol: index for index, symbol in enumerate(symbols)}

    def write_symbol(value: Value, out: BytesWriter) -> None:
        if (index := indexes.get(fit_text(value))) is None:
            raise Misfit("is not one of the enum's symbols")
        write_long(index, out)

    return write_symbol


def _uuid(value: Value) -> UUID:
    try:
        return UUID(fit_text(value))
    except ValueError:
        raise Misfit("is text that is not a UUID") from None


def _write_uuid(value: Value, out: BytesWriter) -> None:
    _uuid(value)
    write_string(value, out)


def _write_fixed_uuid(value: Value, out: BytesWriter) -> None:
    out.write(_uuid(value).bytes)


def _write_null(value: Value, out: BytesWriter) -> None:
    if value is not None:
        raise wrong_type(value, "null")


def _write_boolean(value: Value, out: BytesWriter) -> None:
    if type(value) is not bool:
        raise wrong_type(value, "boolean")
    out.append(1 if value else 0)


_PLAIN: dict[str, Callable[[Any, BytesWriter], None]] = {
    "null": _write_null,
    "boolean": _write_boolean,
    "double": _write_double,
    "string": write_string,
}
