"""Sums, averages and spreads. Where the numbers of a group differ in type, the widest type is the group's."""

import math
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, ClassVar

from worker.records.conversion import from_record, held_type, record_double
from worker.records.types import (
    BIGINT,
    DOUBLE,
    FLOATING,
    INTEGER_BITS,
    MAX_PRECISION,
    NULL,
    STRING,
    TIMESTAMP,
    DataType,
    DecimalType,
    IntervalType,
    is_numeric,
)
from worker.records.values import Typed, Value
from worker.sql.aggregates.accumulator import Accumulator, State
from worker.sql.aggregates.packing import pack, unpack
from worker.sql.calendar.days import SECOND
from worker.sql.casts import converter
from worker.sql.coercion import common_type_without_text
from worker.sql.decimals import EXACT, fitter
from worker.sql.errors import overflow

_SUM_DIGITS = 10  # What Spark adds to the precision of a decimal for its sum,
_AVERAGE_DIGITS = 4  # and to both precision and scale for its average.


def typed_number(value: Value) -> tuple[DataType, Any]:
    """The type of a value and what an expression computes with. Text is read as a DOUBLE."""
    kind = held_type(value)
    number = from_record(kind)(value)
    if kind is STRING:
        return DOUBLE, converter(STRING, DOUBLE, "UTC")(number)
    return kind, float(number) if kind in FLOATING else number


def _addend(value: Value) -> tuple[DataType, Any]:
    """As `typed_number`, but a timestamp is its seconds since 1970."""
    kind, number = typed_number(value)
    return (DOUBLE, number / SECOND) if kind is TIMESTAMP else (kind, number)


def _wider(kind: DecimalType, precision: int, scale: int = 0) -> DecimalType:
    return DecimalType(min(kind.precision + precision, MAX_PRECISION), min(kind.scale + scale, MAX_PRECISION))


class _Totalling(Accumulator):
    """A total is an int, a float, or a packed decimal or interval that has the type of the values."""

    parameters = ("number",)

    def plus(self, total: Any, value: Value) -> Any:
        kind, number = _addend(value)
        self.result_type(kind)
        if total is not None:
            earlier_kind, earlier = _typed_total(total)
            if (common := common_type_without_text([earlier_kind, kind])) is None:
                raise self.wrong_type(kind, "values of one type in a group")
            kind = common
            if kind in FLOATING:
                number = float(earlier) + float(number)
            else:
                number = EXACT.add(earlier, number) if isinstance(kind, DecimalType) else earlier + number
        if kind in FLOATING:
            return number + 0.0
        if isinstance(kind, DecimalType):
            if abs(number) >= 10 ** (_wider(kind, _SUM_DIGITS).precision - kind.scale):
                overflow()
            return pack(Typed(kind, Decimal(number)))
        bound = 2**31 if isinstance(kind, IntervalType) and kind.counts_months else 2**63
        if not -bound <= number < bound:
            overflow()
        return number if kind in INTEGER_BITS else pack(Typed(kind, number))

    def check(self, kind: DataType) -> None:
        if not (is_numeric(kind) or kind in (STRING, TIMESTAMP, NULL) or isinstance(kind, IntervalType)):
            raise self.wrong_type(kind, "numbers or intervals")


def _typed_total(total: Any) -> tuple[DataType, Any]:
    if isinstance(total, int | float):
        return BIGINT if isinstance(total, int) else DOUBLE, total
    typed = unpack(total)
    return typed.type, typed.value


