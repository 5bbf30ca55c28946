"""Time zones by the names that Spark accepts, with Java's answers in gaps and overlaps."""

import re
from datetime import datetime, timedelta
from functools import cache, lru_cache
from importlib import resources
from typing import Final
from zoneinfo import ZoneInfo

from worker.sql.calendar.days import CYCLE_DAYS, DAY, SECOND, days_of, remembered
from worker.sql.errors import ExpressionError

MAX_OFFSET_SECONDS = 18 * 3600

# java.time.ZoneId.SHORT_IDS
_SHORT_IDS = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris",
    "EST": "-05:00",
    "HST": "-10:00",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "MST": "-07:00",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
}
_OFFSET = re.compile(
    r"(?P<prefix>UTC|GMT|UT)?(?P<sign>[+-])(?:"
    r"(\d\d?)(?::([0-5]\d|\d$)(?::([0-5]\d))?)?|(\d\d)([0-5]\d)([0-5]\d)?)",
    re.ASCII,
)

_EPOCH = datetime(1970, 1, 1)
_EARLIEST = days_of(2, 1, 1) * DAY
_LATEST = days_of(9000, 1, 1) * DAY
_WINTER_AND_SUMMER = (datetime(2100, 1, 15), datetime(2100, 7, 15))


class Zone:
    """A fixed offset from UTC. Instants, local times and offsets are all in microseconds."""

    def __init__(self, name: str, offset: int = 0) -> None:
        self.name = name
        self._offset = offset

    def offset_at(self, instant: int) -> int:
        return self._offset

    def to_local(self, instant: int) -> int:
        return instant + self._offset

    def to_instant(self, local: int, near: int | None = None) -> int:
        """A time in a gap moves forward by the gap.

        One that occurs twice keeps the offset in force at the instant `near`, or else is the earlier.
        """
        return local - self._offset

    def date_of(self, instant: int) -> int:
        return self.to_local(instant) // DAY

    def start_of(self, days: int) -> int:
        return self.to_instant(days * DAY)

    def abbreviation(self, instant: int) -> str | None:
        """As Java abbreviates the zone's name, where that is known."""
        return self.name


class Region(Zone):
    """A zone of the IANA database."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # The locked package, never the host's files: every worker of a group must give the same answer.
        with resources.files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
            self._rules = ZoneInfo.from_file(file, name)

    def offset_at(self, instant: int) -> int:
        steady = _steady_offset(self, instant // DAY)
        return self.look_up(instant) if steady is None else steady

    def to_local(self, instant: int) -> int:
        return instant + self.offset_at(instant)

    def to_instant(self, local: int, near: int | None = None) -> int:
        steady = _steady_offset(self, local // DAY)
        if steady is not None:
            return local - steady
        if near is not None:
            offset = self.offset_at(near)
            if self.offset_at(local - offset) == offset:
                return local - offset
        return local - self._offset_of(_twin(local))

    def abbreviation(self, instant: int) -> str | None:
        """Java has only the names in use today, and names of its own where the database has numbers."""
        name = self._clock(instant).tzname()
        return (
            name if name and name.isalpha() and name in map(self._rules.tzname, _WINTER_AND_SUMMER) else None
        )

    def look_up(self, instant: int) -> int:
        return self._offset_of(self._clock(instant))

    def _clock(self, instant: int) -> datetime:
        return self._rules.fromutc(_twin(instant).replace(tzinfo=self._rules))

    def _offset_of(self, moment: datetime) -> int:
        offset = self._rules.utcoffset(moment)
        assert offset is not None
        return (offset.days * 86_400 + offset.seconds) * SECOND


@remembered
def _steady_offset(region: Region, days: int) -> int | None:
    """The offset, if it holds from the day before to the day after. No region changes and back so soon."""
    offset = region.look_up((days - 1) * DAY)
    return offset if offset == region.look_up((days + 2) * DAY) else None


UTC: Final = Zone("UTC")


def zone_named(name: str) -> Zone:
    zone = find_zone(name)
    if zone is None:
        raise ExpressionError(
            "INVALID_TIMEZONE", "a time zone is a region such as Europe/Paris or an offset such as +02:00"
        )
    return zone


def find_zone(name: str) -> Zone | None:
    # A name may come from a record, and the cache must not keep a long one.
    return _find_zone(name) if len(name) < 50 else None


@lru_cache(maxsize=1024)
def _find_zone(name: str) -> Zone | None:
    name = _SHORT_IDS.get(name, name)
    if name in ("Z", "UTC", "GMT", "UT"):
        return Zone(name)
    if match := _OFFSET.fullmatch(name):
        hours, minutes, seconds, *_ = [int(part) for part in match.groups()[2:] if part] + [0, 0]
        total = hours * 3600 + minutes * 60 + seconds
        if total > MAX_OFFSET_SECONDS:
            return None
        offset = (-total if match["sign"] == "-" else total) * SECOND
        prefix = match["prefix"] or ""
        return Zone(prefix + offset_text(offset) if offset else prefix or "Z", offset)
    return Region(name) if region_spelled(name) == name else None


def offset_text(offset: int) -> str:
    """`+05:30`, with seconds if there are any."""
    minutes, seconds = divmod(abs(offset) // SECOND, 60)
    text = f"{'-' if offset < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"
    return f"{text}:{seconds:02}" if seconds else text


def region_spelled(name: str) -> str | None:
    """The database's own spelling of a region's name in any letter case."""
    return _regions().get(name.lower())


@cache
def _regions() -> dict[str, str]:
    names = resources.files("tzdata").joinpath("zones").read_text("ascii").split()
    unknown_to_java = ("EST", "Factory", "HST", "MST", "ROC")
    return {name.lower(): name for name in names if name not in unknown_to_java}


def _twin(micros: int) -> datetime:
    """A time within Python's years that falls under the same rules."""
    if micros > _LATEST:
        micros = _LATEST + (micros - _LATEST) % (CYCLE_DAYS * DAY)
    return _EPOCH + timedelta(0, max(micros, _EARLIEST) // SECOND)
