"""Numbers as Java 17 prints, narrows and wraps them."""

import math
import struct
from collections.abc import Callable
from typing import Final, final

import msgspec

_FLOAT = struct.Struct("f")
# The digits of `repr`, in a third of its time.
_shortest: Final = msgspec.json.Encoder().encode


def wrap(number: int, bits: int) -> int:
    """The low bits as a signed number, as when a Java integer overflows."""
    half = 1 << (bits - 1)
    return (number + half) % (half << 1) - half


def to_float(number: float) -> float:
    """The nearest 32-bit float."""
    nearest: float = _FLOAT.unpack(_FLOAT.pack(number))[0]
    return nearest


def to_long(number: float) -> int:
    """Java's `(long) x`: NaN is 0, and what does not fit becomes the nearest that does."""
    if -(2.0**63) <= number < 2.0**63:
        return int(number)
    return 0 if math.isnan(number) else 2**63 - 1 if number > 0 else -(2**63)


@final
class QuickRounder:
    """Away from a half, binary arithmetic cannot land on the wrong side, and is ten times as fast."""

    def __init__(self, digits: int, exactly: Callable[[float], float]) -> None:
        self._factor: float = 10.0**digits
        self._exactly = exactly

    def round(self, value: float) -> float:
        shifted = value * self._factor + 0.5
        if -1e11 < shifted < 1e11 and 1e-4 < shifted - (whole := float(math.floor(shifted))) < 0.9999:
            return whole / self._factor
        return self._exactly(value)


def double_text(number: float) -> str:
    """`Double.toString`: 5.0, 1.0E7, 1.0E-4."""
    if 1e-3 <= abs(number) < 1e7:
        digits: bytes = _shortest(+number)  # The sign makes a plain float of a subclass.
        return digits.decode()
    return _text(number, 53, -1074)


def float_text(number: float) -> str:
    """`Float.toString`."""
    return _text(number, 24, -149)


def _text(number: float, precision: int, least_exponent: int) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if not number:
        return repr(number)
    sign = "-" if number < 0 else ""
    digits, power = _digits(abs(number), precision, least_exponent)
    if not -3 <= power < 7:
        return f"{sign}{digits[0]}.{digits[1:] or 0}E{power}"
    if power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return f"{sign}{digits[: power + 1].ljust(power + 1, '0')}.{digits[power + 1 :] or 0}"


def _digits(number: float, precision: int, least_exponent: int) -> tuple[str, int]:
    """The significant digits and the first one's power of ten.

    Before version 19, Java does not always find the shortest: 2^62 is 4.6116860184273879E18. A hash of
    the text shows the difference, so this takes Java's steps rather than Python's `repr`.
    """
    top_bit = math.frexp(number)[1] - 1
    if number.is_integer() and top_bit <= 62:
        noise = len(str(1 << max(0, top_bit - precision - 1))) - 1
        whole, last = (int(number) + 10**noise // 2) // 10**noise, noise
    else:
        whole, last = _generate_digits(number, max(top_bit - precision + 1, least_exponent))
    text = str(whole)
    return text.rstrip("0"), last + len(text) - 1


def _generate_digits(number: float, last_bit: int) -> tuple[int, int]:
    """Digits, until they tell the number from its neighbours, and the last one's power of ten."""
    fraction, exponent = math.frexp(number)
    power = math.floor((fraction * 2 - 1.5) * 0.289529654 + 0.176091259 + (exponent - 1) * 0.301029995663981)
    margin_bit = last_bit - (2 if fraction == 0.5 else 1)
    # number / 10**power is rest / unit, and half the gap to a neighbour is margin / unit.
    shift = min(margin_bit, power)
    margin = 5 ** max(0, -power) << (margin_bit - shift)
    rest = int(math.ldexp(number, -margin_bit)) * margin
    unit = 5 ** max(0, power) << (power - shift)
    # Java computes in an int or a long where it estimates that one will do, and lets sums overflow.
    needed = max(rest.bit_length(), (10 * unit).bit_length() + 1)
    bits = 32 if needed < 32 else 64 if needed < 64 else 0
    whole, count = 0, 0
    while True:
        digit, rest = divmod(rest, unit)
        whole, rest, margin, count = whole * 10 + digit, rest * 10, margin * 10, count + 1
        if not bits:
            low, high = rest < margin, rest + margin >= 10 * unit
        elif (margin := wrap(margin, bits)) > 0:
            low, high = rest < margin, wrap(rest + margin, bits) > 10 * unit
        else:
            low = high = True
        if (low or high) and (count > 1 or -3 <= power < 8):
            break
    beyond_half = 2 * rest - 10 * unit
    if high and (not low or beyond_half > 0 or (beyond_half == 0 and whole % 2)):
        whole += 1
    return whole, power - count + 1
