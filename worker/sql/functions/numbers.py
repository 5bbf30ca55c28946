"""Powers, logarithms, trigonometry and the like. Where Python raises, Java gives NaN or an infinity."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Annotated, Any

from worker.records.types import BIGINT, DOUBLE, IntervalType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.coercion import common_type_without_text
from worker.sql.declare import Double, Family, Int, Long
from worker.sql.java.numbers import to_long
from worker.sql.ordering import sort_key

family = Family("Math")


@family.function()
def pi() -> Double:
    """The ratio of a circle's circumference to its diameter.

    pi() => 3.141592653589793
    """
    return math.pi


@family.function()
def e() -> Double:
    """Euler's number.

    e() => 2.718281828459045
    """
    return math.e


@family.rule("signum")
def sign(call: Call, number: Code) -> Code:
    """-1.0, 0.0 or 1.0.

    sign(-40) => -1.0
    """
    number = number if isinstance(number.type, IntervalType) else call.implicit(number, DOUBLE)
    return call.apply(DOUBLE, "1.0 if {0} > 0 else -1.0 if {0} < 0 else {0} * 1.0", number)


@family.function()
def sqrt(number: Double) -> Double:
    """The square root, or NaN below zero.

    sqrt(4) => 2.0
    """
    return math.nan if number < 0 else math.sqrt(number)


@family.function()
def cbrt(number: Double) -> Double:
    """The cube root.

    cbrt(27) => 3.0
    """
    root = math.cbrt(number)
    if not (root and math.isfinite(root)):
        return root
    # The C library can miss by a few last bits, even for 27. One exact step of Newton's method mends that.
    near = Fraction(root)
    return float((2 * near + Fraction(number) / near**2) / 3)


@family.function()
def hypot(x: Double, y: Double) -> Double:
    """The square root of `x * x + y * y`.

    hypot(3, 4) => 5.0
    """
    return math.hypot(x, y)


@family.function("power")
def pow_(base: Double, exponent: Double) -> Double:
    """The base raised to the exponent.

    pow(2, 3) => 8.0
    """
    if abs(base) == 1 and not math.isfinite(exponent):
        return math.nan
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@family.rule("expm1")
def exp(call: Call, number: Annotated[Code, DOUBLE]) -> Code:
    """e raised to the number. `expm1` subtracts 1, and is exact near zero.

    exp(0) => 1.0
    expm1(0) => 0.0
    """
    return call.apply(DOUBLE, _total(getattr(math, call.name)), number)


@family.rule("cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh")
def sin(call: Call, number: Annotated[Code, DOUBLE]) -> Code:
    """The trigonometric and hyperbolic functions, in radians. NaN outside their domains.

    cos(0) => 1.0
    asin(2) => "NaN"
    """
    return call.apply(DOUBLE, _total(getattr(math, call.name)), number)


@family.function()
def atan2(y: Double, x: Double) -> Double:
    """The angle of the point (x, y), in radians.

    atan2(0, 1) => 0.0
    """
    return math.atan2(y + 0.0, x + 0.0)  # Adding zero drops the sign of -0.0, as Spark does.


@family.function()
def degrees(radians: Double) -> Double:
    """Radians as degrees.

    degrees(pi()) => 180.0
    """
    return math.degrees(radians)


@family.function()
def radians(degrees: Double) -> Double:
    """Degrees as radians.

    radians(180) => 3.141592653589793
    """
    return math.radians(degrees)


@family.function()
def ln(number: Double) -> Double | None:
    """The natural logarithm, or null from zero down.

    ln(1) => 0.0
    """
    return None if number <= 0 else math.log(number)


@family.function()
def log(base: Double, number: Double | None = None) -> Double | None:
    """The logarithm to a base. With one argument, the same as `ln`.

    log(10, 100) => 2.0
    """
    if number is None:
        return ln(base)
    if base <= 0 or number <= 0:
        return None
    return math.log(number) * math.inf if base == 1 else math.log(number) / math.log(base)


@family.function()
def log10(number: Double) -> Double | None:
    """The logarithm to base 10.

    log10(1000) => 3.0
    """
    return None if number <= 0 else math.log10(number)


@family.function()
def log2(number: Double) -> Double | None:
    """The logarithm to base 2.

    log2(8) => 3.0
    """
    return log(2.0, number)


@family.function()
def log1p(number: Double) -> Double | None:
    """`ln(1 + number)`, exact near zero.

    log1p(0) => 0.0
    """
    return None if number <= -1 else math.log1p(number)


@family.function()
def factorial(number: Int) -> Long | None:
    """The factorial, or null outside 0 to 20.

    factorial(5) => 120
    """
    return math.factorial(number) if 0 <= number <= 20 else None


@family.rule("least")
def greatest(call: Call, first: Code, second: Code, *others: Code) -> Code:
    """The largest value, or the smallest. Nulls are skipped.

    greatest(10, 9, NULL) => 10
    least('b', 'a') => "a"
    """
    values = (first, second, *others)
    kind = common_type_without_text((value.type for value in values), call.dialect.case_sensitive)
    if kind is None:
        raise call.mismatch("needs values of one type; cast them")
    pick, key = max if call.name == "greatest" else min, sort_key(kind)

    def extreme(*values: Any) -> Any:
        return pick([value for value in values if value is not None], key=key, default=None)

    return call.apply_to_nulls(kind, extreme, *(call.cast(value, kind) for value in values))


@family.rule()
def width_bucket(call: Call, value: Code, start: Code, end: Code, count: Annotated[Code, BIGINT]) -> Code:
    """Which of `count` equal buckets from start to end holds the value: 0 is before them, count + 1 after.

    width_bucket(5.3, 0.2, 10.6, 5) => 3
    """
    if isinstance(value.type, IntervalType):
        bounds = [call.apply(DOUBLE, float, argument) for argument in call.unify(value, start, end)]
    else:
        bounds = [call.implicit(argument, DOUBLE) for argument in (value, start, end)]
    return call.apply(BIGINT, _bucket, *bounds, count, nullable=True)


def _bucket(value: float, start: float, end: float, count: int) -> int | None:
    if not 0 < count < 2**63 - 1 or math.isnan(value) or start == end:
        return None
    if not (math.isfinite(start) and math.isfinite(end)):
        return None
    if start > end:
        value, start, end = -value, -start, -end
    if value < start:
        return 0
    return count + 1 if value >= end else to_long(count * (value - start) / (end - start)) + 1


def _total(function: Callable[[float], float]) -> Callable[[float], float]:
    def compute(number: float) -> float:
        try:
            return function(number)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.copysign(math.inf, function(math.copysign(1, number)))

    return compute


@family.function()
def cot(radians: Double) -> Double:
    """The cotangent.

    round(cot(1), 3) => 0.642
    """
    return _reciprocal(math.tan, radians)


@family.function()
def csc(radians: Double) -> Double:
    """The cosecant.

    round(csc(1), 3) => 1.188
    """
    return _reciprocal(math.sin, radians)


@family.function()
def sec(radians: Double) -> Double:
    """The secant.

    sec(0) => 1.0
    """
    return _reciprocal(math.cos, radians)


def _reciprocal(function: Callable[[float], float], radians: float) -> float:
    value = function(radians) if math.isfinite(radians) else math.nan
    return 1 / value if value else math.copysign(math.inf, value)


@family.function()
def asinh(number: Double) -> Double:
    """The inverse hyperbolic sine.

    asinh(0) => 0.0
    """
    return math.asinh(number)


@family.function()
def acosh(number: Double) -> Double:
    """The inverse hyperbolic cosine, or NaN below 1.

    acosh(1) => 0.0
    """
    return math.acosh(number) if number >= 1 else math.nan


@family.function()
def atanh(number: Double) -> Double:
    """The inverse hyperbolic tangent, or NaN beyond -1 and 1.

    atanh(0) => 0.0
    """
    if abs(number) < 1:
        return math.atanh(number)
    return math.copysign(math.inf, number) if abs(number) == 1 else math.nan
