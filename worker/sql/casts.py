"""CAST in ANSI mode: for each pair of types, a function from a non-null value to the other type's."""

import math
import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from worker.records.conversion import as_text, to_record
from worker.records.precise import PreciseDouble
from worker.records.types import (
    BIGINT,
    BINARY,
    BOOLEAN,
    DOUBLE,
    FLOAT,
    FLOATING,
    INTEGER_BITS,
    MIXED,
    NULL,
    STRING,
    ArrayType,
    DataType,
    DecimalType,
    MapType,
    StructType,
    describe,
    is_nested,
    is_numeric,
    is_temporal,
)
from worker.sql.calendar.casts import temporal_converter
from worker.sql.decimals import fitter
from worker.sql.errors import ExpressionError, invalid_cast, overflowing_cast
from worker.sql.java.numbers import double_text, float_text, to_float
from worker.sql.limits import reserve_text

Converter = Callable[[Any], Any]

_JAVA_BLANKS = "".join(map(chr, range(0x21)))
_BLANKS = _JAVA_BLANKS + "\x7f"
_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")
_DECIMAL = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?")
_DOUBLE = re.compile(rf"({_DECIMAL.pattern})[dDfF]?|([+-]?inf(?:inity)?|nan|(?-i:[+-]NaN))", re.ASCII | re.I)
_HEX_DOUBLE = re.compile(r"([+-]?0x([0-9a-f]++\.?[0-9a-f]*+|\.[0-9a-f]++)p[+-]?[0-9]+)[df]?", re.ASCII | re.I)
_BOOLEANS = {
    **dict.fromkeys(("t", "true", "y", "yes", "1"), True),
    **dict.fromkeys(("f", "false", "n", "no", "0"), False),
}


def unchanged(value: Any) -> Any:
    return value


def may_give_null(source: DataType, target: DataType) -> bool:
    """NaN and the infinities have no decimal."""
    return source in FLOATING and isinstance(target, DecimalType)


@lru_cache(maxsize=1024)
def converter(source: DataType, target: DataType, timezone: str = "UTC", lenient: bool = False) -> Converter:
    """A lenient one is TRY_CAST's: it gives null for each value or element that it cannot convert."""
    if source in (target, NULL):
        return unchanged
    if target is MIXED:
        return to_record(source) or unchanged
    convert: Converter | None
    if source is MIXED:
        from_text = converter(STRING, target, timezone)
        convert = as_text if target is STRING else lambda value: from_text(as_text(value))
    elif is_nested(source):
        convert = (
            _nested_text(source, timezone) if target is STRING else _nested(source, target, timezone, lenient)
        )
    elif is_temporal(source) or is_temporal(target):
        convert = temporal_converter(source, target, timezone)
    else:
        convert = _leaf(source, target)
    if convert is None:
        raise ExpressionError("DATATYPE_MISMATCH", f"{describe(source)} cannot be cast to {describe(target)}")
    return null_on_error(convert) if lenient and convert is not unchanged else convert


