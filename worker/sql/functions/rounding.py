"""Rounding. Spark rounds the decimal digits that a DOUBLE prints as, so 2.675 rounds up to 2.68."""

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Annotated, Any

from worker.records.types import (
    BIGINT,
    DOUBLE,
    FLOAT,
    FLOATING,
    INT,
    INTEGER_BITS,
    MAX_PRECISION,
    NULL,
    STRING,
    DataType,
    DecimalType,
    as_decimal,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.decimals import EXACT, fitter
from worker.sql.declare import CONSTANT, Double, Family
from worker.sql.errors import overflow
from worker.sql.functions.arithmetic import numeric
from worker.sql.java.numbers import QuickRounder, double_text, to_float, to_long, wrap

family = Family("Math")

Scale = Annotated[Code | None, INT]
ExactScale = Annotated[Code | None, CONSTANT]

# No number has digits this far from the point, so larger scales all give the same.
_FURTHEST_DIGIT = 400
_DECIMAL_FOR: dict[DataType, DecimalType] = {
    DOUBLE: DecimalType(30, 15),
    FLOAT: DecimalType(14, 7),
    STRING: DecimalType(38, 18),
    NULL: DecimalType(38, 18),
}


@family.rule()
def round_(call: Call, number: Code, scale: Scale = None) -> Code:
    """Rounds to `scale` digits after the point, or none. A half goes away from zero.

    round(2.5) => 3
    round(2.675D, 2) => 2.68
    round(1250, -2) => 1300
    """
    return _rounded(call, numeric(call, number), scale, ROUND_HALF_UP)


@family.rule()
def bround(call: Call, number: Code, scale: Scale = None) -> Code:
    """As `round`, but a half goes to the even neighbour.

    bround(2.5) => 2
    """
    return _rounded(call, numeric(call, number), scale, ROUND_HALF_EVEN)


@family.rule("ceiling")
def ceil(call: Call, number: Code, scale: ExactScale = None) -> Code:
    """Rounds up. With a scale, the result is a DECIMAL.

    ceil(-0.1) => 0
    ceil(3.1411, 3) => 3.142
    """
    return _towards(call, number, scale, ROUND_CEILING, math.ceil)


@family.rule()
def floor(call: Call, number: Code, scale: ExactScale = None) -> Code:
    """Rounds down. With a scale, the result is a DECIMAL.

    floor(-0.1) => -1
    floor(1299, -2) => 1200
    """
    return _towards(call, number, scale, ROUND_FLOOR, math.floor)


@family.function()
def rint(number: Double) -> Double:
    """The nearest whole DOUBLE. A half goes to the even neighbour.

    rint(12.3456) => 12.0
    """
    return round(number, 0)


def _towards(
    call: Call, number: Code, scale: Code | None, rounding: str, whole: Callable[[float], int]
) -> Code:
    if scale and (scale.type is not INT or scale.value is None):
        raise call.mismatch("needs an INT as its scale")
    if scale:
        target = _DECIMAL_FOR.get(number.type) or as_decimal(numeric(call, number).type)
        return _rounded(call, call.cast(number, target), scale, rounding)
    number = numeric(call, number)
    if isinstance(number.type, DecimalType):
        return _rounded(call, number, None, rounding) if number.type.scale else number
    if number.type in INTEGER_BITS:
        return call.cast(number, BIGINT)
    bind = call.program.bind
    template = f"{bind(whole)}({{0}}) if -1e18 < {{0}} < 1e18 else {bind(_far_from_zero)}({{0}})"
    return call.apply(BIGINT, template, number)


def _far_from_zero(number: float) -> int:
    """A double this large is whole already."""
    return overflow() if number >= 2**63 or number < -(2**63) else to_long(number)


def _rounded(call: Call, number: Code, scale: Code | None, rounding: str) -> Code:
    kind = number.type
    if scale and scale.value is None:
        return Code(kind, "None")
    if scale and not scale.is_constant:
        result = _rounded_type(kind, MAX_PRECISION)
        return call.apply(
            result, lambda value, digits: _rounder(result, digits, rounding)(value), number, scale
        )
    digits = scale.value if scale else 0
    if kind in INTEGER_BITS and digits >= 0:
        return number
    result = _rounded_type(kind, digits)
    return call.apply(result, _rounder(result, digits, rounding), number)


def _rounded_type(kind: DataType, digits: int) -> DataType:
    if not isinstance(kind, DecimalType):
        return kind
    kept, whole = min(kind.scale, max(digits, 0)), max(kind.precision - kind.scale, -digits) + 1
    return DecimalType(min(whole + kept, MAX_PRECISION), kept)


@lru_cache(maxsize=256)
def _rounder(kind: DataType, digits: int, rounding: str) -> Callable[[Any], Any]:
    digits = max(-_FURTHEST_DIGIT, min(digits, _FURTHEST_DIGIT))
    unit = Decimal(f"1E{-digits}")

    def exactly(value: Decimal) -> Decimal:
        return value if int(value.as_tuple().exponent) >= -digits else value.quantize(unit, rounding, EXACT)

    if isinstance(kind, DecimalType):
        fit = fitter(kind)
        return lambda value: fit(exactly(value))
    if kind in FLOATING:
        round_double = _double_rounder(digits, exactly)
        return (lambda value: to_float(round_double(value))) if kind is FLOAT else round_double

    def round_integer(value: int) -> int:
        nearest = int(exactly(Decimal(value)))
        return nearest if wrap(nearest, INTEGER_BITS[kind]) == nearest else overflow()

    return round_integer


def _double_rounder(digits: int, exactly: Callable[[Decimal], Decimal]) -> Callable[[float], float]:
    def round_digits(value: float) -> float:
        return float(exactly(Decimal(double_text(value)))) + 0.0 if math.isfinite(value) else value

    return QuickRounder(digits, round_digits).round if 0 <= digits <= 15 else round_digits
