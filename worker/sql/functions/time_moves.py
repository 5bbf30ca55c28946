"""Functions that move, truncate and subtract dates and timestamps."""

import math
from typing import Annotated

from worker.records.types import BIGINT, DATE, STRING, TIMESTAMP
from worker.sql.calendar import arithmetic
from worker.sql.calendar import days as calendar
from worker.sql.calendar.arithmetic import MICROS_IN, MONTHS_IN, checked_date, checked_timestamp, wrapped
from worker.sql.calendar.days import DAY, DAY_NAMES, SECOND
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Boolean, Date, Double, Int, Long, Prepared, Timestamp
from worker.sql.errors import ExpressionError
from worker.sql.functions.time_arguments import (
    NamedZone,
    SessionZone,
    any_timestamp,
    day_count,
    family,
    zone_of,
)

_UNITS = {unit: unit for unit in (*MICROS_IN, *MONTHS_IN)}
_DATE_LEVELS = {
    **{unit: unit for unit in ("WEEK", *MONTHS_IN)},
    **dict.fromkeys(("MM", "MON"), "MONTH"),
    **dict.fromkeys(("YY", "YYYY"), "YEAR"),
}
_TIMESTAMP_LEVELS = {**_UNITS, **_DATE_LEVELS, "DD": "DAY"}
_WEEKDAYS = {name[:length].upper(): index for index, name in enumerate(DAY_NAMES) for length in (2, 3, None)}


def _unit(name: str) -> str:
    if name.upper() not in _UNITS:
        raise ExpressionError("INVALID_PARAMETER_VALUE", f"the unit is one of {', '.join(_UNITS)}")
    return name.upper()


def _unit_to_add(name: str) -> str:
    return "DAY" if name.upper() == "DAYOFYEAR" else _unit(name)


def _weekday(name: str) -> int:
    if name.upper() not in _WEEKDAYS:
        raise ExpressionError("ILLEGAL_DAY_OF_WEEK", "a day of the week is spelled as Monday, Mon or Mo")
    return _WEEKDAYS[name.upper()]


@family.rule("dateadd")
def date_add(call: Call, date: Code, days: Code) -> Code:
    """The date this many days later. With a unit first, it is `timestampadd`.

    date_add('2024-02-28', 2) => "2024-03-01"
    """
    return call.apply(DATE, arithmetic.plus_days, call.implicit(date, DATE), day_count(call, days))


@family.rule()
def date_sub(call: Call, date: Code, days: Code) -> Code:
    """The date this many days earlier.

    date_sub('2024-03-01', 1) => "2024-02-29"
    """
    start, count = call.implicit(date, DATE), day_count(call, days)
    return call.apply(DATE, lambda start, count: arithmetic.plus_days(start, -count), start, count)


@family.function()
def add_months(date: Date, months: Int) -> Date:
    """The date this many months later, or that month's last day if it is shorter.

    add_months('2024-01-31', 1) => "2024-02-29"
    """
    return checked_date(calendar.plus_months(date, months))


@family.function()
def last_day(date: Date) -> Date:
    """The last day of the date's month.

    last_day('2024-02-10') => "2024-02-29"
    """
    year, month, day = calendar.year_month_day(date)
    return arithmetic.plus_days(date, calendar.month_length(year, month) - day)


@family.function()
def next_day(date: Date, weekday: Annotated[int, STRING, Prepared(_weekday)]) -> Date:
    """The first later date that falls on this day of the week.

    next_day('2024-02-29', 'Mon') => "2024-03-04"
    """
    return arithmetic.plus_days(date, (weekday - calendar.weekday(date) - 1) % 7 + 1)


@family.function("date_diff")
def datediff(end: Date, start: Date) -> Int:
    """The days from the second date to the first. With a unit first, it is `timestampdiff`.

    datediff('2024-03-01', '2024-02-01') => 29
    """
    return wrapped(end - start, 32)


