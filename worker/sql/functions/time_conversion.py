"""Dates and timestamps from the clock, from their parts, and to and from text and numbers."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from worker.records.types import (
    BIGINT,
    DATE,
    FLOATING,
    INT,
    INTEGER_BITS,
    NULL,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    DecimalType,
    is_numeric,
)
from worker.sql.calendar import text
from worker.sql.calendar.arithmetic import checked_date, checked_timestamp, saturated, wrapped
from worker.sql.calendar.days import DAY, HOUR, MINUTE, SECOND, days_of, quotient
from worker.sql.calendar.formatting import formatter
from worker.sql.calendar.parsing import parser
from worker.sql.calendar.zones import Zone, zone_named
from worker.sql.call import Call
from worker.sql.casts import converter, null_on_error
from worker.sql.code import Code
from worker.sql.decimals import EXACT
from worker.sql.declare import Date, Int, Long, Prepared, String, Timestamp
from worker.sql.errors import ExpressionError
from worker.sql.functions.time_arguments import SessionZone, family, zone_of

DEFAULT_PATTERN = "yyyy-MM-dd HH:mm:ss"

Formatter = Annotated[Callable[[int, Zone], str], STRING, Prepared(formatter)]
Parser = Annotated[Code, STRING, Prepared(parser)]
LocalParser = Annotated[Code, STRING, Prepared(lambda pattern: parser(pattern, obeys_zones=False))]


@family.function("now", deterministic=False)
def current_timestamp() -> Timestamp:
    """The time at which the record is processed.

    current_timestamp() > TIMESTAMP '2024-01-01' => true
    """
    return text.now()


@family.function("curdate", deterministic=False)
def current_date(*, zone: SessionZone) -> Date:
    """The day on which the record is processed.

    current_date() > DATE '2024-01-01' => true
    """
    return zone.date_of(text.now())


@family.function()
def make_date(year: Int, month: Int, day: Int) -> Date:
    """The date with these parts.

    make_date(2024, 2, 29) => "2024-02-29"
    """
    return checked_date(_existing_day(year, month, day))


@family.rule(
    "try_make_timestamp",
    "make_timestamp_ltz",
    "try_make_timestamp_ltz",
    "make_timestamp_ntz",
    "try_make_timestamp_ntz",
)
def make_timestamp(
    call: Call,
    year: Code,
    month: Code | None = None,
    day: Code | None = None,
    hour: Code | None = None,
    minute: Code | None = None,
    second: Code | None = None,
    timezone: Annotated[Code, STRING, Prepared(zone_named)] | None = None,
) -> Code:
    """The timestamp with these six parts, in a time zone if one is named, or the start of one DATE.
    The `try_` forms give null for parts that do not exist, and the `_ntz` forms a time without a zone.

    make_timestamp(2024, 2, 29, 21, 8, 24.915, 'Europe/Paris') => "2024-02-29T20:08:24.915Z"
    """
    if month is None and not call.name.endswith("tz"):
        return call.cast(_exactly(call, year, DATE), TIMESTAMP)
    if month is None or day is None or hour is None or minute is None or second is None:
        raise call.mismatch("needs one DATE or six numbers; TIME is not supported")
    parts = [call.implicit(part, INT) for part in (year, month, day, hour, minute)]
    seconds = call.implicit(second, DecimalType(16, 6))
    kind = TIMESTAMP_NTZ if call.name.endswith("_ntz") else TIMESTAMP
    if timezone and kind is TIMESTAMP_NTZ:
        raise ExpressionError("WRONG_NUM_ARGS", f"'{call.name}' takes no time zone")
    zone = timezone or call.constant(STRING, zone_of(call, kind))
    build = null_on_error(_from_parts) if _is_try(call) else _from_parts
    return call.apply(kind, build, *parts, seconds, zone, nullable=_is_try(call))


@family.function()
def date_format(timestamp: Timestamp, pattern: Formatter, *, zone: SessionZone) -> String:
    """The timestamp as text, by one of Spark's datetime patterns.

    date_format('2024-02-29 21:08:24', 'EEE, d MMM yyyy h:mm a') => "Thu, 29 Feb 2024 9:08 PM"
    """
    return pattern(timestamp, zone)


@family.function()
def from_unixtime(seconds: Long, pattern: Formatter | None = None, *, zone: SessionZone) -> String:
    """Seconds since 1970 as text, by default as `yyyy-MM-dd HH:mm:ss`.

    from_unixtime(1586380104) => "2020-04-08 21:08:24"
    """
    return (pattern or formatter(DEFAULT_PATTERN))(wrapped(seconds * SECOND, 64), zone)


@family.rule("try_to_timestamp", "to_timestamp_ltz")
def to_timestamp(call: Call, text: Code, pattern: Parser | None = None) -> Code:
    """Reads a timestamp by a pattern, or without one as a cast does. The `try_` form gives null for bad text.

    to_timestamp('29/02/2024 21:08', 'dd/MM/yyyy HH:mm') => "2024-02-29T21:08:00.000Z"
    try_to_timestamp('soon') => null
    """
    if pattern is not None:
        return _parsed(call, text, pattern)
    if not is_numeric(text.type):
        text = call.implicit(text, STRING, DATE, TIMESTAMP, TIMESTAMP_NTZ)
    if text.type in FLOATING and _is_try(call):
        return timestamp_seconds(call, text)
    return _cast(call, text, TIMESTAMP)


@family.rule()
def to_timestamp_ntz(call: Call, text: Code, pattern: LocalParser | None = None) -> Code:
    """As `to_timestamp`, but a time without a zone.

    to_timestamp_ntz('29/02/2024 21:08', 'dd/MM/yyyy HH:mm') => "2024-02-29T21:08:00.000"
    """
    text = call.implicit(text, STRING, DATE, TIMESTAMP, TIMESTAMP_NTZ)
    if pattern is None or text.type is not STRING:
        return call.cast(text, TIMESTAMP_NTZ)
    return _parsed(call, text, pattern, TIMESTAMP_NTZ)


@family.rule("try_to_date")
def to_date(call: Call, text: Code, pattern: Parser | None = None) -> Code:
    """Reads a date by a pattern, or without one as a cast does. The `try_` form gives null for bad text.

    to_date('29.02.2024', 'dd.MM.yyyy') => "2024-02-29"
    try_to_date('2023-02-29') => null
    """
    text = call.implicit(text, STRING, DATE, TIMESTAMP, TIMESTAMP_NTZ)
    return _cast(call, text if pattern is None else _parsed(call, text, pattern), DATE)


@family.rule("unix_timestamp")
def to_unix_timestamp(call: Call, time: Code, pattern: Parser | None = None) -> Code:
    """Seconds since 1970 of a date, a timestamp or text, whose pattern is by default `yyyy-MM-dd HH:mm:ss`.
    `unix_timestamp()` gives those of the present.

    to_unix_timestamp('2020-04-08', 'yyyy-MM-dd') => 1586304000
    unix_timestamp('2020-04-08 21:08:24') => 1586380104
    """
    if time.type is not TIMESTAMP_NTZ:
        time = _parsed(call, time, pattern or call.constant(STRING, parser(DEFAULT_PATTERN)))
    return call.apply(BIGINT, lambda instant: quotient(instant, SECOND), time)


@family.rule()
def timestamp_seconds(call: Call, seconds: Code) -> Code:
    """The timestamp this many seconds after the start of 1970. They may have a fraction.

    timestamp_seconds(1586380104.5) => "2020-04-08T21:08:24.500Z"
    """
    if seconds.type in FLOATING:
        return call.apply(TIMESTAMP, _from_double_seconds, seconds, nullable=True)
    if isinstance(seconds.type, DecimalType):
        return call.apply(TIMESTAMP, _from_decimal_seconds, seconds)
    return _from_count(call, seconds, SECOND)


@family.rule()
def timestamp_millis(call: Call, milliseconds: Code) -> Code:
    """The timestamp this many milliseconds after the start of 1970.

    timestamp_millis(1586380104915) => "2020-04-08T21:08:24.915Z"
    """
    return _from_count(call, milliseconds, 1000)


@family.rule()
def timestamp_micros(call: Call, microseconds: Code) -> Code:
    """The timestamp this many microseconds after the start of 1970.

    timestamp_micros(1586380104915000) => "2020-04-08T21:08:24.915Z"
    """
    return _from_count(call, microseconds, 1)


@family.rule()
def unix_seconds(call: Call, timestamp: Code) -> Code:
    """Whole seconds since 1970.

    unix_seconds(TIMESTAMP '2020-04-08 21:08:24.915') => 1586380104
    """
    return call.apply(BIGINT, "{0} // 1_000_000", _exactly(call, timestamp, TIMESTAMP, TIMESTAMP_NTZ))


@family.rule()
def unix_millis(call: Call, timestamp: Code) -> Code:
    """Whole milliseconds since 1970.

    unix_millis(TIMESTAMP '2020-04-08 21:08:24.915') => 1586380104915
    """
    return call.apply(BIGINT, "{0} // 1000", _exactly(call, timestamp, TIMESTAMP, TIMESTAMP_NTZ))


@family.rule()
def unix_micros(call: Call, timestamp: Code) -> Code:
    """Microseconds since 1970.

    unix_micros(TIMESTAMP '2020-04-08 21:08:24.915') => 1586380104915000
    """
    return call.apply(BIGINT, "{0}", _exactly(call, timestamp, TIMESTAMP, TIMESTAMP_NTZ))


@family.rule()
def unix_date(call: Call, date: Code) -> Code:
    """Days since 1970.

    unix_date(DATE '1970-02-01') => 31
    """
    return call.apply(INT, "{0}", _exactly(call, date, DATE))


@family.function()
def date_from_unix_date(days: Int) -> Date:
    """The date this many days after the start of 1970.

    date_from_unix_date(31) => "1970-02-01"
    """
    return days


def _is_try(call: Call) -> bool:
    return call.name.startswith("try_")


def _exactly(call: Call, code: Code, *accepted: DataType) -> Code:
    """Spark casts nothing by itself here, not even text."""
    if code.type not in (*accepted, NULL):
        raise call.wrong_type(code, f"a {str(accepted[0]).upper()}, such as {accepted[0]}(x)")
    return code


def _cast(call: Call, code: Code, target: DataType) -> Code:
    if not _is_try(call):
        return call.cast(code, target)
    convert = null_on_error(converter(code.type, target, call.dialect.timezone))
    return call.special_time(code, target) or call.apply(target, convert, code, nullable=True)


def _parsed(call: Call, text: Code, pattern: Code, kind: DataType = TIMESTAMP) -> Code:
    if text.type in (DATE, TIMESTAMP):
        return call.cast(text, TIMESTAMP)
    if text.type is TIMESTAMP_NTZ:
        return call.apply(TIMESTAMP, "{0}", text)
    if text.type not in (STRING, NULL):
        raise call.wrong_type(text, "a STRING, DATE or TIMESTAMP")
    zone, is_try = zone_of(call, kind), _is_try(call)

    def parse(written: str, read: Callable[[str, Zone], int | None]) -> int | None:
        instant = read(written, zone)
        if instant is None and not is_try:
            message = "the text does not fit the pattern; try_to_timestamp and try_to_date give null"
            raise ExpressionError("CANNOT_PARSE_TIMESTAMP", message)
        return instant

    return call.apply(kind, parse, text, pattern, nullable=is_try)


def _from_count(call: Call, count: Code, size: int) -> Code:
    if count.type in (TIMESTAMP, TIMESTAMP_NTZ):
        raise call.mismatch("needs a number, and this is a time already; write timestamp(x) in its place")
    if count.type not in INTEGER_BITS and count.type is not NULL:
        raise call.wrong_type(count, "a number, such as bigint(x)")
    return call.apply(TIMESTAMP, lambda units: checked_timestamp(units * size), count)


def _from_double_seconds(seconds: float) -> int | None:
    return saturated(int(max(-1e30, min(seconds, 1e30)) * SECOND)) if math.isfinite(seconds) else None


def _from_decimal_seconds(seconds: Decimal) -> int:
    micros = EXACT.multiply(seconds, SECOND)
    if micros != int(micros):
        raise ExpressionError("ARITHMETIC_OVERFLOW", "the seconds have more than six decimal places")
    return checked_timestamp(int(micros))


def _from_parts(year: int, month: int, day: int, hour: int, minute: int, second: Decimal, zone: Zone) -> int:
    if 60 < second < 61:
        raise ExpressionError("INVALID_FRACTION_OF_SECOND", "a leap second has no fraction")
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
        raise ExpressionError("DATETIME_FIELD_OUT_OF_BOUNDS", "there is no such time of day")
    local = _existing_day(year, month, day) * DAY + hour * HOUR + minute * MINUTE + int(second * SECOND)
    return checked_timestamp(zone.to_instant(local))


def _existing_day(year: int, month: int, day: int) -> int:
    try:
        return days_of(year, month, day)
    except ValueError:
        raise ExpressionError("DATETIME_FIELD_OUT_OF_BOUNDS", "there is no such date") from None
