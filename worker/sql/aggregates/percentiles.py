"""`percentile_approx`, by the summary of Greenwald and Khanna, as in Spark.

A state is the values' type, a summary, a count and a list of the values that are not in the summary yet.
Successive states share that list, and each owns as many of its first values as its count says.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from worker.records.conversion import held_type, to_record
from worker.records.types import (
    DOUBLE,
    FLOATING,
    INTEGER_BITS,
    NULL,
    STRING,
    ArrayType,
    DataType,
    DecimalType,
    is_numeric,
    is_temporal,
)
from worker.records.values import Value
from worker.sql.aggregates.accumulator import Accumulator, State
from worker.sql.aggregates.packing import pack_type, unpack_type
from worker.sql.aggregates.sums import typed_number
from worker.sql.coercion import common_type_without_text
from worker.sql.decimals import fitter
from worker.sql.errors import ExpressionError

MAX_ACCURACY = 100_000
_LEAST_BATCH = 500

# A value, how many values it stands for, and by how much its rank may exceed the sum of those so far.
Sample: TypeAlias = tuple[float, int, int]


class PercentileApprox(Accumulator):
    """The least value that this fraction of the values do not exceed, or an array for an array of fractions.
    Its rank among n values is off by at most n / `accuracy`. That is 10,000 by default and at most 100,000,
    and a group keeps a few times as many numbers.

    percentile_approx(x, 0.5) of [1, 2, 3, 10] => 2
    percentile_approx(x, array(0.25, 1), 100) of [1, 2, 3, 10] => [1, 10]
    """

    names = ("percentile_approx", "approx_percentile")
    constants = ("fraction", "[accuracy]")
    gives_a_member = True

    def __init__(self, name: str, fraction: Value, accuracy: Value = 10_000) -> None:
        super().__init__(name)
        self._gives_array = isinstance(fraction, list)
        self._fractions = [*map(self._fraction, fraction if self._gives_array else [fraction])]
        kind, self._accuracy = typed_number(accuracy)
        if kind not in INTEGER_BITS or not 0 < self._accuracy <= MAX_ACCURACY:
            message = f"'{name}' needs an integer from 1 to {MAX_ACCURACY:,} as its accuracy"
            raise ExpressionError("DATATYPE_MISMATCH", message)
        self._batch = max(self._accuracy, _LEAST_BATCH)

    def _fraction(self, given: Value) -> float:
        kind, number = typed_number(given)
        if not (is_numeric(kind) and 0 <= number <= 1):
            raise ExpressionError("DATATYPE_MISMATCH", f"'{self.name}' needs fractions from 0 to 1")
        return float(number)

    def add(self, state: State, value: Value) -> State:
        if value is None:
            return state
        kind, summary, count, recent = state or ("void", (), 0, [])
        is_small = type(value) is int and -(2**63) <= value < 2**63
        if not ((kind == "double" and type(value) is float) or (is_small and kind in ("bigint", "double"))):
            kind, value = self._widened(unpack_type(kind), value)
        del recent[count:]
        recent.append(value)
        if count + 1 < self._batch:
            return kind, summary, count + 1, recent
        return kind, _compressed(_merged(summary, recent), self._accuracy), 0, []

    def _widened(self, earlier: DataType, value: Value) -> tuple[Any, float]:
        self.result_type(held_type(value))
        kind, number = typed_number(value)
        common = common_type_without_text([earlier, kind])
        if common is None or (is_temporal(kind) and earlier not in (kind, NULL)):
            raise self.wrong_type(kind, "values of one type in a group")
        return pack_type(common), number if isinstance(number, int) else float(number)

    def roll_back(self, state: State) -> None:
        if state:
            del state[3][state[2] :]

    def result(self, state: State) -> Value:
        if state is None or not self._fractions:
            return None
        kind, samples = unpack_type(state[0]), _merged(state[1], state[3][: state[2]])
        values = [_as_value(kind, _at(samples, fraction)) for fraction in self._fractions]
        return values if self._gives_array else values[0]

    def result_type(self, *types: DataType) -> DataType:
        kind = DOUBLE if types[0] in (STRING, NULL) else types[0]
        if not (is_numeric(kind) or is_temporal(kind)):
            raise self.wrong_type(kind, "numbers, dates or times")
        return ArrayType(kind) if self._gives_array else kind

    def may_be_null(self, lacks_values: bool) -> bool:
        return lacks_values or not self._fractions


def _merged(summary: Sequence[Sample], recent: list[float]) -> list[Sample]:
    """A new value's rank is as uncertain as that of the sample after it."""
    ordered = sorted(number for number in recent if number == number)
    ordered += [math.nan] * (len(recent) - len(ordered))
    merged: list[Sample] = []
    taken = 0
    for value, weight, doubt in summary:
        while taken < len(ordered) and (ordered[taken] < value or value != value):
            merged.append((ordered[taken], 1, weight + doubt - 1))
            taken += 1
        merged.append((value, weight, doubt))
    return merged + [(number, 1, 0) for number in ordered[taken:]]


def _compressed(samples: list[Sample], accuracy: int) -> list[Sample]:
    """Lets a sample stand for those before it while the error allows. The least and the greatest stay."""
    widest = 2 * sum(weight for _, weight, _ in samples) // accuracy
    kept = [samples[-1]]
    for sample in reversed(samples[1:-1]):
        value, weight, doubt = kept[-1]
        if sample[1] + weight + doubt < widest:
            kept[-1] = (value, sample[1] + weight, doubt)
        else:
            kept.append(sample)
    return [samples[0], *reversed(kept)]


def _at(samples: list[Sample], fraction: float) -> float:
    """The value whose rank is surely nearest to the one that is asked for."""
    wanted = math.ceil(fraction * sum(weight for _, weight, _ in samples))
    best, least_error, rank = samples[0][0], math.inf, 0
    for value, weight, doubt in samples:
        rank += weight
        if rank - wanted > least_error:
            break
        if (error := max(wanted - rank, rank + doubt - wanted)) < least_error:
            best, least_error = value, error
    return best


def _as_value(kind: DataType, number: float) -> Value:
    if isinstance(kind, DecimalType):
        bare: Any = fitter(kind)(Decimal(repr(number)))
    else:
        bare = float(number) if kind in FLOATING else number
    write = to_record(kind)
    return write(bare) if write else bare
