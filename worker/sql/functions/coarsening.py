"""Functions that make a value less exact: an address, a number or a position."""

import ipaddress
import math
import socket
from decimal import Decimal
from typing import Annotated, Any

from worker.records.precise import digits_of
from worker.records.types import (
    BIGINT,
    DOUBLE,
    FLOAT,
    FLOATING,
    INT,
    INTEGER_BITS,
    MAX_PRECISION,
    STRING,
    DecimalType,
    as_decimal,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.decimals import EXACT, fitter
from worker.sql.declare import Checked, Double, Family, Prepared, String
from worker.sql.errors import ExpressionError, invalid_argument, overflow
from worker.sql.functions.arithmetic import numeric
from worker.sql.grids import LONGEST_GEOHASH, QuickBuckets, geohash_of
from worker.sql.treatment import BUCKETED, COMPUTED, GEOHASHED, TRUNCATED, Treatment, is_number

family = Family("Anonymizing")

_MAPPED_IPV4 = 0xFFFF
_6TO4 = 0x2002


def _between(least: int, most: int, what: str) -> Prepared:
    def checked(number: int) -> int:
        if not least <= number <= most:
            raise invalid_argument(f"{what} must be from {least} to {most}")
        return number

    return Prepared(checked)


def _truncation(_: Any, v4_bits: Any = 24, v6_bits: Any = 48) -> Treatment:
    if not (is_number(v4_bits) and is_number(v6_bits)):
        return TRUNCATED.to(-math.inf, TRUNCATED.phrase)
    if v4_bits >= 32 or v6_bits >= 128:
        return COMPUTED
    phrase = f"cut to {v4_bits} bits ({v6_bits} for IPv6)"
    return TRUNCATED.to(-float(v4_bits * 128 + v6_bits), phrase, -float(v6_bits))


@family.function(hides=_truncation)
def ip_prefix(
    ip: String,
    v4_bits: Annotated[int, INT, _between(0, 32, "the bits of an IPv4 address")] = 24,
    v6_bits: Annotated[int, INT, _between(0, 128, "the bits of an IPv6 address")] = 48,
) -> String:
    """Not in Spark. The address of the network: the first 24 bits of an IPv4 address, or 48 of an IPv6 one.
    An IPv4 address inside IPv6 is cut as IPv4. Text that is not an address fails the record.

    ip_prefix('203.0.113.77') => "203.0.113.0"
    ip_prefix('2001:db8:1:2::7') => "2001:db8:1::"
    ip_prefix('::ffff:203.0.113.77', 16, 32) => "203.0.0.0"
    """
    is_v6 = ":" in ip
    try:
        # The C library parses in a tenth of the time that `ipaddress` takes.
        packed = (
            socket.inet_pton(socket.AF_INET6, ip.partition("%")[0])
            if is_v6
            else socket.inet_pton(socket.AF_INET, ip)
        )
    except (OSError, ValueError):
        packed = b""
    if not packed:
        raise ExpressionError("INVALID_IP_ADDRESS", "'ip_prefix' needs an IP address, with no port or spaces")
    number = int.from_bytes(packed)
    if not is_v6 or number >> 32 == _MAPPED_IPV4:
        return socket.inet_ntoa((number & (2**32 - 2 ** (32 - v4_bits))).to_bytes(4))
    if number >> 112 == _6TO4:  # Its next 32 bits are an IPv4 address.
        v6_bits = min(v6_bits, 16 + v4_bits)
    number &= -1 << (128 - v6_bits)
    if number >> 48:
        return socket.inet_ntop(socket.AF_INET6, number.to_bytes(16))
    return str(ipaddress.IPv6Address(number))  # The C library would write these with dots.


def _check_width(width: Any) -> None:
    if is_number(width):
        _multiple(0, width)


def _bucketing(_: Any, width: Any) -> Treatment:
    return BUCKETED.to(float(width), f"put into buckets of {width}") if is_number(width) else BUCKETED


@family.rule(hides=_bucketing)
def bucket(call: Call, x: Code, width: Annotated[Code, Checked(_check_width)]) -> Code:
    """Not in Spark. The multiple of `width` at or below `x`. It is worked out on their decimal digits, so a
    value on an edge never falls into the bucket below.

    bucket(47, 10) => 40
    bucket(0.3D, 0.1D) => 0.3
    bucket(-0.05, 0.1) => -0.1
    """
    # A FLOAT is widened by its own digits, or 0.7F would be 0.699999988.
    x, width = (
        call.cast(call.cast(argument, STRING), DOUBLE) if argument.type is FLOAT else numeric(call, argument)
        for argument in (x, width)
    )
    if x.type in INTEGER_BITS and width.type in INTEGER_BITS:
        if is_number(width.value) and width.value > 0:
            # Only a number within one bucket of the least BIGINT can overflow.
            floor = (
                f"{{0}} - {{0}} % {{1}} if {{0}} >= 0 else {call.program.bind(_integer_bucket)}({{0}}, {{1}})"
            )
            return call.apply(BIGINT, floor, x, width)
        return call.apply(BIGINT, _integer_bucket, x, width)
    if x.type in FLOATING or width.type in FLOATING:
        call.program.needs_digits = True
        if is_number(fixed := width.value) and 0 < fixed < math.inf:
            digits = digits_of(fixed) if isinstance(fixed, float) else Decimal(fixed)
            quick = QuickBuckets(digits, lambda number: _double_bucket(number, fixed))
            return call.apply(DOUBLE, quick.start_of, x)
        return call.apply(DOUBLE, _double_bucket, x, width)
    kinds = as_decimal(x.type), as_decimal(width.type)
    whole = max(kind.precision - kind.scale for kind in kinds) + 1
    result = DecimalType(min(whole + kinds[1].scale, MAX_PRECISION), kinds[1].scale)
    fit = fitter(result)
    return call.apply(result, lambda x, width: fit(EXACT.divide(*_multiple(x, width))), x, width)


def _multiple(x: float | Decimal, width: float | Decimal) -> tuple[int, int]:
    """The start of the bucket, as a numerator and a denominator."""
    if not (math.isfinite(x) and 0 < width < math.inf):
        raise invalid_argument("'bucket' needs a finite number, and a width above 0")
    above, below = (digits_of(x) if isinstance(x, float) else x).as_integer_ratio()
    step, parts = (digits_of(width) if isinstance(width, float) else width).as_integer_ratio()
    return above * parts // (below * step) * step, parts


def _integer_bucket(x: int, width: int) -> int:
    start, _ = _multiple(x, width)
    return start if start >= -(2**63) else overflow()


def _double_bucket(x: float | Decimal, width: float | Decimal) -> float:
    above, below = _multiple(x, width)
    return above / below


def _geohashing(_: Any, __: Any, length: Any) -> Treatment:
    if is_number(length):
        return GEOHASHED.to(-float(length), f"cut to a geohash of {length} characters")
    return GEOHASHED.to(-math.inf, GEOHASHED.phrase)


@family.function(hides=_geohashing)
def geohash(
    lat: Double, lon: Double, length: Annotated[int, INT, _between(1, LONGEST_GEOHASH, "a geohash's length")]
) -> String:
    """Not in Spark. The name of the cell that a position lies in. At the equator a cell is about 39 km wide
    with 4 characters, 4.9 km with 5 and 1.2 km with 6. A position that is not on Earth fails the record.

    geohash(57.64911, 10.40744, 5) => "u4pru"
    """
    if not (-90 <= lat <= 90 and -180 <= lon <= 180):
        raise invalid_argument("'geohash' needs a latitude from -90 to 90 and a longitude from -180 to 180")
    return geohash_of(lat, lon, length)
