"""INTERVAL literals and their text. A value counts months, or else microseconds."""

import re
from decimal import Decimal

from worker.records.types import IntervalType
from worker.sql.calendar.days import DATE_RANGE, DAY, HOUR, MINUTE, SECOND, TIMESTAMP_RANGE
from worker.sql.errors import ExpressionError

UNIT_SIZES = {"year": 12, "month": 1, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
YEAR_TO_MONTH = IntervalType("year", "month")
DAY_TO_SECOND = IntervalType("day", "second")

_ORDER = list(UNIT_SIZES)
# Each unit that a literal may name: the field of the type that it counts under, and its size.
_LITERAL_UNITS = {
    **{unit: (unit, size) for unit, size in UNIT_SIZES.items()},
    "week": ("day", 7 * DAY),
    "millisecond": ("second", 1000),
    "microsecond": ("second", 1),
}
_SEPARATORS = {"month": "-", "hour": " ", "minute": ":", "second": ":"}
_RANGE = re.compile(r"([+-]?)\s*(['\"])\s*([+-]?)(.*?)\s*\2\s*([a-z]+)\s+to\s+([a-z]+)")
_QUOTED = re.compile(r"(['\"])\s*(?:interval\s)?([^'\"]*)\1")
_WRITTEN = re.compile(r"interval\s+([+-]?)'([^']*)'\s+([a-z\s]+)")
_TERM = re.compile(
    r"\s*([+-]?)\s*(['\"]?)([+-]?)(\d{1,19}(?:\.\d{0,9})?|\.\d{1,9})\2\s*([a-z]+?)s?\b\s*", re.ASCII
)


def interval_literal(text: str) -> tuple[IntervalType, int]:
    """Reads what follows the keyword: `90 MINUTES`, `'1 day 2 hours'` or `'1-2' YEAR TO MONTH`."""
    text = text.strip().lower()
    if match := _RANGE.fullmatch(text):
        kind = IntervalType(match[5], match[6])
        if not _is_range(kind):
            raise _invalid("the units run from YEAR TO MONTH, or downwards within DAY TO SECOND")
        value = _read_fields(match[4], kind) * _sign(match[1], match[3])
    else:
        quoted = _QUOTED.fullmatch(text)
        kind, value = _read_terms(quoted[2] if quoted else text)
    return kind, fitted(value, kind)


def parse_interval(text: str, kind: IntervalType) -> int:
    """As a cast reads `-1 02` or `INTERVAL '-1 02' DAY TO HOUR`."""
    text, outer_sign = text.strip().lower(), ""
    if (match := _WRITTEN.fullmatch(text)) and match[3].split() == str(kind).split()[1:]:
        outer_sign, text = match[1], match[2]
    sign = text[:1] if text.startswith(("+", "-")) else ""
    return fitted(_read_fields(text.removeprefix(sign), kind) * _sign(outer_sign, sign), kind)


def interval_text(value: int, kind: IntervalType) -> str:
    text, rest = "-" if value < 0 else "", abs(value)
    for unit in units_of(kind):
        count, rest = divmod(rest, UNIT_SIZES[unit])
        text += "" if unit == kind.start else _SEPARATORS[unit]
        text += str(count) if unit in ("year", "month", "day") else f"{count:02}"
    if kind.end == "second" and rest:
        text += f".{rest:06}".rstrip("0")
    return f"INTERVAL '{text}' {str(kind).removeprefix('interval ').upper()}"


def units_of(kind: IntervalType) -> list[str]:
    return _ORDER[_ORDER.index(kind.start) : _ORDER.index(kind.end) + 1]


def fitted(value: int, kind: IntervalType) -> int:
    if value not in (DATE_RANGE if kind.counts_months else TIMESTAMP_RANGE):
        raise ExpressionError("INTERVAL_ARITHMETIC_OVERFLOW", "the interval is too long")
    return value


def _is_range(kind: IntervalType) -> bool:
    if kind.counts_months:
        return kind == YEAR_TO_MONTH
    return {kind.start, kind.end} <= UNIT_SIZES.keys() and len(units_of(kind)) > 1


def _read_fields(text: str, kind: IntervalType) -> int:
    units = units_of(kind)
    shape = r"(\d{1,19})" + "".join(rf"{_SEPARATORS[unit]}(\d\d?)" for unit in units[1:])
    match = re.fullmatch(shape + (r"(?:\.(\d{1,9}))?" if kind.end == "second" else "()"), text, re.ASCII)
    if match is None:
        raise _invalid("the text does not fit its units, as '1 02:03:04.5' fits DAY TO SECOND")
    *counts, fraction = match.groups()
    parts = [int(count) * UNIT_SIZES[unit] for count, unit in zip(counts, units, strict=True)]
    if any(part >= UNIT_SIZES[larger] for part, larger in zip(parts[1:], units, strict=False)):
        raise _invalid("only the first field may exceed its usual range")
    return sum(parts) + int((fraction or "")[:6].ljust(6, "0"))


def _read_terms(text: str) -> tuple[IntervalType, int]:
    fields: list[str] = []
    value = position = 0
    while not fields or position < len(text):
        match = _TERM.match(text, position)
        if match is None or match[5] not in _LITERAL_UNITS:
            raise _invalid(f"it is a number and one of {', '.join(_LITERAL_UNITS)}")
        if "." in match[4] and match[5] != "second":
            raise _invalid("only seconds may have a fraction")
        field, size = _LITERAL_UNITS[match[5]]
        fields.append(field)
        value += int(Decimal(match[4]) * size) * _sign(match[1], match[3])
        position = match.end()
    fields.sort(key=_ORDER.index)
    kind = IntervalType(fields[0], fields[-1])
    if kind.counts_months and kind.end not in ("year", "month"):
        raise _invalid("years and months cannot be mixed with days and less; add two intervals")
    return kind, value


def _sign(*signs: str) -> int:
    return -1 if signs.count("-") % 2 else 1


def _invalid(reason: str) -> ExpressionError:
    return ExpressionError("INVALID_INTERVAL_FORMAT", f"invalid INTERVAL: {reason}")
