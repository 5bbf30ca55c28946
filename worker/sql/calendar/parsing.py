"""Reads a timestamp by a pattern, as java.time's strict parser does, with Spark's defaults for the rest.

A pattern becomes one regex. Java never goes back into a field or a section, so every group is atomic.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from worker.sql.calendar import days as calendar
from worker.sql.calendar.arithmetic import checked_timestamp
from worker.sql.calendar.days import DAY, HOUR, MINUTE, MONTH_NAMES, SECOND
from worker.sql.calendar.patterns import (
    ERA_NAMES,
    MODIFIED_JULIAN_EPOCH,
    SHORT_ERA_NAMES,
    PatternField,
    invalid,
    pieces,
    unsupported,
)
from worker.sql.calendar.zones import UTC, Zone, find_zone, region_spelled

# What a field matches, and how that text becomes its number. A reader raises ValueError to reject it.
_Reader = Callable[[str], int | Zone]
_Rule = tuple[str, _Reader]

_MAX_DIGITS = 19
_MAX_YEAR = 999_999_999
_RANGES = {
    "u": range(-_MAX_YEAR, _MAX_YEAR + 1),
    "y": range(1, _MAX_YEAR + 1),
    "M": range(1, 13),
    "d": range(1, 32),
    "D": range(1, 367),
    "H": range(24),
    "k": range(1, 25),
    "K": range(12),
    "h": range(1, 13),
    "m": range(60),
    "s": range(60),
}
# By the number of X's: the offset's spelling, and how x spells zero.
_OFFSETS = {
    1: (r"[+-]\d\d(?:[0-5]\d)?", r"\+00"),
    2: (r"[+-]\d\d[0-5]\d", r"\+0000"),
    3: (r"[+-]\d\d:[0-5]\d", r"\+00:00"),
    4: (r"[+-]\d\d[0-5]\d(?:[0-5]\d)?", r"\+0000"),
    5: (r"[+-]\d\d:[0-5]\d(?::[0-5]\d)?", r"\+00:00"),
}
_ZONE_ID = rf"(?:UTC|GMT|UT)?{_OFFSETS[5][0]}|[a-z]\w*(?:/[\w+-]+)*"
# Java takes such a name for a region, whose rules decide the offset: PST in July is seven hours behind.
_ZONE_NAMES = {
    name: region
    for region, names in {
        "America/New_York": "EST EDT",
        "America/Chicago": "CST CDT",
        "America/Denver": "MST MDT",
        "America/Los_Angeles": "PST PDT",
        "Europe/Paris": "CET CEST",
        "Asia/Tokyo": "JST",
    }.items()
    for name in names.split()
}


@lru_cache(maxsize=256)
def parser(pattern: str, obeys_zones: bool = True) -> Callable[[str, Zone], int | None]:
    """A function of a text and the zone to assume. It gives an instant, or None if the text does not fit."""
    parts = list(pieces(pattern))
    source, readers = [], []
    for index, part in enumerate(parts):
        if isinstance(part, str):
            source.append(re.escape(part))
        elif part.letter in "[]":
            source.append("(?:" if part.letter == "[" else ")?+")
        else:
            regex, reader = _rule(part, parts[index + 1 :])
            source.append(f"((?>{regex}))")
            readers.append((part.letter, reader))
    fullmatch = re.compile("".join(source), re.ASCII | re.IGNORECASE).fullmatch

    def parse(text: str, zone: Zone) -> int | None:
        match = fullmatch(text)
        if match is None:
            return None
        fields: dict[str, int] = {}
        zones: dict[bool, Zone] = {}
        try:
            for (letter, reader), found in zip(readers, match.groups(), strict=True):
                if found is not None:
                    value = reader(found)
                    if isinstance(value, Zone):
                        zones[letter in "Vz"] = value
                    else:
                        _set(fields, letter, value)
            local = _date(fields) * DAY + _time(fields)
        except ValueError:
            return None
        if not obeys_zones:
            return checked_timestamp(local)
        # A named zone wins over an offset.
        return checked_timestamp(zones.get(True, zones.get(False, zone)).to_instant(local))

    return parse


def _rule(field: PatternField, following: Sequence[PatternField | str]) -> _Rule:
    letter, width = field
    match letter:
        case "E" | "F" | "Q":
            raise invalid("E, F, Q and q can be written but not parsed")
        case "G":
            return _names(ERA_NAMES if width == 4 else SHORT_ERA_NAMES, first=0)
        case "M" if width > 2:
            return _names([name if width == 4 else name[:3] for name in MONTH_NAMES], first=1)
        case "a":
            return _names(("AM", "PM"), first=0)
        case "S":
            return rf"\d{{1,{width}}}", lambda digits: int(digits.ljust(9, "0"))
        case "V":
            return _ZONE_ID, _zone_by_id
        case "z" if width == 4:
            raise unsupported("reading a zone's full name (zzzz); use z, VV or XXX")
        case "z":
            return _ZONE_ID, _zone_by_name
        case "O" | "Z" if width == 4:
            return f"GMT(?:{_OFFSETS[5][0]}|(?![+-]))", _zone_by_id
        case "O":
            return r"GMT(?:[+-]\d\d?(?::\d\d){0,2}|(?![+-]))", _zone_by_id
        case "X" | "x" | "Z":
            spelling, zero = _OFFSETS[2 if letter == "Z" and width < 4 else width]
            return f"{'Z' if letter == 'X' or field == ('Z', 5) else zero}|{spelling}", _zone_by_id
        case "u" | "y" if width == 2:
            return r"\d\d", lambda digits: 2000 + int(digits)
    return _number(field, following), int


def _names(names: Sequence[str], first: int) -> _Rule:
    numbers = {name.lower(): number for number, name in enumerate(names, first)}
    return "|".join(names), lambda name: numbers[name.lower()]


def _number(field: PatternField, following: Sequence[PatternField | str]) -> str:
    """A number of open width leaves enough digits for the fixed ones right after it, as in yyyyMMdd."""
    letter, width = field
    if _is_fixed(field):
        return rf"\d{{{width}}}"
    reserved = 0
    for part in following:
        if isinstance(part, PatternField) and _is_fixed(part):
            reserved += part.width
            continue
        if isinstance(part, PatternField) and _is_number(part):
            reserved = 0
        break
    rest = rf"(?=\d{{{reserved}}})"
    if field == ("D", 2):
        return rf"\d{{2,3}}{rest}"
    digits = rf"\d{{{width},{_MAX_DIGITS}}}{rest}"
    negative = rf"-(?=0*[1-9]){digits}"
    if letter in "uy" and width >= 4:
        return rf"{negative}|\+\d{{{width + 1},{_MAX_DIGITS}}}{rest}|\d{{{width}}}(?!\d{{{reserved + 1}}})"
    return f"{negative}|{digits}"


def _is_number(field: PatternField) -> bool:
    return field.letter in "uygdDHkKhms" or (field.letter == "M" and field.width <= 2)


def _is_fixed(field: PatternField) -> bool:
    return field in (("D", 3), ("S", 1)) or (field.width == 2 and field.letter in "uyMdHkKhms")


def _zone_by_id(text: str) -> Zone:
    zone = UTC if text.upper() == "Z" else find_zone(region_spelled(text) or "")
    if zone is None and re.fullmatch(r"(?i)(UTC|GMT|UT)?([+-].*)?", text):
        zone = find_zone(text.upper())
    if zone is None:
        raise ValueError
    return zone


def _zone_by_name(text: str) -> Zone:
    name = text.upper()
    if name.isalpha() and name not in (*_ZONE_NAMES, "UTC", "GMT", "UT", "Z"):
        raise unsupported(f"reading abbreviations other than UTC, GMT, {', '.join(_ZONE_NAMES)}")
    return _zone_by_id(_ZONE_NAMES.get(name, text))


def _set(fields: dict[str, int], letter: str, value: int) -> None:
    """Fields that say the same thing must agree."""
    if fields.setdefault(letter, value) != value or (letter in _RANGES and value not in _RANGES[letter]):
        raise ValueError


def _date(fields: dict[str, int]) -> int:
    if "y" in fields and "G" in fields:
        _set(fields, "u", fields["y"] if fields["G"] else 1 - fields["y"])
    year = fields.get("u", 1970)
    if "g" in fields:
        days = fields["g"] - MODIFIED_JULIAN_EPOCH
        _set(fields, "u", calendar.year_month_day(days)[0])
        _set(fields, "D", calendar.day_of_year(days))
    elif "D" in fields:
        days = calendar.days_of(year, 1, 1) + fields["D"] - 1
        _set(fields, "D", calendar.day_of_year(days))
    else:
        return calendar.days_of(year, fields.get("M", 1), fields.get("d", 1))
    _, month, day = calendar.year_month_day(days)
    _set(fields, "M", month)
    _set(fields, "d", day)
    return days


def _time(fields: dict[str, int]) -> int:
    if "k" in fields:
        _set(fields, "H", fields["k"] % 24)
    if "h" in fields:
        _set(fields, "K", fields["h"] % 12)
    if "H" in fields:
        _set(fields, "a", fields["H"] // 12)
        _set(fields, "K", fields["H"] % 12)
    hour = fields.get("a", 0) * 12 + fields.get("K", 0)
    return (
        hour * HOUR + fields.get("m", 0) * MINUTE + fields.get("s", 0) * SECOND + fields.get("S", 0) // 1000
    )
