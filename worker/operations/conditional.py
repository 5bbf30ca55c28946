"""What `when` makes of a step: an operation that decides, and the step's own, which follow its answer.

The condition is evaluated once, so a rule that changes what it reads does not stop the step's next rule.
"""

from collections.abc import Sequence
from dataclasses import replace

from worker.operations.conditional_compiled import Deciding, IfConditionHolds
from worker.operations.effects import Effects, Verdict
from worker.operations.formula import Formula
from worker.operations.operation import Gate, Operation
from worker.operations.scope import Scope
from worker.records.editing import Assumes, Calling, RecordFunction
from worker.records.values import Record, Value


def only_when(when: Formula, operations: Sequence[Operation]) -> list[Operation]:
    """A step's operations, for the records of which the condition is true."""
    return [
        Decision(when, operations[0].step),
        *((ConditionalGate if isinstance(inner, Gate) else Conditional)(when, inner) for inner in operations),
    ]


class Decision(Operation):
    """Notes in the record's scope whether a step's condition holds."""

    def __init__(self, when: Formula, step: str) -> None:
        self.when = when
        self.step, self.text = step, f"see whether {when.expression.text}"
        self.effects = Effects(formulas=(when,))
        self._deciding = Deciding(when.evaluation)

    def apply(self, record: Record, scope: Scope) -> Record:
        return self._deciding.apply(record, scope)

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return self._deciding


class Conditional(Operation):
    """An operation that leaves a record alone unless its step's condition holds."""

    def __init__(self, when: Formula, inner: Operation) -> None:
        self.inner, self.when = inner, when
        self.step, self.text, self.rules = inner.step, f"if so, {inner.text}", inner.rules
        self.effects = replace(inner.effects, when=when)
        self._in_full = IfConditionHolds(Calling(inner.apply))

    @property
    def needs_whole_batch(self) -> bool:
        return self.inner.needs_whole_batch

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        rows = [row for row, scope in enumerate(scopes) if scope.condition_holds]
        self.inner.prepare([records[row] for row in rows], [scopes[row] for row in rows])

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        result: Record | Verdict = self._in_full.apply(record, scope)
        return result

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return IfConditionHolds(self.inner.shortcut(assumes))

    def for_digest(self) -> Operation:
        return Conditional(self.when, self.inner.for_digest())

    def without_value(self) -> Operation:
        skipping = self.inner.without_value()
        return self if skipping is self.inner else Conditional(self.when, skipping)


class ConditionalGate(Conditional, Gate):
    """A gate that passes a record unless its step's condition holds.

    `condition` evaluates both, since a purge asks it of published records.
    """

    inner: Gate

    def __init__(self, when: Formula, inner: Operation) -> None:
        super().__init__(when, inner)
        self.text = f"{inner.text}, only when {when.expression.text}"
        # A delete's condition still says whom it may erase. A filter's alone no longer says what passes.
        condition = self.effects.condition if self.effects.stops is Verdict.DELETED else None
        self.effects = replace(self.effects, formulas=(*inner.effects.formulas, when), condition=condition)

    def condition(self, record: Record, scope: Scope) -> Value:
        holds = self.when.of(record, scope)
        if holds is True or not scope.is_known(holds):
            return self.inner.condition(record, scope)
        return self.effects.stops is not Verdict.DELETED
