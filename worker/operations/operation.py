"""The base classes of the operations on one record, which every step is built into."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import final

from mypy_extensions import mypyc_attr

from worker.operations.effects import Effects, Verdict
from worker.operations.rule import Rule
from worker.operations.scope import Scope
from worker.records.editing import Assumes, Calling, RecordFunction
from worker.records.values import Record, Value


@mypyc_attr(native_class=False)
class Operation(ABC):
    """One rule of a step. It does its work in `apply`, and declares that work in `effects`."""

    step: str
    text: str  # What it does, for people.
    effects: Effects
    rules: tuple[Rule, ...] = ()

    @property
    def needs_whole_batch(self) -> bool:
        """Whether `prepare` must see the whole batch. If no operation's must, the engine takes slices."""
        return type(self).prepare is not Operation.prepare

    @property
    def can_be_conditional(self) -> bool:
        """Whether its step takes a `when`. The records that an unwrap skipped would have another shape."""
        return not (self.effects.unwraps or self.effects.multiplies)

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:  # noqa: B027
        """Sees a batch before it is applied to each record, so that it can ask a service once for all."""

    @abstractmethod
    def apply(self, record: Record, scope: Scope) -> Record | list[Record] | Verdict:
        """Returns the changed record, several records, or why it stops. It never changes its argument."""

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        """Returns a quicker `apply` for records that are as it `assumes`. Override it only to gain speed."""
        return Calling(self.apply)

    def without_value(self) -> "Operation":
        """The same change to a record's structure, for when nothing needs the value that it writes."""
        return self

    def for_digest(self) -> "Operation":
        """The same, for when the text that it writes is only hashed."""
        return self


@mypyc_attr(native_class=False)
class Gate(Operation):
    """Lets a record through unchanged, or stops it. A delete stops on true, the others on all but true."""

    @abstractmethod
    def condition(self, record: Record, scope: Scope) -> Value: ...

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        return Stopper(Calling(self.condition), self.effects).apply(record, scope)

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return Stopper(Calling(self.condition), self.effects)


@final
class Stopper(RecordFunction):
    """Passes or stops a record, by the answer of a gate's condition."""

    def __init__(self, condition: RecordFunction, effects: Effects) -> None:
        assert effects.stops is not None
        self._condition = condition
        self._verdict = effects.stops
        self._stops_if = effects.stops is Verdict.DELETED

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        return self._verdict if (self._condition.apply(record, scope) is True) == self._stops_if else record
