"""Operations that pass or stop a record (gates): by a SQL condition, or as a database's delete event."""

from abc import abstractmethod
from collections.abc import Sequence

from worker.operations.effects import Effects, Verdict
from worker.operations.formula import Formula
from worker.operations.operation import Gate, Stopper
from worker.operations.scope import Scope
from worker.records.editing import Assumes, Calling, RecordFunction
from worker.records.paths import FieldPath
from worker.records.values import Record, Value
from worker.sql.dialect import Dialect


class ExpressionGate(Gate):
    """A gate whose condition is an expression."""

    def __init__(self, step: str, action: str, text: str, dialect: Dialect, verdict: Verdict) -> None:
        self._formula = Formula(text, dialect, condition=True)
        self.step = step
        self.text = f"{action} {text}"
        self.effects = Effects(formulas=(self._formula,), stops=verdict, condition=self._formula)

    def condition(self, record: Record, scope: Scope) -> Value:
        return self._formula.of(record, scope)

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        is_extended = type(self).condition is not ExpressionGate.condition
        return Stopper(Calling(self.condition) if is_extended else self._formula.evaluation, self.effects)


class ChangeEventGate(Gate):
    """Stops a database's delete events. An update may have a row's earlier version, or a placeholder."""

    # Whether the placeholder for a large value that did not change may be published.
    passes_placeholders = False
    placeholder: str

    @abstractmethod
    def check_key(self, record: Record, scope: Scope, reads: Sequence[FieldPath]) -> None:
        """Raises RecordError if these fields of a delete event cannot give its tombstone's key."""

    @abstractmethod
    def as_delete(self, record: Record, scope: Scope, reads: Sequence[FieldPath]) -> Record | None:
        """Turns an update event into one that deletes the row as it was, or returns None.

        Raises RecordError if the event cannot show whether a key made of these fields has changed.
        """
