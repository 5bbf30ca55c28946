"""Moving, truncating and comparing dates and timestamps on the wall clock of a zone."""

from typing import Final

from worker.sql.calendar import days as calendar
from worker.sql.calendar.days import DATE_RANGE, DAY, HOUR, MINUTE, SECOND, TIMESTAMP_RANGE, quotient
from worker.sql.calendar.zones import Zone
from worker.sql.errors import ExpressionError

MICROS_IN: Final = {
    "MICROSECOND": 1,
    "MILLISECOND": 1000,
    "SECOND": SECOND,
    "MINUTE": MINUTE,
    "HOUR": HOUR,
    "DAY": DAY,
    "WEEK": 7 * DAY,
}
MONTHS_IN: Final = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
_ORDINARY: Final = 2**61  # Within a machine word, where a test costs nothing.


def checked_date(days: int) -> int:
    if days not in DATE_RANGE:
        raise ExpressionError("ARITHMETIC_OVERFLOW", "the date is out of range")
    return days


def checked_timestamp(micros: int) -> int:
    if not (-_ORDINARY < micros < _ORDINARY or micros in TIMESTAMP_RANGE):
        raise ExpressionError("DATETIME_OVERFLOW", "the timestamp is out of range")
    return micros


def wrapped(number: int, bits: int) -> int:
    """Java's silent overflow, which Spark keeps in a few places even in ANSI mode."""
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


def saturated(micros: int) -> int:
    return max(TIMESTAMP_RANGE.start, min(micros, TIMESTAMP_RANGE.stop - 1))


def plus_days(days: int, count: int) -> int:
    return wrapped(days + count, 32)


def plus_micros(instant: int, micros: int, zone: Zone) -> int:
    """Whole days keep the time on the clock, however long they are; the rest is elapsed time."""
    whole_days = quotient(micros, DAY) * DAY
    if whole_days:
        instant = zone.to_instant(zone.to_local(instant) + whole_days, near=instant)
    return checked_timestamp(instant + micros - whole_days)


def plus_months(instant: int, months: int, zone: Zone) -> int:
    days, time = divmod(zone.to_local(instant), DAY)
    return checked_timestamp(zone.to_instant(calendar.plus_months(days, months) * DAY + time, near=instant))


def units_between(unit: str, start: int, end: int) -> int:
    """Whole units from one local time to another."""
    if unit in MICROS_IN:
        return quotient(end - start, MICROS_IN[unit])
    (first, first_time), (last, last_time) = divmod(start, DAY), divmod(end, DAY)
    if last > first and last_time < first_time:
        last -= 1
    elif last < first and last_time > first_time:
        last += 1
    return quotient(_month_and_day(last) - _month_and_day(first), 32 * MONTHS_IN[unit])


def truncated_date(unit: str, days: int) -> int:
    if unit == "WEEK":
        return checked_date(days - calendar.weekday(days))
    year, month, _ = calendar.year_month_day(days)
    return checked_date(calendar.days_of(year, month - (month - 1) % MONTHS_IN[unit], 1))


def truncated_timestamp(unit: str, instant: int, zone: Zone) -> int:
    local = zone.to_local(instant)
    if unit == "WEEK" or unit in MONTHS_IN:
        return checked_timestamp(zone.start_of(truncated_date(unit, local // DAY)))
    return checked_timestamp(zone.to_instant(local - local % MICROS_IN[unit], near=instant))


def _month_and_day(days: int) -> int:
    """One number in which every month has 32 days."""
    year, month, day = calendar.year_month_day(days)
    return (year * 12 + month) * 32 + day