@family.function()
def months_between(end: Timestamp, start: Timestamp, rounded: Boolean = True, *, zone: SessionZone) -> Double:
    """The months from the second time to the first: whole if both fall on the same day of the month, or both
    on the last. Otherwise the rest counts in months of 31 days, rounded to 8 places by default.

    months_between('2024-03-16', '2024-01-01') => 2.48387097
    """
    months, seconds, days, month_ends = 0, 0, set(), 0
    for instant, sign in ((end, 1), (start, -1)):
        date = zone.date_of(instant)
        year, month, day = calendar.year_month_day(date)
        months += sign * (year * 12 + month)
        seconds += sign * ((day * DAY + instant - zone.start_of(date)) // SECOND)
        days.add(day)
        month_ends += day == calendar.month_length(year, month)
    if len(days) == 1 or month_ends == 2:
        return float(months)
    difference = months + seconds / (31 * DAY // SECOND)
    return _round_half_up(difference * 1e8) / 1e8 if rounded else difference


def _round_half_up(number: float) -> int:
    whole = math.floor(number)
    return whole + (number - whole >= 0.5)


@family.rule()
def timestampadd(
    call: Call, unit: Annotated[Code, STRING, CONSTANT, Prepared(_unit_to_add)], count: Code, timestamp: Code
) -> Code:
    """The timestamp this many units later. A unit is one of YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE,
    SECOND, MILLISECOND and MICROSECOND, without quotes.

    timestampadd(HOUR, 3, TIMESTAMP '2024-02-29 22:00') => "2024-03-01T01:00:00.000Z"
    """
    timestamp = any_timestamp(call, timestamp)
    zone = zone_of(call, timestamp.type)

    def add(unit: str, count: int, instant: int) -> int:
        if unit in MONTHS_IN:
            return arithmetic.plus_months(instant, count * MONTHS_IN[unit], zone)
        micros = checked_timestamp(count * MICROS_IN[unit])
        if unit in ("DAY", "WEEK"):
            return arithmetic.plus_micros(instant, micros, zone)
        # Unlike an INTERVAL of 24 hours, these are elapsed time even across a change of the clocks.
        return checked_timestamp(instant + micros)

    return call.apply(timestamp.type, add, unit, call.implicit(count, BIGINT), timestamp)


@family.function()
def timestampdiff(
    unit: Annotated[str, STRING, CONSTANT, Prepared(_unit)],
    start: Timestamp,
    end: Timestamp,
    *,
    zone: SessionZone,
) -> Long:
    """The whole units from one timestamp to another, on the clock. The units are `timestampadd`'s.

    timestampdiff(HOUR, TIMESTAMP '2024-02-29 22:00', TIMESTAMP '2024-03-01 00:59') => 2
    """
    return checked_timestamp(arithmetic.units_between(unit, zone.to_local(start), zone.to_local(end)))


@family.rule()
def trunc(call: Call, date: Code, unit: Code) -> Code:
    """The first day of the date's YEAR, QUARTER, MONTH or WEEK. Null for any other unit.

    trunc('2024-02-29', 'month') => "2024-02-01"
    """
    return call.apply(
        DATE, arithmetic.truncated_date, _level(call, unit, _DATE_LEVELS), call.implicit(date, DATE)
    )


@family.rule()
def date_trunc(call: Call, unit: Code, timestamp: Code) -> Code:
    """The start of the timestamp's YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or
    MICROSECOND. Null for any other unit.

    date_trunc('hour', '2024-02-29 21:08:24') => "2024-02-29T21:00:00.000Z"
    """
    level, zone = _level(call, unit, _TIMESTAMP_LEVELS), call.constant(STRING, zone_of(call))
    return call.apply(
        TIMESTAMP, arithmetic.truncated_timestamp, level, call.implicit(timestamp, TIMESTAMP), zone
    )


def _level(call: Call, unit: Code, levels: dict[str, str]) -> Code:
    unit = call.implicit(unit, STRING)
    if unit.is_constant:
        return call.constant(STRING, levels.get((unit.value or "").upper()))
    return call.apply(STRING, lambda name: levels.get(name.upper()), unit, nullable=True)


@family.function()
def from_utc_timestamp(timestamp: Timestamp, timezone: NamedZone) -> Timestamp:
    """Shifts a timestamp so that its time in UTC is what the zone's clock showed.

    from_utc_timestamp('2024-07-01 12:00', 'Europe/Paris') => "2024-07-01T14:00:00.000Z"
    """
    return checked_timestamp(timezone.to_local(timestamp))


@family.function()
def to_utc_timestamp(timestamp: Timestamp, timezone: NamedZone) -> Timestamp:
    """Takes a timestamp's time in UTC for what the zone's clock showed, and gives that instant.

    to_utc_timestamp('2024-07-01 14:00', 'Europe/Paris') => "2024-07-01T12:00:00.000Z"
    """
    return checked_timestamp(timezone.to_instant(timestamp))
