"""Casts to and from dates, timestamps and intervals, and how they are written to JSON."""

import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from worker.records.types import (
    BIGINT,
    DATE,
    DOUBLE,
    FLOATING,
    INTEGER_BITS,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    DecimalType,
    IntervalType,
    is_numeric,
)
from worker.sql.calendar import text
from worker.sql.calendar.arithmetic import checked_timestamp, saturated, wrapped
from worker.sql.calendar.days import SECOND, quotient
from worker.sql.calendar.intervals import UNIT_SIZES, fitted, interval_text, parse_interval
from worker.sql.calendar.zones import UTC, zone_named
from worker.sql.decimals import EXACT, fitter
from worker.sql.errors import invalid_cast, overflowing_cast
from worker.sql.java.numbers import double_text, to_float

Converter = Callable[[Any], Any]


def temporal_converter(source: DataType, target: DataType, timezone: str) -> Converter | None:
    """The cast of a non-null value, or None where Spark has no such cast."""
    if isinstance(source, IntervalType):
        return _from_interval(source, target)
    if isinstance(target, IntervalType):
        return _to_interval(source, target)
    if source is TIMESTAMP and is_numeric(target):
        return _to_seconds(target)
    if is_numeric(source) and target is TIMESTAMP:
        return _from_seconds
    zone = zone_named(timezone)
    casts: dict[tuple[DataType, DataType], Converter] = {
        (STRING, DATE): _or_fail(text.parse_date, target),
        (STRING, TIMESTAMP): _or_fail(lambda written: text.parse_timestamp(written, zone), target),
        (STRING, TIMESTAMP_NTZ): _or_fail(text.parse_timestamp_ntz, target),
        (DATE, STRING): text.date_text,
        (DATE, TIMESTAMP): lambda days: checked_timestamp(zone.start_of(days)),
        (DATE, TIMESTAMP_NTZ): lambda days: checked_timestamp(UTC.start_of(days)),
        (TIMESTAMP, STRING): lambda instant: text.timestamp_text(instant, zone),
        (TIMESTAMP, DATE): zone.date_of,
        (TIMESTAMP, TIMESTAMP_NTZ): lambda instant: checked_timestamp(zone.to_local(instant)),
        (TIMESTAMP_NTZ, STRING): lambda local: text.timestamp_text(local, UTC),
        (TIMESTAMP_NTZ, DATE): UTC.date_of,
        (TIMESTAMP_NTZ, TIMESTAMP): lambda local: checked_timestamp(zone.to_instant(local)),
    }
    return casts.get((source, target))


def temporal_json(kind: DataType, value: int, timezone: str) -> str:
    if kind is DATE:
        return text.date_text(value)
    if isinstance(kind, IntervalType):
        return interval_text(value, kind)
    return text.timestamp_json(value, zone_named(timezone) if kind is TIMESTAMP else None)


def _or_fail(parse: Callable[[str], int | None], target: DataType) -> Converter:
    def parse_or_fail(written: str) -> int:
        value = parse(written)
        if value is None:
            raise invalid_cast(target)
        return value

    return parse_or_fail


def _to_seconds(target: DataType) -> Converter:
    if isinstance(target, DecimalType):
        fit = fitter(target)
        return lambda instant: fit(Decimal(double_text(float(instant) / SECOND)))
    if target in FLOATING:
        narrow = float if target is DOUBLE else to_float
        return lambda instant: narrow(float(instant) / SECOND)
    return lambda instant: _integer(instant // SECOND, TIMESTAMP, target)


def _from_seconds(seconds: int | float | Decimal) -> int:
    """Out of range, Spark stops at the limit for an integer, wraps for a decimal and fails for a double."""
    if isinstance(seconds, int):
        return saturated(seconds * SECOND)
    if isinstance(seconds, Decimal):
        return wrapped(int(EXACT.multiply(seconds, SECOND)), 64)
    if not math.isfinite(seconds):
        raise invalid_cast(TIMESTAMP)
    if abs(seconds * SECOND) > 2**63:
        raise overflowing_cast(DOUBLE, BIGINT)
    return saturated(int(seconds * SECOND))


def _from_interval(source: IntervalType, target: DataType) -> Converter | None:
    """As a number, an interval counts its smallest unit."""
    size = UNIT_SIZES[source.end]
    if target is STRING:
        return lambda value: interval_text(value, source)
    if target in INTEGER_BITS:
        return lambda value: _integer(quotient(value, size), source, target)
    if isinstance(target, DecimalType):
        fit = fitter(target)
        return lambda value: fit(EXACT.divide(value, size))
    if isinstance(target, IntervalType) and target.counts_months == source.counts_months:
        return lambda value: _cut(value, target)
    return None


def _to_interval(source: DataType, target: IntervalType) -> Converter | None:
    if source is STRING:
        return lambda written: parse_interval(written, target)
    if source not in INTEGER_BITS and not isinstance(source, DecimalType):
        return None
    size = UNIT_SIZES[target.end]
    return lambda count: fitted(int(EXACT.multiply(count, size).to_integral_value(ROUND_HALF_UP)), target)


def _cut(value: int, kind: IntervalType) -> int:
    size = 1 if kind.end == "second" else UNIT_SIZES[kind.end]
    return quotient(value, size) * size


def _integer(number: int, source: DataType, target: DataType) -> int:
    if number != wrapped(number, INTEGER_BITS[target]):
        raise overflowing_cast(source, target)
    return number
