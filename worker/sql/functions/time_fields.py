"""The parts of a date, a timestamp or an interval."""

from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from worker.records.types import DATE, DOUBLE, INT, STRING, TIMESTAMP_NTZ, TINYINT, DecimalType, IntervalType
from worker.sql.calendar import days as calendar
from worker.sql.calendar.days import DAY_NAMES, MINUTE, MONTH_NAMES, quotient
from worker.sql.calendar.intervals import UNIT_SIZES, units_of
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Date, Int, Prepared, String
from worker.sql.errors import ExpressionError
from worker.sql.functions.time_arguments import any_timestamp, family


@family.function()
def year(date: Date) -> Int:
    """The year.

    year('2024-02-29') => 2024
    """
    return calendar.year_month_day(date)[0]


@family.function()
def quarter(date: Date) -> Int:
    """The quarter of the year, from 1 to 4.

    quarter('2024-05-01') => 2
    """
    return (month(date) + 2) // 3


@family.function()
def month(date: Date) -> Int:
    """The month, from 1 to 12.

    month('2024-02-29') => 2
    """
    return calendar.year_month_day(date)[1]


@family.function()
def monthname(date: Date) -> String:
    """The month's English name in three letters.

    monthname('2024-02-29') => "Feb"
    """
    return MONTH_NAMES[month(date) - 1][:3]


@family.function()
def weekofyear(date: Date) -> Int:
    """The ISO week. Weeks start on Monday, and week 1 holds the year's first Thursday.

    weekofyear('2021-01-03') => 53
    """
    return calendar.iso_week(date)[1]


@family.function("dayofmonth")
def day(date: Date) -> Int:
    """The day of the month.

    day('2024-02-29') => 29
    """
    return calendar.year_month_day(date)[2]


@family.function()
def dayofyear(date: Date) -> Int:
    """The day of the year, from 1 to 366.

    dayofyear('2024-02-29') => 60
    """
    return calendar.day_of_year(date)


@family.function()
def dayofweek(date: Date) -> Int:
    """The day of the week, from 1 for Sunday to 7 for Saturday.

    dayofweek('2024-02-29') => 5
    """
    return calendar.weekday(date + 1) + 1


@family.function()
def weekday(date: Date) -> Int:
    """The day of the week, from 0 for Monday to 6 for Sunday.

    weekday('2024-02-29') => 3
    """
    return calendar.weekday(date)


@family.function()
def dayname(date: Date) -> String:
    """The weekday's English name in three letters.

    dayname('2024-02-29') => "Thu"
    """
    return DAY_NAMES[weekday(date)][:3]


@family.rule()
def hour(call: Call, timestamp: Code) -> Code:
    """The hour, from 0 to 23.

    hour('2024-02-29 21:08:24') => 21
    """
    return call.apply(INT, "{0} // 3_600_000_000 % 24", _local(call, timestamp))


@family.rule()
def minute(call: Call, timestamp: Code) -> Code:
    """The minute of the hour.

    minute('2024-02-29 21:08:24') => 8
    """
    return call.apply(INT, "{0} // 60_000_000 % 60", _local(call, timestamp))


@family.rule()
def second(call: Call, timestamp: Code) -> Code:
    """The whole second of the minute.

    second('2024-02-29 21:08:24.915') => 24
    """
    return call.apply(INT, "{0} // 1_000_000 % 60", _local(call, timestamp))


_SECONDS = DecimalType(8, 6)
_DATE_FIELDS: dict[str, Callable[[int], int]] = {
    "year": year,
    "yearofweek": lambda date: calendar.iso_week(date)[0],
    "quarter": quarter,
    "month": month,
    "week": weekofyear,
    "day": day,
    "dayofweek": dayofweek,
    "dayofweek_iso": lambda date: weekday(date) + 1,
    "doy": dayofyear,
}
_FIELD_NAMES = {
    spelling: spellings.split()[0]
    for spellings in (
        "year y years yr yrs",
        "yearofweek",
        "quarter qtr",
        "month mon mons months",
        "week w weeks",
        "day d days",
        "dayofweek dow",
        "dayofweek_iso dow_iso",
        "doy",
        "hour h hours hr hrs",
        "minute m min mins minutes",
        "second s sec seconds secs",
    )
    for spelling in spellings.split()
}


def _field_named(name: str) -> str:
    if name.lower() not in _FIELD_NAMES:
        fields = ", ".join(dict.fromkeys(_FIELD_NAMES.values())).upper()
        raise ExpressionError("INVALID_EXTRACT_FIELD", f"the field is one of {fields}")
    return _FIELD_NAMES[name.lower()]


@family.rule("datepart", "extract")
def date_part(
    call: Call, field: Annotated[Code, STRING, CONSTANT, Prepared(_field_named)], source: Code
) -> Code:
    """One field of a date, timestamp or interval: YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DAYOFWEEK,
    DAYOFWEEK_ISO, DOY, HOUR, MINUTE or SECOND, which keeps its fraction.

    date_part('doy', DATE '2024-02-29') => 60
    extract(SECOND FROM TIMESTAMP '2024-02-29 21:08:24.915') => 24.915000
    """
    if field.value is None:
        return call.constant(DOUBLE, None)
    if isinstance(source.type, IntervalType):
        return _interval_part(call, field.value, source, source.type)
    if field.value in _DATE_FIELDS:
        return call.apply(INT, _DATE_FIELDS[field.value], call.implicit(source, DATE))
    if field.value == "second":
        return call.apply(_SECONDS, lambda local: Decimal(local % MINUTE).scaleb(-6), _local(call, source))
    return hour(call, source) if field.value == "hour" else minute(call, source)


def _interval_part(call: Call, unit: str, source: Code, kind: IntervalType) -> Code:
    if unit not in units_of(kind):
        raise ExpressionError("INVALID_EXTRACT_FIELD", f"an {str(kind).upper()} has no {unit.upper()}")
    size = UNIT_SIZES[unit]
    if unit in ("year", "day"):
        return call.apply(INT, lambda value: quotient(value, size), source)
    larger = size * {"month": 12, "hour": 24}.get(unit, 60)
    rest = call.apply(kind, lambda value: value - quotient(value, larger) * larger, source)
    if unit == "second":
        return call.apply(_SECONDS, lambda micros: Decimal(micros).scaleb(-6), rest)
    return call.apply(TINYINT, lambda value: quotient(value, size), rest)


def _local(call: Call, timestamp: Code) -> Code:
    return call.cast(any_timestamp(call, timestamp), TIMESTAMP_NTZ)
