"""Writes a timestamp by a pattern, as java.time does in the US locale."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from worker.sql.calendar import days as calendar
from worker.sql.calendar.days import DAY, DAY_NAMES, MONTH_NAMES
from worker.sql.calendar.patterns import ERA_NAMES, QUARTER_NAMES, SHORT_ERA_NAMES, Field, pieces
from worker.sql.calendar.zones import Region, Zone, offset_text
from worker.sql.errors import ExpressionError

MODIFIED_JULIAN_EPOCH = 40_587
_UNIVERSAL_NAMES = {
    "UTC": ("UTC", "Coordinated Universal Time"),
    "Etc/UTC": ("UTC", "Coordinated Universal Time"),
    "GMT": ("GMT", "Greenwich Mean Time"),
}


class _Moment(NamedTuple):
    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    micro: int
    days: int
    offset: int
    zone: Zone


_Writer = Callable[[_Moment], str]

_NUMBERS: dict[str, Callable[[_Moment], int]] = {
    "u": lambda at: at.year,
    "y": lambda at: at.year if at.year > 0 else 1 - at.year,
    "Q": lambda at: (at.month + 2) // 3,
    "M": lambda at: at.month,
    "d": lambda at: at.day,
    "D": lambda at: calendar.day_of_year(at.days),
    "F": lambda at: (at.day - 1) % 7 + 1,
    "g": lambda at: at.days + MODIFIED_JULIAN_EPOCH,
    "H": lambda at: at.hour,
    "k": lambda at: at.hour or 24,
    "K": lambda at: at.hour % 12,
    "h": lambda at: at.hour % 12 or 12,
    "m": lambda at: at.minute,
    "s": lambda at: at.second,
}


@lru_cache(maxsize=256)
def formatter(pattern: str) -> Callable[[int, Zone], str]:
    """A function of an instant and the zone to show it in."""
    writers = [_writer(piece) for piece in pieces(pattern)]

    def write(instant: int, zone: Zone) -> str:
        offset = zone.offset_at(instant)
        local = instant + offset
        days = local // DAY
        moment = _Moment(*calendar.year_month_day(days), *calendar.clock(local), days, offset, zone)
        return "".join([writer(moment) for writer in writers])

    return write


def _writer(piece: Field | str) -> _Writer:
    if isinstance(piece, str):
        return lambda _: piece
    letter, width = {"L": "M", "q": "Q"}.get(piece.letter, piece.letter), piece.width
    name_length = None if width == 4 else 3
    match letter:
        case "[" | "]":
            return lambda _: ""
        case "G":
            return lambda at: (ERA_NAMES if width == 4 else SHORT_ERA_NAMES)[at.year > 0]
        case "M" if width > 2:
            return lambda at: MONTH_NAMES[at.month - 1][:name_length]
        case "Q" if width > 2:
            return lambda at: (QUARTER_NAMES if width == 4 else ("Q1", "Q2", "Q3", "Q4"))[(at.month - 1) // 3]
        case "E":
            return lambda at: DAY_NAMES[calendar.weekday(at.days)][:name_length]
        case "a":
            return lambda at: "AM" if at.hour < 12 else "PM"
        case "S":
            return lambda at: f"{at.micro:06}000"[:width]
        case "V":
            return lambda at: at.zone.name
        case "z":
            return lambda at: _zone_name(at.zone, width == 4)
        case "X" | "x" | "Z" | "O":
            return lambda at: _offset(at.offset, letter, width)
    return _number_writer(letter, width)


def _number_writer(letter: str, width: int) -> _Writer:
    number = _NUMBERS[letter]
    if letter not in "uyg":
        return lambda at: str(number(at)).zfill(width)
    if letter != "g" and width == 2:
        return lambda at: f"{abs(number(at)) % 100:02}"
    marks_overflow = letter != "g" and width >= 4

    def signed(at: _Moment) -> str:
        value = number(at)
        digits = str(abs(value)).zfill(width)
        return (
            f"-{digits}" if value < 0 else f"+{digits}" if marks_overflow and len(digits) > width else digits
        )

    return signed


def _offset(offset: int, letter: str, width: int) -> str:
    text = offset_text(offset)
    if letter == "O" or (letter, width) == ("Z", 4):
        if width == 1:
            text = f"{text[0]}{int(text[1:3])}{'' if text[3:] == ':00' else text[3:]}"
        return f"GMT{text}" if offset else "GMT"
    if letter == "Z":
        letter, width = ("X", 5) if width == 5 else ("x", 2)
    if width < 4:
        text = text[:6].replace("-00:00", "+00:00")
    if letter == "X" and text == "+00:00":
        return "Z"
    if width == 1:
        text = text.removesuffix(":00")
    return text if width in (3, 5) else text.replace(":", "")


def _zone_name(zone: Zone, full: bool) -> str:
    if zone.name in _UNIVERSAL_NAMES:
        return _UNIVERSAL_NAMES[zone.name][full]
    if isinstance(zone, Region):
        raise ExpressionError(
            "UNSUPPORTED_FEATURE", "the pattern letter z is not supported for a region's name; use VV or XXX"
        )
    return zone.name
