"""Writes a timestamp by a pattern, as java.time does in the US locale."""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

from worker.sql.calendar import days as calendar
from worker.sql.calendar.days import DAY, DAY_NAMES, HOUR, MINUTE, MONTH_NAMES, SECOND, year_month_day
from worker.sql.calendar.patterns import (
    ERA_NAMES,
    MODIFIED_JULIAN_EPOCH,
    SHORT_ERA_NAMES,
    PatternField,
    pieces,
    unsupported,
)
from worker.sql.calendar.zones import Region, Zone, offset_text

# Writes a part of the pattern, given the local time, the offset from UTC and the zone.
_Writer = Callable[[int, int, Zone], str]

_DATE_LETTERS = "GuyQMdDFEg"
_DATE_NUMBERS: dict[str, Callable[[int], int]] = {
    "u": lambda days: year_month_day(days)[0],
    "y": lambda days: year if (year := year_month_day(days)[0]) > 0 else 1 - year,
    "Q": lambda days: (year_month_day(days)[1] + 2) // 3,
    "M": lambda days: year_month_day(days)[1],
    "d": lambda days: year_month_day(days)[2],
    "D": calendar.day_of_year,
    "F": lambda days: (year_month_day(days)[2] - 1) % 7 + 1,
    "g": lambda days: days + MODIFIED_JULIAN_EPOCH,
}
# How long each field of the clock stands still, and what it shows in turn.
_DIALS: dict[str, tuple[int, list[int] | list[str]]] = {
    "a": (12 * HOUR, ["AM", "PM"]),
    "H": (HOUR, [*range(24)]),
    "k": (HOUR, [24, *range(1, 24)]),
    "K": (HOUR, [*range(12)]),
    "h": (HOUR, [12, *range(1, 12)]),
    "m": (MINUTE, [*range(60)]),
    "s": (SECOND, [*range(60)]),
}
_QUARTER_NAMES = ("1st quarter", "2nd quarter", "3rd quarter", "4th quarter")
_FULL_ZONE_NAMES = {
    **dict.fromkeys(("UTC", "Etc/UTC"), "Coordinated Universal Time"),
    "GMT": "Greenwich Mean Time",
}


@lru_cache(maxsize=256)
def formatter(pattern: str) -> Callable[[int, Zone], str]:
    """A function of an instant and the zone to show it in."""
    writers: list[_Writer] = []
    shown = (piece for piece in pieces(pattern) if isinstance(piece, str) or piece.letter not in "[]")
    for same_all_day, run in groupby(shown, _is_same_all_day):
        if same_all_day:
            writers.append(_day_writer(list(run)))
        else:
            writers += [_time_writer(*field) for field in run if isinstance(field, PatternField)]

    def write(instant: int, zone: Zone) -> str:
        offset = zone.offset_at(instant)
        local, text = instant + offset, ""
        for writer in writers:
            text += writer(local, offset, zone)
        return text

    return write


def _is_same_all_day(piece: PatternField | str) -> bool:
    return isinstance(piece, str) or piece.letter in _DATE_LETTERS


def _day_writer(run: list[PatternField | str]) -> _Writer:
    def write(days: int) -> str:
        return "".join(piece if isinstance(piece, str) else _date_field(*piece, days) for piece in run)

    if all(isinstance(piece, str) for piece in run):
        text = write(0)
        return lambda local, offset, zone: text
    return lambda local, offset, zone: _once_a_day(write, local // DAY)


@calendar.remembered
def _once_a_day(write: Callable[[int], str], days: int) -> str:
    return write(days)


def _date_field(letter: str, width: int, days: int) -> str:
    name_length = None if width == 4 else 3
    if letter == "G":
        return (ERA_NAMES if width == 4 else SHORT_ERA_NAMES)[year_month_day(days)[0] > 0]
    if letter == "E":
        return DAY_NAMES[calendar.weekday(days)][:name_length]
    number = _DATE_NUMBERS[letter](days)
    match letter:
        case "M" if width > 2:
            return MONTH_NAMES[number - 1][:name_length]
        case "Q" if width > 2:
            return _QUARTER_NAMES[number - 1] if width == 4 else f"Q{number}"
        case "u" | "y" if width == 2:
            return f"{abs(number) % 100:02}"
        case "u" | "y" if width >= 4 and number >= 10**width:
            return f"+{number}"
    return "-" * (number < 0) + str(abs(number)).zfill(width)


def _time_writer(letter: str, width: int) -> _Writer:
    if letter in _DIALS:
        size, values = _DIALS[letter]
        texts, count = [str(value).zfill(width) for value in values], len(values)
        return lambda local, offset, zone: texts[local // size % count]
    match letter:
        case "S":
            return lambda local, offset, zone: f"{local % SECOND:06}000"[:width]
        case "V":
            return lambda local, offset, zone: zone.name
        case "z" if width == 4:
            return lambda local, offset, zone: _full_name(zone)
        case "z":
            return lambda local, offset, zone: _short_name(zone, local - offset)
    return lambda local, offset, zone: _offset(offset, letter, width)


@lru_cache(maxsize=256)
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


def _short_name(zone: Zone, instant: int) -> str:
    if name := zone.abbreviation(instant):
        return name
    raise unsupported("z for a region that has no abbreviation in the IANA database; use VV or XXX")


def _full_name(zone: Zone) -> str:
    if isinstance(zone, Region) and zone.name not in _FULL_ZONE_NAMES:
        raise unsupported("zzzz for a region; use z, VV or XXX")
    return _FULL_ZONE_NAMES.get(zone.name, zone.name)
