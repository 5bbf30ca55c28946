"""Casts to and from dates, timestamps and intervals, and how they are written to JSON."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from worker.records.types import (
    BIGINT,
    DATE,
    INTEGER_BITS,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    DecimalType,
    is_numeric,
)
from worker.sql.calendar import text
from worker.sql.calendar.days import DAY, SECOND
from worker.sql.calendar.zones import UTC, zone_named
from worker.sql.decimals import EXACT, fitter
from worker.sql.errors import invalid_cast, overflowing_cast
from worker.sql.java.numbers import double_text, to_float


def temporal_converter(source: DataType, target: DataType, timezone: str) -> Callable[[Any], Any] | None:
    """The cast of a non-null value, or None where Spark has no such cast."""
    zone = zone_named(timezone)
    if source is TIMESTAMP and is_numeric(target):
        return _to_seconds(target)
    if is_numeric(source) and target is TIMESTAMP:
        return lambda seconds: _from_seconds(seconds, source)
    casts: dict[tuple[DataType, DataType], Callable[[Any], Any]] = {
        (STRING, DATE): _checked(text.parse_date, target),
        (STRING, TIMESTAMP): _checked(lambda written: text.parse_timestamp(written, zone), target),
        (STRING, TIMESTAMP_NTZ): _checked(text.parse_timestamp_ntz, target),
        (DATE, STRING): text.date_text,
        (DATE, TIMESTAMP): zone.start_of,
        (DATE, TIMESTAMP_NTZ): UTC.start_of,
        (TIMESTAMP, STRING): lambda instant: text.timestamp_text(instant, zone),
        (TIMESTAMP, DATE): zone.date_of,
        (TIMESTAMP, TIMESTAMP_NTZ): zone.to_local,
        (TIMESTAMP_NTZ, STRING): lambda local: text.timestamp_text(local, UTC),
        (TIMESTAMP_NTZ, DATE): lambda local: local // DAY,
        (TIMESTAMP_NTZ, TIMESTAMP): zone.to_instant,
    }
    return casts.get((source, target))


def temporal_json(kind: DataType, value: int, timezone: str) -> str:
    if kind is DATE:
        return text.date_text(value)
    return text.timestamp_json(value, zone_named(timezone) if kind is TIMESTAMP else None)


def _checked(parse: Callable[[str], int | None], target: DataType) -> Callable[[str], int]:
    def parse_or_fail(written: str) -> int:
        value = parse(written)
        if value is None:
            raise invalid_cast(target)
        return value

    return parse_or_fail


def _to_seconds(target: DataType) -> Callable[[int], Any]:
    if isinstance(target, DecimalType):
        fit = fitter(target)
        return lambda instant: fit(Decimal(double_text(float(instant) / SECOND)))
    if target not in INTEGER_BITS:
        narrow = float if str(target) == "double" else to_float
        return lambda instant: narrow(float(instant) / SECOND)
    bound = 1 << (INTEGER_BITS[target] - 1)

    def whole_seconds(instant: int) -> int:
        if -bound <= instant // SECOND < bound:
            return instant // SECOND
        raise overflowing_cast(TIMESTAMP, target)

    return whole_seconds


def _from_seconds(seconds: Any, source: DataType) -> int:
    if not math.isfinite(seconds):
        raise invalid_cast(TIMESTAMP)
    instant = int(EXACT.multiply(seconds, SECOND) if isinstance(seconds, Decimal) else seconds * SECOND)
    if instant.bit_length() >= INTEGER_BITS[BIGINT]:
        raise overflowing_cast(source, TIMESTAMP)
    return instant
