"""java.text.DecimalFormat in the US locale."""

import math
import re
from decimal import MAX_PREC, ROUND_HALF_EVEN, Context, Decimal

from worker.sql.errors import ExpressionError
from worker.sql.java.numbers import double_text
from worker.sql.limits import limit_exceeded

MAX_PATTERN_LENGTH = 10_000

_MOST_PLACES_OF_DOUBLE = 340
_EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_EVEN)
_AFFIX = r"((?:[^#0,.;']|'[^']*')*+)"
_SUBPATTERN = re.compile(rf"{_AFFIX}(?:([#0,.]+)(?:E(0*))?{_AFFIX})?")
_DIGITS = re.compile(r"(#*)(0*)(?:(\.)(0*)(#*))?")
_SYMBOLS = {"''": "'", "¤¤": "USD", "¤": "$"}
_QUOTED = r"'(?:[^']|'')*+'"


def _malformed() -> ExpressionError:
    return ExpressionError("ILLEGAL_FORMAT", "the number format is malformed or unsupported")


def _affix(written: str) -> str:
    def meaning(found: re.Match[str]) -> str:
        return _SYMBOLS.get(found[0]) or found[0][1:-1].replace("''", "'")

    return re.sub(rf"''|¤¤?|{_QUOTED}", meaning, written)


class DecimalFormat:
    def __init__(self, pattern: str) -> None:
        if len(pattern) > MAX_PATTERN_LENGTH:
            raise limit_exceeded(f"a number format is longer than {MAX_PATTERN_LENGTH:,} characters")
        positive = _SUBPATTERN.match(pattern)
        assert positive
        prefix, digits, exponent, suffix = positive.groups("")
        if positive[3] == "":
            raise _malformed()
        self._read_digits(digits)
        self._exponent_digits = len(exponent)

        signs = re.findall("[%‰]", re.sub(_QUOTED, "", prefix + suffix))
        if len(signs) > 1:
            raise _malformed()
        self._multiplier = {"%": 100, "‰": 1000}[signs[0]] if signs else 1

        self._positive = (_affix(prefix), _affix(suffix))
        self._negative = (f"-{self._positive[0]}", self._positive[1])
        rest = pattern[positive.end() :]
        if rest:
            negative = _SUBPATTERN.fullmatch(rest, 1)
            if rest[0] != ";" or not digits or not negative:
                raise _malformed()
            if rest != ";" and (negative[1], negative[4] or "") != (prefix, suffix):
                self._negative = (_affix(negative[1]), _affix(negative[4] or ""))

    def _read_digits(self, digits: str) -> None:
        whole, _, fraction = digits.partition(".")
        found = _DIGITS.fullmatch(digits.replace(",", ""))
        if not found or whole.endswith(",") or "," in fraction:
            raise _malformed()
        optional, least_whole, point, least_places, further_places = map(len, found.groups(""))
        self._group = len(whole.rpartition(",")[2]) if "," in whole else 0
        self._most_whole = optional + least_whole
        self._most_places = least_places + further_places
        self._always_point = bool(point) and not (self._most_whole and self._most_places)
        if point and not least_whole and not least_places:
            # Java reads #.# as 0.#, and .# as .0
            least_whole, least_places = (1, 0) if optional else (0, min(1, further_places))
        self._least_whole, self._least_places = least_whole, least_places

    def format(self, value: int | float | Decimal) -> str:
        least_places = self._least_places
        if isinstance(value, float):
            if math.isnan(value):
                return "NaN"
            affixes = self._negative if math.copysign(1, value) < 0 else self._positive
            scaled = abs(value) * self._multiplier
            if math.isinf(scaled):
                return "∞".join(affixes)
            exact, shown = Decimal(scaled), Decimal(double_text(scaled))
            least_places = min(least_places, _MOST_PLACES_OF_DOUBLE)
        else:
            affixes = self._negative if value < 0 else self._positive
            exact = shown = _EXACT.multiply(Decimal(value).copy_abs(), self._multiplier)
        if self._exponent_digits:
            return self._scientific(exact, shown).join(affixes)
        return self._fixed(exact, shown, least_places).join(affixes)

    def _fixed(self, exact: Decimal, shown: Decimal, least_places: int) -> str:
        # Java takes 5.0E-4 and the like for an exact half when no digit before the 5 is kept.
        if shown < Decimal("0.001") and shown == Decimal(5).scaleb(-self._most_places - 1):
            exact = shown
        whole, _, fraction = f"{_rounded(exact, shown, self._most_places):f}".partition(".")
        whole = whole.lstrip("0").zfill(self._least_whole)
        fraction = fraction.rstrip("0").ljust(least_places, "0")
        if self._group:
            ends = range(len(whole), 0, -self._group)
            whole = ",".join(whole[max(0, end - self._group) : end] for end in reversed(ends))
        return self._joined(whole if whole or fraction else "0", fraction)

    def _scientific(self, exact: Decimal, shown: Decimal) -> str:
        rounded = _rounded(exact, shown, self._most_whole + self._most_places - 1 - shown.adjusted())
        digits = "".join(map(str, rounded.as_tuple().digits)).rstrip("0")
        if self._most_whole > max(1, self._least_whole):
            # As in engineering notation, the exponent is a multiple of the number of whole digits.
            whole_digits = rounded.adjusted() % self._most_whole + 1 if rounded else 1
        else:
            whole_digits = self._least_whole
        power = rounded.adjusted() + 1 - whole_digits if rounded else 0
        digits = digits.ljust(max(whole_digits, self._least_whole + self._least_places), "0")
        mantissa = self._joined(digits[:whole_digits], digits[whole_digits:])
        return f"{mantissa}E{'-' if power < 0 else ''}{abs(power):0{self._exponent_digits}}"

    def _joined(self, whole: str, fraction: str) -> str:
        return f"{whole}.{fraction}" if fraction or self._always_point else whole


def _rounded(exact: Decimal, shown: Decimal, places: int) -> Decimal:
    """Java rounds the digits that it would print, and looks at the exact value only to break a tie."""
    unit = Decimal(1).scaleb(-places)
    rounded = _EXACT.quantize(shown, unit)
    is_tie = _EXACT.subtract(rounded, shown).copy_abs() == unit / 2
    return _EXACT.quantize(exact, unit) if is_tie else rounded
