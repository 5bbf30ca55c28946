"""The proleptic Gregorian calendar over days since 1970, for years far outside Python's 1 to 9999."""

from datetime import date
from functools import lru_cache
from typing import Final

# Timestamps count microseconds.
SECOND: Final = 1_000_000
MINUTE: Final = 60 * SECOND
HOUR: Final = 60 * MINUTE
DAY: Final = 24 * HOUR

DATE_RANGE: Final = range(-(2**31), 2**31)
TIMESTAMP_RANGE: Final = range(-(2**63), 2**63)

# The calendar repeats every 400 years, weekdays included, so any date has a twin that Python can hold.
CYCLE_YEARS = 400
CYCLE_DAYS = 146_097
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# A stream's records fall on few days, so what is worked out from a day is worth keeping.
remembered = lru_cache(maxsize=4096)


@remembered
def days_of(year: int, month: int, day: int) -> int:
    """Days since 1970. Raises ValueError if the calendar has no such day."""
    cycles, twin_year = divmod(year - 1, CYCLE_YEARS)
    return date(twin_year + 1, month, day).toordinal() + cycles * CYCLE_DAYS - _EPOCH_ORDINAL


@remembered
def year_month_day(days: int) -> tuple[int, int, int]:
    cycles, offset = divmod(days + _EPOCH_ORDINAL - 1, CYCLE_DAYS)
    twin = date.fromordinal(offset + 1)
    return twin.year + cycles * CYCLE_YEARS, twin.month, twin.day


def weekday(days: int) -> int:
    """Monday is 0."""
    return (days + 3) % 7


def day_of_year(days: int) -> int:
    return days - days_of(year_month_day(days)[0], 1, 1) + 1


def iso_week(days: int) -> tuple[int, int]:
    """The ISO year and week: those of the week's Thursday."""
    thursday = days - weekday(days) + 3
    return year_month_day(thursday)[0], (day_of_year(thursday) + 6) // 7


def month_length(year: int, month: int) -> int:
    return 31 if month == 12 else days_of(year, month + 1, 1) - days_of(year, month, 1)


def plus_months(days: int, months: int) -> int:
    """The same day of another month, or that month's last if it is shorter."""
    year, month, day = year_month_day(days)
    year, index = divmod(year * 12 + month - 1 + months, 12)
    return days_of(year, index + 1, min(day, month_length(year, index + 1)))


def quotient(dividend: int, divisor: int) -> int:
    """Java's division by a positive number, which rounds towards zero."""
    return dividend // divisor if dividend >= 0 else -(-dividend // divisor)