class Sum(_Totalling):
    """The sum: a BIGINT of integers, a DECIMAL with ten more digits of decimals, and otherwise a DOUBLE.
    A record that would make it overflow fails.

    sum(x) of [1, 2, null] => 3
    sum(x) of [1, 2.5] => 3.5
    """

    names = ("sum",)

    def add(self, state: State, value: Value) -> State:
        if type(value) is float:
            if type(state) is float:
                return state + value
        elif type(value) is int and -(2**63) <= value < 2**63:
            if state is None:
                return value
            if type(state) in (int, float) and -(2**63) <= (total := state + value) < 2**63:
                return total
        return state if value is None else self.plus(state, value)

    def result(self, state: State) -> Value:
        if state is None or type(state) is int:
            return state
        kind, total = _typed_total(state)
        if isinstance(kind := self.result_type(kind), DecimalType):
            total = fitter(kind)(total)
        return record_double(total) if kind is DOUBLE else Typed(kind, total)

    def result_type(self, *types: DataType) -> DataType:
        self.check(kind := types[0])
        if isinstance(kind, DecimalType):
            return _wider(kind, _SUM_DIGITS)
        return kind if isinstance(kind, IntervalType) else BIGINT if kind in INTEGER_BITS else DOUBLE


class Average(_Totalling):
    """The mean: a DECIMAL with four more places of decimals, and otherwise a DOUBLE.

    avg(x) of [1, 2, null] => 1.5
    """

    names = ("avg", "mean")

    def add(self, state: State, value: Value) -> State:
        if value is None:
            return state
        count, total = state or (0, None)
        if type(value) is float or (type(value) is int and -(2**63) <= value < 2**63):
            if type(total) is float:
                return count + 1, total + value
            if total is None:
                return 1, 0.0 + value
        total = self.plus(total, value)
        return count + 1, float(total) if type(total) is int else total

    def result(self, state: State) -> Value:
        if state is None:
            return None
        count, (kind, total) = state[0], _typed_total(state[1])
        if kind is DOUBLE:
            return record_double(total / count)
        quotient, result = EXACT.divide(total, count), self.result_type(kind)
        if not isinstance(result, DecimalType):
            return Typed(result, int(quotient.to_integral_value(ROUND_HALF_UP)))
        return Typed(result, fitter(result)(quotient))

    def result_type(self, *types: DataType) -> DataType:
        self.check(kind := types[0])
        if isinstance(kind, DecimalType):
            return _wider(kind, _AVERAGE_DIGITS, _AVERAGE_DIGITS)
        if isinstance(kind, IntervalType):
            return IntervalType("year", "month") if kind.counts_months else IntervalType("day", "second")
        return DOUBLE


class Variance(Accumulator):
    """The variance of a sample, or null for fewer than two numbers.

    variance(x) of [1, 2, 3] => 1.0
    """

    names: ClassVar[tuple[str, ...]] = ("variance", "var_samp")
    parameters = ("number",)
    of_sample = True
    is_root = False

    def add(self, state: State, value: Value) -> State:
        """Welford's method, in the order of operations that Spark has."""
        if value is None:
            return state
        if type(value) is not float and not (type(value) is int and -(2**63) <= value < 2**63):
            kind, number = typed_number(value)
            self.result_type(kind)
            value = float(number)
        count, mean, squares = state or (0, 0.0, 0.0)
        distance = value - mean
        step = distance / (count + 1)
        return count + 1, mean + step, squares + distance * (distance - step)

    def result(self, state: State) -> Value:
        if state is None or state[0] == self.of_sample:
            return None
        variance = state[2] / (state[0] - self.of_sample)
        if self.is_root:
            return record_double(math.sqrt(variance) if variance >= 0 else math.nan)
        return record_double(variance)

    def result_type(self, *types: DataType) -> DataType:
        if not (is_numeric(types[0]) or types[0] in (STRING, NULL)):
            raise self.wrong_type(types[0], "numbers")
        return DOUBLE

    def may_be_null(self, lacks_values: bool) -> bool:
        return lacks_values or self.of_sample


class StandardDeviation(Variance):
    """The standard deviation of a sample, or null for fewer than two numbers.

    stddev(x) of [1, 3, 5] => 2.0
    """

    names = ("stddev", "stddev_samp", "std")
    is_root = True


class PopulationVariance(Variance):
    """The variance of a whole population.

    var_pop(x) of [1, 5] => 4.0
    """

    names = ("var_pop",)
    of_sample = False


class PopulationDeviation(Variance):
    """The standard deviation of a whole population.

    stddev_pop(x) of [1, 5] => 2.0
    """

    names = ("stddev_pop",)
    of_sample = False
    is_root = True
