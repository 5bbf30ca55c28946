"""Intervals from their parts, buckets of time, and timestamps without a zone."""

from decimal import Decimal
from typing import Annotated

from worker.records.types import INT, NULL, STRING, TIMESTAMP, TIMESTAMP_NTZ, DecimalType, IntervalType
from worker.sql.calendar import text
from worker.sql.calendar.arithmetic import checked_timestamp
from worker.sql.calendar.days import DATE_RANGE, DAY, HOUR, MINUTE, SECOND, TIMESTAMP_RANGE, plus_months
from worker.sql.calendar.intervals import DAY_TO_SECOND, YEAR_TO_MONTH, fitted
from worker.sql.calendar.zones import zone_named
from worker.sql.call import Call
from worker.sql.casts import null_on_error
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Int
from worker.sql.errors import overflow
from worker.sql.functions.time_arguments import MONTHS_AND_DAYS, SessionZone, family, zone_of

_Count = Annotated[Code, INT]
_AVERAGE_MONTH = 146_097 * DAY // 4800


@family.function()
def make_dt_interval(
    days: Int = 0, hours: Int = 0, minutes: Int = 0, seconds: Annotated[Decimal | int, DecimalType(18, 6)] = 0
) -> Annotated[int, DAY_TO_SECOND]:
    """The interval with these parts.

    TIMESTAMP '2024-03-01' + make_dt_interval(1, 12) => "2024-03-02T12:00:00.000Z"
    """
    return fitted(days * DAY + hours * HOUR + minutes * MINUTE + int(seconds * SECOND), DAY_TO_SECOND)


@family.function()
def make_ym_interval(years: Int = 0, months: Int = 0) -> Annotated[int, YEAR_TO_MONTH]:
    """The interval of so many years and months.

    DATE '2024-01-31' + make_ym_interval(1, 1) => "2025-02-28"
    """
    return fitted(years * 12 + months, YEAR_TO_MONTH)


@family.rule()
def current_timezone(call: Call) -> Code:
    """The pipeline's time zone.

    current_timezone() => "UTC"
    """
    return call.constant(STRING, call.dialect.timezone)


@family.function(deterministic=False)
def localtimestamp(*, zone: SessionZone) -> Annotated[int, TIMESTAMP_NTZ]:
    """What the clock in the pipeline's time zone shows when the record is processed.

    localtimestamp() > TIMESTAMP_NTZ '2024-01-01' => true
    """
    return zone.to_local(text.now())


@family.rule()
def convert_timezone(call: Call, source: Code, target: Code, time: Code | None = None) -> Code:
    """What a clock in the target zone shows when one in the source zone shows this time. With two
    arguments, they are the target and the time, and the source is the pipeline's zone.

    convert_timezone('Europe/Brussels', 'Asia/Tokyo', '2024-03-01 12:00') => "2024-03-01T20:00:00.000"
    """
    if time is None:
        source, target, time = current_timezone(call), source, target
    zones = [call.implicit(zone, STRING) for zone in (source, target)]
    for zone in zones:
        if zone.is_constant and zone.value is not None:
            zone_named(zone.value)
    return call.apply(TIMESTAMP_NTZ, _converted, *zones, call.implicit(time, TIMESTAMP_NTZ))


def _converted(source: str, target: str, local: int) -> int:
    return checked_timestamp(zone_named(target).to_local(zone_named(source).to_instant(local)))


@family.rule("try_make_interval")
def make_interval(
    call: Call,
    years: _Count | None = None,
    months: _Count | None = None,
    weeks: _Count | None = None,
    days: _Count | None = None,
    hours: _Count | None = None,
    minutes: _Count | None = None,
    seconds: Annotated[Code, DecimalType(18, 6)] | None = None,
) -> Code:
    """An interval of both months and days, to add to a time or to take from one. By itself it is a struct
    of `months`, `days` and `microseconds`. The `try_` form gives null if it is too long.

    TIMESTAMP '2024-01-31' + make_interval(0, 1, 0, 1, 12) => "2024-03-01T12:00:00.000Z"
    """
    parts = [part or call.constant(INT, 0) for part in (years, months, weeks, days, hours, minutes, seconds)]
    is_try = call.name.startswith("try_")
    return call.apply(
        MONTHS_AND_DAYS, null_on_error(_interval) if is_try else _interval, *parts, nullable=is_try
    )


def _interval(
    years: int, months: int, weeks: int, days: int, hours: int, minutes: int, seconds: Decimal
) -> tuple[int, int, int]:
    months, days = years * 12 + months, weeks * 7 + days
    micros = hours * HOUR + minutes * MINUTE + int(seconds * SECOND)
    if not (months in DATE_RANGE and days in DATE_RANGE and micros in TIMESTAMP_RANGE):
        overflow()
    return months, days, micros


@family.rule()
def time_bucket(
    call: Call, size: Annotated[Code, CONSTANT], time: Code, origin: Annotated[Code, CONSTANT] | None = None
) -> Code:
    """The start of the bucket of this size that holds the time. Buckets count from `origin`, by default
    the start of 1970. Those of a day or more follow the calendar of the pipeline's time zone.

    time_bucket(INTERVAL 15 MINUTES, TIMESTAMP '2024-03-01 11:27') => "2024-03-01T11:15:00.000Z"
    """
    if not (isinstance(size.type, IntervalType) and (size.value is None or size.value > 0)):
        raise call.mismatch("needs a positive INTERVAL as its size")
    if time.type not in (TIMESTAMP, TIMESTAMP_NTZ, NULL):
        raise call.wrong_type(time, "a TIMESTAMP, such as timestamp(x)")
    kind = TIMESTAMP if time.type is NULL else time.type
    if origin and origin.type not in (kind, NULL):
        raise call.wrong_type(origin, "an origin of the time's type")
    zone, counts_months = zone_of(call, kind), size.type.counts_months

    def start(step: int, instant: int, first: int) -> int:
        if not counts_months and step < DAY:
            return checked_timestamp(instant - (instant - first) % step)
        local, first = zone.to_local(instant), zone.to_local(first)
        begins = _month_bucket(local, first, step) if counts_months else local - (local - first) % step
        return checked_timestamp(zone.to_instant(begins))

    return call.apply(kind, start, size, time, origin or call.constant(kind, zone.to_instant(0)))


def _month_bucket(local: int, first: int, months: int) -> int:
    day, time_of_day = divmod(first, DAY)
    count = (local - first) // (_AVERAGE_MONTH * months) + 1
    while (begins := plus_months(day, count * months) * DAY + time_of_day) > local:
        count -= 1
    return begins
