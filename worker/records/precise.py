"""Keeps the exact digits of numbers that are written with more digits than a DOUBLE holds."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self

import msgspec

from worker.records.values import Value, Verbatim, parse_double

# A double keeps any 15 digits, and a spelling has a point or an exponent beside them.
_LONGEST_SAFE_SPELLING = 16
_shortest = msgspec.json.Encoder().encode  # The digits of `repr`, in a third of its time.


def _by_digits(compare: Callable[[Any, Any], bool]) -> Callable[["PreciseDouble", Any], bool]:
    def compared(self: "PreciseDouble", other: Any) -> bool:
        if isinstance(other, float) and +self == +other:
            return compare(self.digits, digits_of(other))
        return compare(+self, other)

    return compared


class PreciseDouble(float):
    """A float that computes as the nearest double, but is cast, compared and written by its exact digits."""

    __slots__ = ("digits", "written")
    digits: Decimal
    written: Value

    def __new__(cls, number: float, digits: Decimal, written: Value) -> Self:
        self = super().__new__(cls, number)
        self.digits, self.written = digits, written
        return self

    __eq__, __ne__ = _by_digits(operator.eq), _by_digits(operator.ne)
    __lt__, __le__ = _by_digits(operator.lt), _by_digits(operator.le)
    __gt__, __ge__ = _by_digits(operator.gt), _by_digits(operator.ge)
    __hash__ = float.__hash__


def digits_of(number: float) -> Decimal:
    return number.digits if isinstance(number, PreciseDouble) else Decimal(repr(number))


def precise_double(written: Verbatim | int | Decimal) -> float:
    """The nearest double: a `PreciseDouble` if it would be written with other digits."""
    if isinstance(written, Verbatim):
        number = parse_double(written)
        if len(written) <= _LONGEST_SAFE_SPELLING or not (number and math.isfinite(number)):
            return number
        if (text := str(written, "ascii")) == _shortest(number).decode():  # As most programs write a double.
            return number
        digits = Decimal(text)
    else:
        number = float(digits := Decimal(written))
        if not math.isfinite(number):
            return number
    if digits == digits_of(number):
        return number
    return PreciseDouble(number, digits, Verbatim(str(digits)) if isinstance(written, Decimal) else written)
