"""The arithmetic operators, where an operand is a date, a timestamp or an interval."""

import math
from decimal import Decimal
from fractions import Fraction

from worker.records.types import (
    BIGINT,
    DATE,
    DOUBLE,
    NULL,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    IntervalType,
    describe,
    is_numeric,
)
from worker.sql.calendar import arithmetic
from worker.sql.calendar.days import DAY, plus_months, quotient
from worker.sql.calendar.intervals import DAY_TO_SECOND, YEAR_TO_MONTH, fitted
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.errors import ExpressionError
from worker.sql.functions.time_arguments import MONTHS_AND_DAYS, zone_of
from worker.sql.functions.time_moves import date_add, date_sub

_DAYS = IntervalType("day", "day")
_TIMESTAMPS = (TIMESTAMP, TIMESTAMP_NTZ)


def time_arithmetic(call: Call, operator: str, left: Code, right: Code) -> Code:
    if operator in ("+", "*") and _goes_first(operator, right.type, left.type):
        left, right = right, left
    result = None
    if operator in ("+", "-"):
        result = _sum(call, 1 if operator == "+" else -1, left, right)
    elif isinstance(left.type, IntervalType):
        result = _scaled(call, operator, left, left.type, right)
    if result is None:
        raise call.mismatch(f"cannot combine {describe(left.type)} and {describe(right.type)}")
    return result


def _goes_first(operator: str, kind: DataType, other: DataType) -> bool:
    """An interval or a number of days is added to a time, and an interval is multiplied by a number."""
    if operator == "*":
        return isinstance(kind, IntervalType)
    return kind in (DATE, *_TIMESTAMPS) or (kind is STRING and isinstance(other, IntervalType))


def _sum(call: Call, sign: int, left: Code, right: Code) -> Code | None:
    kinds = (left.type, right.type)
    if isinstance(left.type, IntervalType):
        if not isinstance(right.type, IntervalType) and right.type is not NULL:
            return None
        kind = call.common_type(*kinds)
        assert isinstance(kind, IntervalType)
        return call.apply(kind, lambda first, second: fitted(first + sign * second, kind), left, right)
    if right.type == MONTHS_AND_DAYS:
        return _moved_by_parts(call, sign, left, right)
    if isinstance(right.type, IntervalType):
        return _moved(call, sign, left, right, right.type)
    if sign > 0:
        if right.type is NULL and (right.is_constant or left.type is not DATE):
            return _moved(call, sign, left, right, DAY_TO_SECOND)
        return date_add(call, left, right) if left.type is DATE and right.type is not STRING else None
    if left.type is DATE and is_numeric(right.type):
        return date_sub(call, left, right)
    if not set(kinds) <= {DATE, *_TIMESTAMPS, STRING, NULL}:
        return None
    return _difference(call, left, right)


def _moved_by_parts(call: Call, sign: int, time: Code, interval: Code) -> Code | None:
    if time.type not in (DATE, *_TIMESTAMPS, NULL):
        return None
    zone, is_date = zone_of(call, time.type), time.type is DATE

    def moved(start: int, parts: tuple[int, int, int]) -> int:
        months, days, micros = (sign * part for part in parts)
        if is_date and micros:
            raise ExpressionError("INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION", "a DATE moves by whole days")
        if is_date:
            return arithmetic.checked_date(plus_months(start, months) + days)
        if months or days:
            day, time_of_day = divmod(zone.to_local(start), DAY)
            start = zone.to_instant((plus_months(day, months) + days) * DAY + time_of_day)
        return arithmetic.checked_timestamp(start + micros)

    return call.apply(TIMESTAMP if time.type is NULL else time.type, moved, time, interval)


def _moved(call: Call, sign: int, time: Code, interval: Code, kind: IntervalType) -> Code | None:
    if time.type is NULL:
        # A missing field is far more often a timestamp than an interval.
        return call.apply(kind if time.is_constant else TIMESTAMP, "None", time, nullable=True)
    if time.type is DATE and kind == _DAYS:
        return call.apply(
            DATE, lambda days, step: arithmetic.plus_days(days, sign * step // DAY), time, interval
        )
    if time.type is DATE and kind.counts_months:
        return call.apply(
            DATE, lambda days, step: arithmetic.checked_date(plus_months(days, sign * step)), time, interval
        )
    if time.type is DATE or (time.type is STRING and not kind.counts_months):
        moved = _moved(call, sign, call.cast(time, TIMESTAMP), interval, kind)
        return call.cast(moved, STRING) if moved and time.type is STRING else moved
    if time.type not in _TIMESTAMPS:
        return None
    move = arithmetic.plus_months if kind.counts_months else arithmetic.plus_micros
    zone = zone_of(call, time.type)
    return call.apply(time.type, lambda instant, step: move(instant, sign * step, zone), time, interval)


def _difference(call: Call, left: Code, right: Code) -> Code:
    """Spark subtracts what the clocks show, so a day is 24 hours long even when summer time begins."""
    common = call.common_type(left.type, right.type)
    if common is DATE:
        return call.apply(
            _DAYS, lambda end, start: fitted((end - start) * DAY, _DAYS), *call.unify(left, right)
        )
    local = [call.cast(code, TIMESTAMP_NTZ) for code in call.unify(left, right)]
    return call.apply(DAY_TO_SECOND, lambda end, start: fitted(end - start, DAY_TO_SECOND), *local)


def _scaled(call: Call, operator: str, interval: Code, kind: IntervalType, factor: Code) -> Code | None:
    if operator == "div":
        return call.apply(BIGINT, _whole_times, *call.unify(interval, factor))
    if factor.type in (STRING, NULL):
        factor = call.cast(factor, DOUBLE)
    if operator not in ("*", "/") or not is_numeric(factor.type):
        return None
    result = YEAR_TO_MONTH if kind.counts_months else DAY_TO_SECOND

    def scale(length: int, number: int | float | Decimal) -> int:
        if operator == "/" and not number:
            raise ExpressionError("INTERVAL_DIVIDED_BY_ZERO", "an interval is divided by zero")
        by = number if isinstance(number, float) else Fraction(number)
        scaled = length * by if operator == "*" else length / by
        if not math.isfinite(scaled):
            raise ExpressionError("INTERVAL_ARITHMETIC_OVERFLOW", "the interval is not finite")
        rounded = math.floor(abs(Fraction(scaled)) + Fraction(1, 2))
        return fitted(-rounded if scaled < 0 else rounded, result)

    return call.apply(result, scale, interval, factor)


def _whole_times(length: int, divisor: int) -> int:
    if not divisor:
        raise ExpressionError("DIVIDE_BY_ZERO", "an interval is divided by zero")
    return arithmetic.checked_timestamp(quotient(length if divisor > 0 else -length, abs(divisor)))
