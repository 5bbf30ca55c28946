"""Spark's DECIMAL: a Python Decimal whose exponent is always minus its type's scale."""

from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_DOWN, ROUND_HALF_UP, Context, Decimal, InvalidOperation
from functools import lru_cache

from worker.records.types import MAX_PRECISION, DecimalType, describe
from worker.sql.errors import ExpressionError

_LEAST_ADJUSTED_SCALE = 6

# Sums and products of two decimals are exact in it. A quotient is cut far below any digit that is kept.
EXACT = Context(prec=4 * MAX_PRECISION, rounding=ROUND_DOWN, Emax=MAX_EMAX, Emin=MIN_EMIN)


@lru_cache(maxsize=1024)
def fitter(kind: DecimalType, rounding: str = ROUND_HALF_UP) -> Callable[[Decimal | int], Decimal]:
    """Rounds a number to this type's scale, and fails if it then has too many digits."""
    zero = Decimal(f"0E{-kind.scale}")
    quantize = Context(prec=kind.precision, rounding=rounding, traps=[InvalidOperation]).quantize

    def fit(number: Decimal | int) -> Decimal:
        try:
            return quantize(number, zero) or zero  # Java has no negative decimal zero.
        except InvalidOperation:
            message = f"the value does not fit {describe(kind)}"
            raise ExpressionError("NUMERIC_VALUE_OUT_OF_RANGE", message) from None

    return fit


def type_of_literal(number: Decimal) -> DecimalType:
    """The narrowest type that holds a number as it is written."""
    _, digits, exponent = number.as_tuple()
    scale = max(0, -int(exponent))
    return DecimalType(max(len(digits) + max(0, int(exponent)), scale), scale)


def fits_spark(*kinds: DecimalType) -> bool:
    """False for a schema's decimal of over 38 digits, such as Oracle's NUMBER, which must lose none."""
    return all(kind.precision <= MAX_PRECISION for kind in kinds)


def result_type(operator: str, left: DecimalType, right: DecimalType) -> DecimalType:
    """The type of `left + right` and so on. Past 38 digits, Spark gives up scale, down to 6."""
    left_whole, right_whole = left.precision - left.scale, right.precision - right.scale
    scale = max(left.scale, right.scale)
    match operator:
        case "+" | "-":
            whole = max(left_whole, right_whole) + 1
        case "*":
            whole, scale = left_whole + right_whole + 1, left.scale + right.scale
        case "/":
            whole = left_whole + right.scale
            scale = max(_LEAST_ADJUSTED_SCALE, left.scale + right.precision + 1)
        case _:
            whole = min(left_whole, right_whole)
    if whole + scale <= MAX_PRECISION or not fits_spark(left, right):
        return DecimalType(whole + scale, scale)
    return DecimalType(MAX_PRECISION, max(MAX_PRECISION - whole, min(scale, _LEAST_ADJUSTED_SCALE)))
