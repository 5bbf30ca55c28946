"""The operation that takes records, and gives one result for each group and window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from worker.operations.formula import Formula
from worker.operations.scope import Calculation, Scope
from worker.operations.stateful import StatefulOperation
from worker.records.types import TIMESTAMP, DataType
from worker.records.values import Record, Value
from worker.sql.aggregates.accumulator import Accumulator
from worker.sql.aggregates.aggregation import Aggregation
from worker.sql.aggregates.calls import AggregateCall
from worker.sql.treatment import AGGREGATED, COMPUTED, Treatment
from worker.state.windows import Windows

WINDOW_START, WINDOW_END = "window_start", "window_end"
_BOUNDS = {
    name: Calculation(f"the {name.replace('_', ' ')}", TIMESTAMP, lambda: None)
    for name in (WINDOW_START, WINDOW_END)
}


class Threshold(NamedTuple):
    """How many different subjects a result must be about."""

    least: int
    subject: Formula


@dataclass(frozen=True, eq=False)
class Withholding:
    """For the planner: the computation that makes a field null if too few subjects gave it a value."""

    text: str
    treatment: Treatment
    type: DataType = TIMESTAMP
    spends = False

    def evaluate(self, value: Value) -> Value:
        return value

    function = evaluate

    def result_type(self, types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
        return types[0], True

    def specialise(self, types: tuple[DataType, ...]) -> "Withholding":
        return Withholding(self.text, self.treatment, types[0])


class Aggregating(StatefulOperation):
    names: Sequence[str]  # Of the fields that `by` gives.
    fields: Mapping[str, Aggregation]
    # Each call once, however many fields have it, with the expressions for its arguments.
    calls: Mapping[str, tuple[AggregateCall, list[Formula]]]
    windows: Windows
    threshold: Threshold | None
    emits_updates: bool
    fails_late_records: bool
    withholdings: Mapping[str, Withholding]

    @property
    def shares_containers(self) -> bool:
        return any(
            type(call.accumulator).roll_back is not Accumulator.roll_back for call, _ in self.calls.values()
        )

    def forget_rolled_back(self, group: Any) -> None:
        """A call's successive states may share a container, in which a failed record has left its value."""
        for (call, _), state in zip(self.calls.values(), group[2], strict=True):
            call.roll_back(state)

    def apply(self, record: Record, scope: Scope) -> Record:
        """Only for placeholders."""
        for formula in filter(None, [self.time, self.threshold and self.threshold.subject]):
            formula.of(record, scope)
        result = {name: formula.of(record, scope) for name, formula in zip(self.names, self.by, strict=True)}
        result |= {name: scope.compute(bound) for name, bound in _BOUNDS.items()}
        values = {
            text: scope.compute(call, *[argument.of(record, scope) for argument in arguments])
            for text, (call, arguments) in self.calls.items()
        }
        for name, field in self.fields.items():
            result[name] = scope.compute(field, *[values[call.text] for call in field.calls])
            if name in self.withholdings:
                result[name] = scope.compute(self.withholdings[name], result[name])
        return result


def withholding_for(field: Aggregation, least: int) -> Withholding:
    if field.gives_a_member:
        return Withholding(field.text, COMPUTED)
    return Withholding(field.text, AGGREGATED.to(least, f"aggregated over at least {least}"))