def null_on_error(function: Callable[..., Any]) -> Callable[..., Any]:
    """The `try_` form of a function. A limit still fails the record, since Spark would have had a value."""

    def attempt(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except ExpressionError as error:
            if error.code == "LIMIT_EXCEEDED":
                raise
            return None

    return attempt


def _leaf(source: DataType, target: DataType) -> Converter | None:
    if target is STRING:
        return _TO_TEXT.get(source, _decimal_text if isinstance(source, DecimalType) else str)
    if source is STRING:
        return _from_text(target)
    if not (source is BOOLEAN or is_numeric(source)):
        return None
    if target in INTEGER_BITS:
        return _to_integer(source, target)
    if isinstance(target, DecimalType):
        fit = fitter(target)
        if source in FLOATING:
            return lambda number: fit(Decimal(_double_text(number))) if math.isfinite(number) else None
        return fit
    return _FROM_NUMBER.get(target)


def _from_text(target: DataType) -> Converter | None:
    if target in INTEGER_BITS:
        return _integer_parser(target)
    if isinstance(target, DecimalType):
        fit = fitter(target)
        return lambda text: fit(_parse_decimal(text, target))
    return _FROM_TEXT.get(target)


def _to_integer(source: DataType, target: DataType) -> Converter:
    if source is BOOLEAN:
        return int
    if INTEGER_BITS.get(source, math.inf) < INTEGER_BITS[target]:
        return unchanged
    bound = 1 << (INTEGER_BITS[target] - 1)
    # Spark compares as doubles, in which the largest BIGINT is 2^63.
    saturates = source in FLOATING and target is BIGINT

    def to_integer(number: Any) -> int:
        if number.__class__ is PreciseDouble:
            number = number.digits
        if -bound - 1 < number < bound:
            return int(number)
        if saturates and number == bound:
            return bound - 1
        raise overflowing_cast(source, target)

    return to_integer


def _integer_parser(target: DataType) -> Converter:
    bound = 1 << (INTEGER_BITS[target] - 1)

    def parse_integer(text: str) -> int:
        if len(text) < 20 and text.isdigit() and text.isascii():
            number = int(text)
        elif match := _INTEGER.fullmatch(text.strip(_BLANKS)):
            number = int(match[1] + match[2])
        else:
            raise invalid_cast(target)
        if -bound <= number < bound:
            return number
        raise invalid_cast(target)

    return parse_integer


def _parse_double(text: str, target: DataType = DOUBLE) -> float:
    text = text.strip(_JAVA_BLANKS)
    if match := _DOUBLE.fullmatch(text):
        return float(match[1] or text)
    if match := _HEX_DOUBLE.fullmatch(text):
        try:
            return float.fromhex(match[1])
        except OverflowError:
            return -math.inf if text.startswith("-") else math.inf
    raise invalid_cast(target)


def _parse_decimal(text: str, target: DataType) -> Decimal:
    text = text.strip(_JAVA_BLANKS)
    try:
        if _DECIMAL.fullmatch(text):
            return Decimal(text)
    except InvalidOperation:
        pass  # The exponent is beyond what Python, or Java, can hold.
    raise invalid_cast(target)


def _parse_boolean(text: str) -> bool:
    truth = _BOOLEANS.get(text.strip(_BLANKS).lower())
    if truth is None:
        raise invalid_cast(BOOLEAN)
    return truth


def _nearest_float(number: float | Decimal) -> float:
    nearby = float(number)
    # Rounding first to a double could leave a tie between two floats where there was none.
    if nearby != number and math.ldexp(math.frexp(nearby)[0], 25) % 2 == 1:
        nearby = math.nextafter(nearby, math.inf if number > nearby else -math.inf)
    return to_float(nearby)


def _double_text(number: float) -> str:
    return str(as_text(number.written)) if isinstance(number, PreciseDouble) else double_text(number)


def _decimal_text(number: Decimal) -> str:
    return f"{number:f}"


_TO_TEXT: dict[DataType, Converter] = {
    BOOLEAN: lambda truth: "true" if truth else "false",
    FLOAT: float_text,
    DOUBLE: _double_text,
    BINARY: lambda data: data.decode(errors="replace"),
}
_FROM_TEXT: dict[DataType, Converter] = {
    BOOLEAN: _parse_boolean,
    FLOAT: lambda text: to_float(_parse_double(text, FLOAT)),
    DOUBLE: _parse_double,
    BINARY: str.encode,
}
_FROM_NUMBER: dict[DataType, Converter] = {
    BOOLEAN: bool,
    FLOAT: _nearest_float,
    DOUBLE: float,
}


def _nested(source: DataType, target: DataType, timezone: str, lenient: bool) -> Converter | None:
    def part(old: DataType, new: DataType, lenient: bool = lenient) -> Converter:
        convert = converter(old, new, timezone, lenient)
        return convert if convert is unchanged else lambda value: None if value is None else convert(value)

    match source, target:
        case ArrayType(), ArrayType():
            element = part(source.element, target.element)
            return unchanged if element is unchanged else lambda array: [*map(element, array)]
        case MapType(), MapType() if not is_nested(target.key):
            key, value = part(source.key, target.key, False), part(source.value, target.value)
            return lambda entries: _distinct_keys(
                {key(k): value(v) for k, v in entries.items()}, len(entries)
            )
        case StructType(), StructType() if len(source.fields) == len(target.fields):
            parts = [part(old, new) for (_, old), (_, new) in zip(source.fields, target.fields, strict=True)]
            return lambda struct: tuple(
                [convert(field) for convert, field in zip(parts, struct, strict=True)]
            )
    return None


def _distinct_keys(entries: dict[Any, Any], count: int) -> dict[Any, Any]:
    if len(entries) < count:
        raise ExpressionError("DUPLICATED_MAP_KEY", "the cast makes two keys of a map equal")
    return entries


def _nested_text(source: DataType, timezone: str) -> Converter:
    def part(kind: DataType) -> Converter:
        convert = converter(kind, STRING, timezone)
        return lambda value: "null" if value is None else convert(value)

    def joined(brackets: str, parts: list[str]) -> str:
        reserve_text(sum(map(len, parts)) + 2 * len(parts))
        return brackets[0] + ", ".join(parts) + brackets[1]

    if isinstance(source, ArrayType):
        element = part(source.element)
        return lambda array: joined("[]", [*map(element, array)])
    if isinstance(source, MapType):
        key, value = part(source.key), part(source.value)
        return lambda entries: joined("{}", [f"{key(k)} -> {value(v)}" for k, v in entries.items()])
    assert isinstance(source, StructType)
    fields = [part(field) for _, field in source.fields]
    return lambda struct: joined("{}", [text(field) for text, field in zip(fields, struct, strict=True)])
