"""What a step with `when` does for each record. Written for mypyc."""

from typing import final

from worker.operations.evaluation import Evaluation
from worker.operations.scope import Scope
from worker.records.editing import RecordFunction
from worker.records.values import Record, Value


@final
class Deciding(RecordFunction):
    """Evaluates a step's condition. On placeholders, the step runs."""

    def __init__(self, condition: Evaluation) -> None:
        self._condition = condition

    def apply(self, record: Record, scope: Scope) -> Record:
        holds = self._condition.of(record, scope)
        scope.condition_holds = holds is True or not scope.is_known(holds)
        return record


@final
class IfConditionHolds(RecordFunction):
    """Applies a function to the records for which the step's condition held."""

    def __init__(self, function: RecordFunction) -> None:
        self._function = function

    def apply(self, record: Value, scope: Scope) -> Value:
        return self._function.apply(record, scope) if scope.condition_holds else record
