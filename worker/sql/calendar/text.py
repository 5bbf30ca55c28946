"""Dates and timestamps to and from text, as casts and JSON spell them."""

import re
import time
from datetime import datetime
from typing import Final

from mypy_extensions import i64

from worker.sql.calendar.days import (
    DATE_RANGE,
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    TIMESTAMP_RANGE,
    days_of,
    remembered,
    year_month_day,
)
from worker.sql.calendar.zones import UTC, Zone, find_zone, offset_text
from worker.sql.errors import ExpressionError

_BLANKS: Final = "".join(map(chr, range(0x21))) + "\x7f"
_DATE = re.compile(r"([+-]?\d{4,7})(?:-(\d\d?)(?:-(\d\d?)(?:[ T].*)?)?)?", re.ASCII | re.DOTALL)
_TIME = r"(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*+))?+(\D.*)?)?)?"
_TIMESTAMP = re.compile(rf"([+-]?\d{{4,6}})(?:-(\d\d?)(?:-(\d\d?)(?:[ T]{_TIME})?)?)?", re.ASCII | re.DOTALL)
_TIME_ALONE = re.compile(rf"(?:T|(?=\d\d?:)){_TIME}", re.ASCII | re.DOTALL)
# The usual spelling, which Python reads as Spark does, and much faster than the code for all the others.
_match_iso: Final = re.compile(
    r"(?!0000)\d{4}-\d\d-\d\d[ T](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:\d\d)?", re.ASCII
).fullmatch
_EPOCH: Final = datetime(1970, 1, 1)

TWO_DIGITS: Final = tuple(f"{number:02}" for number in range(60))
_THREE_DIGITS: Final = tuple(f"{number:03}" for number in range(1000))


def now() -> int:
    return time.time_ns() // 1000


def parse_date(text: str) -> int | None:
    """Days since 1970, or None where Spark's cast fails."""
    if len(text) > 10 and text[10] in " T" and text[4] == text[7] == "-" and "0" <= text[9] <= "9":
        text = text[:10]  # Spark ignores the time of day.
    return _read_short_date(text) if len(text) <= len("2020-04-08") else _read_date(text)


def _read_date(text: str) -> int | None:
    match = _DATE.fullmatch(text.strip(_BLANKS))
    if match is None:
        return None
    days = _days(*match.groups())
    return days if days is not None and days in DATE_RANGE else None


_read_short_date = remembered(_read_date)


def parse_timestamp(text: str, zone: Zone) -> int | None:
    """Microseconds since 1970, or None where Spark's cast fails. `zone` serves if the text names none."""
    if match := _match_iso(text):
        return _read_iso(text, match[1], zone)
    parts = _split_timestamp(text)
    if parts is None:
        return None
    days, time_of_day, named_zone = parts
    zone = named_zone or zone
    if days is None:
        days = zone.date_of(now())
    return _in_range(zone.to_instant(days * DAY + time_of_day))


def parse_timestamp_ntz(text: str) -> int | None:
    """A zone in the text must be valid, and is then ignored."""
    parts = _split_timestamp(text)
    if parts is None or parts[0] is None:
        return None
    return _in_range(parts[0] * DAY + parts[1])


def special_time(text: str) -> int | None:
    """Spark reads a few words as times where they are constants. A constant would never move on from now."""
    word = text.strip(_BLANKS).lower()
    if word in ("now", "today", "tomorrow", "yesterday"):
        message = f"'{word}' is not supported as a time; use current_date() or current_timestamp()"
        raise ExpressionError("UNSUPPORTED_FEATURE", message)
    return 0 if word == "epoch" else None


@remembered
def date_text(days: int) -> str:
    year, month, day = year_month_day(days)
    return f"{year:04}-{month:02}-{day:02}" if 0 <= year <= 9999 else f"{year:+05}-{month:02}-{day:02}"


def timestamp_text(instant: int, zone: Zone) -> str:
    """As a cast to STRING writes it: `2020-04-08 21:08:24.915`. Pass UTC for a TIMESTAMP_NTZ."""
    local = zone.to_local(instant)
    text, micro = _to_the_second(local, " "), local % SECOND
    return f"{text}.{micro:06}".rstrip("0") if micro else text


def timestamp_json(instant: int, zone: Zone | None, *, micros: bool = True) -> str:
    """`2020-04-08T21:08:24.915Z`; no zone is for a TIMESTAMP_NTZ.

    With `micros`, six digits are written where three would lose some. Spark's to_json always cuts.
    """
    offset = zone.offset_at(instant) if zone else 0
    micro = instant % SECOND
    fraction = _THREE_DIGITS[micro // 1000]
    if micros and micro % 1000:
        fraction += _THREE_DIGITS[micro % 1000]
    suffix = "" if zone is None else offset_text(offset) if offset else "Z"
    return f"{_to_the_second(instant + offset, 'T')}.{fraction}{suffix}"


def _to_the_second(local: int, separator: str) -> str:
    days, hour, minute, second = local // DAY, local // HOUR % 24, local // MINUTE % 60, local // SECOND % 60
    return f"{date_text(days)}{separator}{TWO_DIGITS[hour]}:{TWO_DIGITS[minute]}:{TWO_DIGITS[second]}"


def _read_iso(text: str, suffix: str | None, zone: Zone) -> int | None:
    try:
        since = datetime.fromisoformat(text.removesuffix(suffix or "")) - _EPOCH
    except ValueError:
        return None
    local = (i64(since.days) * 86_400 + i64(since.seconds)) * SECOND + i64(since.microseconds)
    named = UTC if suffix == "Z" else find_zone(suffix) if suffix else zone
    return None if named is None else named.to_instant(local)


def _split_timestamp(text: str) -> tuple[int | None, int, Zone | None] | None:
    """The date, if the text has one, the time of day, and the zone, if it has one."""
    trimmed = text.strip(_BLANKS)
    if match := _TIMESTAMP.fullmatch(trimmed):
        year, month, day, hour, minute, second, fraction, zone_name = match.groups()
        days = _days(year, month, day)
        if days is None:
            return None
    elif (match := _TIME_ALONE.fullmatch(trimmed)) and (trimmed[0] != "T" or text[0] == "T"):
        hour, minute, second, fraction, zone_name = match.groups()
        days = None
    else:
        return None
    hours, minutes, seconds = int(hour or 0), int(minute or 0), int(second or 0)
    zone = find_zone(zone_name.strip(_BLANKS)) if zone_name else None
    if hours > 23 or minutes > 59 or seconds > 59 or (zone_name and zone is None):
        return None
    micro = int(fraction[:6].ljust(6, "0")) if fraction else 0
    return days, (hours * 3600 + minutes * 60 + seconds) * SECOND + micro, zone


def _days(year: str, month: str | None, day: str | None) -> int | None:
    try:
        return days_of(int(year), int(month or 1), int(day or 1))
    except ValueError:
        return None


def _in_range(micros: int) -> int | None:
    return micros if micros in TIMESTAMP_RANGE else None
