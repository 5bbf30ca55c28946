"""Infers the SQL types of a record's values, and converts the values to and from an expression's."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any

import msgspec

from worker.records.errors import RecordError
from worker.records.precise import PreciseDouble, precise_double
from worker.records.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    FLOATING,
    INTEGER_BITS,
    MAX_PRECISION,
    MIXED,
    NULL,
    STRING,
    ArrayType,
    DataType,
    DecimalType,
    MapType,
    StructType,
    as_decimal,
    is_numeric,
)
from worker.records.values import MapValue, Typed, Value, Verbatim

Converter = Callable[[Any], Any]

# The classes whose every value has one type. An int is a BIGINT only while it fits.
_TYPE_OF_CLASS: dict[type, DataType] = {
    type(None): NULL,
    bool: BOOLEAN,
    str: STRING,
    float: DOUBLE,
    Verbatim: DOUBLE,
}


def type_of(value: Value) -> DataType:
    """The type that Spark would infer for this value."""
    return mixed_as_text(held_type(value))


def mixed_as_text(kind: DataType) -> DataType:
    match kind:
        case ArrayType(element):
            return ArrayType(mixed_as_text(element))
        case MapType(key, entry):
            return MapType(key, mixed_as_text(entry))
        case StructType(fields):
            return StructType(tuple([(name, mixed_as_text(field)) for name, field in fields]))
    return STRING if kind is MIXED else kind


def held_type(value: Value) -> DataType:
    """Like `type_of`, but values without a common type are MIXED, where Spark would make them text."""
    if kind := _TYPE_OF_CLASS.get(value.__class__):
        return kind
    if isinstance(value, int):
        if -(2**63) <= value < 2**63:
            return BIGINT
        return DecimalType(len(str(abs(value))), 0) if abs(value) < 10**MAX_PRECISION else DOUBLE
    if isinstance(value, Typed):
        return value.type
    if isinstance(value, list):
        return ArrayType(_type_of_all(value))
    if isinstance(value, MapValue):
        return MapType(STRING, _type_of_all(value.values()))
    return StructType(tuple([(name, held_type(field)) for name, field in value.items()]))


def _type_of_all(values: Iterable[Value]) -> DataType:
    return value_type(map(held_type, values))


def value_type(types: Iterable[DataType]) -> DataType:
    """The type of an array's elements, or of a map's values, that have these types."""
    return reduce(_merged, dict.fromkeys(types) or [NULL])


def _merged(left: DataType, right: DataType) -> DataType:
    """Returns the common type. As in Spark's JSON inference, numbers widen and structs pool their fields."""
    if left is NULL or left == right:
        return right
    if right is NULL:
        return left
    match left, right:
        case ArrayType(), ArrayType():
            return ArrayType(_merged(left.element, right.element))
        case MapType(), MapType():
            return MapType(left.key, _merged(left.value, right.value))
        case StructType(), StructType():
            fields = dict(left.fields)
            for name, kind in right.fields:
                fields[name] = _merged(fields.get(name, NULL), kind)
            return StructType(tuple(fields.items()))
    if not (is_numeric(left) and is_numeric(right)):
        return MIXED
    if left in FLOATING or right in FLOATING:
        return DOUBLE
    if left in INTEGER_BITS and right in INTEGER_BITS:
        return BIGINT
    first, second = as_decimal(left), as_decimal(right)
    scale = max(first.scale, second.scale)
    precision = max(first.precision - first.scale, second.precision - second.scale) + scale
    return DecimalType(precision, scale) if precision <= MAX_PRECISION else DOUBLE


@lru_cache(maxsize=1024)
def from_record(kind: DataType) -> Converter:
    """Returns a function that turns a record value of this type, or None, into an expression's value."""
    match kind:
        case ArrayType(element):
            read = from_record(element)
            return lambda value: None if value is None else [*map(read, value)]
        case MapType(key, entry) if key is STRING:
            read = from_record(entry)
            return lambda value: None if value is None else {name: read(item) for name, item in value.items()}
        case StructType(fields):
            readers = [(name, from_record(field)) for name, field in fields]
            return lambda value: (
                None if value is None else tuple([read(value.get(name)) for name, read in readers])
            )
        case DecimalType(_, scale):
            return lambda value: None if value is None else _as_decimal(_bare(value), scale)
    if kind is MIXED:
        return _same
    return _as_double if kind is DOUBLE else as_text if kind is STRING else _bare


def _same(value: Value) -> Value:
    return value


def _bare(value: Value) -> Any:
    return value.value if isinstance(value, Typed) else value


def _as_decimal(number: int | Decimal, scale: int) -> Decimal:
    return Decimal(f"{Decimal(number):.{scale}f}")


def _as_double(value: Value) -> float | None:
    number = value.value if isinstance(value, Typed) else value
    return number if number is None or isinstance(number, float) else precise_double(number)


def as_text(value: Value) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Typed) and (value.type is STRING or value.type in INTEGER_BITS):
        return str(value.value)
    try:
        return msgspec.json.encode(value).decode()
    except TypeError:
        raise RecordError("MIXED_TYPES", "an array or map holds values that have no common type") from None


@lru_cache(maxsize=1024)
def to_record(kind: DataType) -> Converter | None:
    """Returns a function from an expression's value to a record value, or None if none is needed."""
    match kind:
        case ArrayType(element):
            write = to_record(element)
            return write and (lambda value: None if value is None else [*map(write, value)])
        case MapType(key, entry) if key is STRING:
            write_entry = to_record(entry) or _same
            return lambda value: (
                None if value is None else MapValue(zip(value, map(write_entry, value.values()), strict=True))
            )
        case StructType(fields):
            if not any(to_record(field) for _, field in fields):
                names = [name for name, _ in fields]
                # A keyword would make `zip` slower.
                return lambda value: None if value is None else dict(zip(names, value))  # noqa: B905
            writers = [(index, name, to_record(field)) for index, (name, field) in enumerate(fields)]
            return lambda value: (
                None
                if value is None
                else {name: write(value[index]) if write else value[index] for index, name, write in writers}
            )
    if kind in (NULL, BOOLEAN, STRING, BIGINT, MIXED):
        return None
    return record_double if kind is DOUBLE else lambda value: None if value is None else Typed(kind, value)


def record_double(number: float | None) -> Value:
    """Returns a double as a record value: a plain float only if every JSON writer spells it as Java does."""
    if isinstance(number, PreciseDouble):
        return number.written
    if not number or 1e-3 <= abs(number) < 1e7:
        return number
    return Typed(DOUBLE, number)
