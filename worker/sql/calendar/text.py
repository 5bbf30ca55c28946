"""Dates and timestamps to and from text, as casts and JSON spell them."""

import re
import time

from worker.sql.calendar.days import (
    DATE_RANGE,
    DAY,
    SECOND,
    TIMESTAMP_RANGE,
    clock,
    days_of,
    year_month_day,
)
from worker.sql.calendar.zones import Zone, find_zone, offset_text

_BLANKS = "".join(map(chr, range(0x21))) + "\x7f"
_DATE = re.compile(r"([+-]?\d{4,7})(?:-(\d\d?)(?:-(\d\d?)(?:[ T].*)?)?)?", re.ASCII | re.DOTALL)
_TIME = r"(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*+))?+(\D.*)?)?)?"
_TIMESTAMP = re.compile(rf"([+-]?\d{{4,6}})(?:-(\d\d?)(?:-(\d\d?)(?:[ T]{_TIME})?)?)?", re.ASCII | re.DOTALL)
_TIME_ALONE = re.compile(rf"(?:T|(?=\d\d?:)){_TIME}", re.ASCII | re.DOTALL)


def now() -> int:
    return time.time_ns() // 1000


def parse_date(text: str) -> int | None:
    """Days since 1970, or None where Spark's cast fails."""
    match = _DATE.fullmatch(text.strip(_BLANKS))
    if match is None:
        return None
    days = _days(*match.groups())
    return days if days is not None and days in DATE_RANGE else None


def parse_timestamp(text: str, zone: Zone) -> int | None:
    """Microseconds since 1970, or None where Spark's cast fails. `zone` serves if the text names none."""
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


def special_date(text: str, zone: Zone) -> int | None:
    """`epoch`, `today` and the like, which Spark reads only in constants."""
    instant = special_timestamp(text, zone)
    if instant is None:
        return None
    return 0 if instant == 0 else zone.date_of(instant)


def special_timestamp(text: str, zone: Zone) -> int | None:
    word = text.strip(_BLANKS).lower()
    if word == "epoch":
        return 0
    if word == "now":
        return now()
    shift = {"yesterday": -1, "today": 0, "tomorrow": 1}.get(word)
    return None if shift is None else zone.start_of(zone.date_of(now()) + shift)


def date_text(days: int) -> str:
    year, month, day = year_month_day(days)
    return f"{year:04}-{month:02}-{day:02}" if 0 <= year <= 9999 else f"{year:+05}-{month:02}-{day:02}"


def timestamp_text(instant: int, zone: Zone) -> str:
    """As a cast to STRING writes it: `2020-04-08 21:08:24.915`. Pass UTC for a TIMESTAMP_NTZ."""
    local = zone.to_local(instant)
    hour, minute, second, micro = clock(local)
    text = f"{date_text(local // DAY)} {hour:02}:{minute:02}:{second:02}"
    return f"{text}.{micro:06}".rstrip("0") if micro else text


def timestamp_json(instant: int, zone: Zone | None, *, micros: bool = True) -> str:
    """`2020-04-08T21:08:24.915Z`; no zone is for a TIMESTAMP_NTZ.

    With `micros`, six digits are written where three would lose some. Spark's to_json always cuts.
    """
    offset = zone.offset_at(instant) if zone else 0
    hour, minute, second, micro = clock(instant + offset)
    fraction = f"{micro:06}" if micros and micro % 1000 else f"{micro // 1000:03}"
    suffix = "" if zone is None else offset_text(offset) if offset else "Z"
    return f"{date_text((instant + offset) // DAY)}T{hour:02}:{minute:02}:{second:02}.{fraction}{suffix}"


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
