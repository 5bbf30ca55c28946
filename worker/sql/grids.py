"""The arithmetic of `bucket` and `geohash`, apart from their declarations so that it can be compiled."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Final, final

from mypy_extensions import i64

_DIGITS: Final = 14  # A double keeps any 15, which leaves room for the neighbouring edge.
_LIMIT: Final = 1e14

LONGEST_GEOHASH: Final = 12
_AXIS_BITS: Final = 30  # Half of the longest geohash's bits.
_BASE32: Final = "0123456789bcdefghjkmnpqrstuvwxyz"


@final
class QuickBuckets:
    """Buckets of one width, in binary arithmetic. Whatever has too many digits is left to `exactly`.

    An edge of up to 15 digits is the shortest spelling of its nearest double, and rounding keeps order. So a
    double compares with that nearest double just as its digits compare with the edge.
    """

    def __init__(self, width: Decimal, exactly: Callable[[Any], float]) -> None:
        self._exactly = exactly
        decimals = max(0, -int(width.as_tuple().exponent))
        self._is_short = decimals <= _DIGITS and width.adjusted() + decimals < _DIGITS
        # The width is `_units / _scale`, and both are whole.
        self._scale: float = float(10**decimals) if self._is_short else 1.0
        self._units: float = float(width.scaleb(decimals))

    def start_of(self, number: object) -> float:
        if self._is_short and type(number) is float:  # A subclass has more digits than its double.
            value: float = number
            scaled = value * self._scale
            if -_LIMIT < scaled < _LIMIT:
                nearest = float(math.floor(scaled / self._units + 0.5)) * self._units
                edge = nearest / self._scale
                return edge if value >= edge else (nearest - self._units) / self._scale
        return self._exactly(number)


def geohash_of(lat: float, lon: float, length: i64) -> str:
    """The geohash of a position on Earth, whose bits come from the longitude and the latitude in turn."""
    east, north = _cell_along(lon, 180), _cell_along(lat, 90)
    cell: i64 = 0
    for bit in range(i64(_AXIS_BITS)):
        cell |= (east >> bit & 1) << 2 * bit + 1 | (north >> bit & 1) << 2 * bit
    return "".join([_BASE32[cell >> 5 * (LONGEST_GEOHASH - 1 - place) & 31] for place in range(length)])


def _cell_along(degrees: float, limit: int) -> i64:
    """The number of the smallest cell along an axis that runs from `-limit` to `limit`."""
    cells = (degrees + limit) / (2 * limit) * (1 << _AXIS_BITS)
    if 1e-4 < cells - (whole := math.floor(cells)) < 0.9999:  # Rounding cannot have crossed an edge.
        return whole
    above, below = degrees.as_integer_ratio()
    return ((above + limit * below) << _AXIS_BITS) // (2 * limit * below) - int(degrees == limit)
