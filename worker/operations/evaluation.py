"""The compiled code that evaluates expressions, assignments and field tests on each record."""

from enum import Enum, auto
from typing import Any, final

from worker.operations.rule import Rule
from worker.operations.scope import Computation, Scope
from worker.records.editing import Edit, RecordFunction
from worker.records.errors import RecordError
from worker.records.getters import MISSING, Getter, getter
from worker.records.values import Value
from worker.sql.budget import call
from worker.sql.expression import Expression


@final
class ComputationCall:
    """Calls a computation: through the scope, or directly where the scope would add nothing."""

    def __init__(self, computation: Computation) -> None:
        self._computation = computation
        self._evaluate = None if computation.spends else computation.evaluate

    def of(self, scope: Scope, values: list[Value]) -> Value:
        evaluate = self._evaluate
        if evaluate is not None and not scope.only_evaluates:
            typed = scope.typed_functions
            evaluate = None if typed is None else typed.get(self._computation, evaluate)
        return scope.compute_from(self._computation, values) if evaluate is None else call(evaluate, values)


class Start(Enum):
    """Where a name in an expression is read from."""

    RECORD = auto()
    VALUE = auto()  # The current value of the rule's own field.
    PARENT = auto()
    MESSAGE = auto()


@final
class Argument:
    """One of the names that an expression reads."""

    def __init__(
        self, start: Start, names: tuple[str, ...], case_sensitive: bool, metadata: tuple[str, ...] = ()
    ) -> None:
        self.from_record = start is Start.RECORD
        self._from_value = start is Start.VALUE
        self._from_parent = start is Start.PARENT
        self.is_current = start is Start.VALUE and not names
        self._metadata = metadata
        self._getter = getter(names, case_sensitive, strict=True) if names else None

    def of(self, record: Value, scope: Scope, current: Value, parent: Value) -> Value:
        if self.from_record:
            start = record
        elif self._from_value:
            start = current
        else:
            start = parent if self._from_parent else scope.metadata(self._metadata)
        return start if self._getter is None else self._getter.get(start)


@final
class Evaluation(RecordFunction):
    """An expression, and where its arguments come from."""

    def __init__(self, expression: Expression, arguments: list[Argument]) -> None:
        self.reads_record = any(argument.from_record for argument in arguments)
        self._call = ComputationCall(expression)
        self.arguments = arguments
        self._only = arguments[0] if len(arguments) == 1 and not expression.spends else None
        self._reads_current = self._only is not None and self._only.is_current
        self._function_for = expression.function_for_class
        # Most fields keep to one class.
        self._last_class: object = None
        self._last_function = expression.evaluate

    def of(self, record: Value, scope: Scope, current: Value = None, parent: Value = None) -> Value:
        if self._only is not None and scope.only_evaluates:
            value = current if self._reads_current else self._only.of(record, scope, current, parent)
            if type(value) is not self._last_class:
                self._last_function, self._last_class = self._function_for[type(value)], type(value)
            return self._last_function(value)
        values = [argument.of(record, scope, current, parent) for argument in self.arguments]
        return self._call.of(scope, values)

    def apply(self, record: Value, scope: Scope) -> Value:
        return self.of(record, scope)


@final
class NewValue(Edit):
    """What an assignment puts in its field. It is passed the scope."""

    def __init__(self, rule: Rule, evaluation: Evaluation | None, literal: Value) -> None:
        self.reads_record = evaluation is not None and evaluation.reads_record
        self._rule = rule
        self._evaluation = evaluation
        self._literal = literal

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        self._rule.matched = True
        return (
            self._literal if self._evaluation is None else self._evaluation.of(record, passed, node, parent)
        )


@final
class FieldTest(RecordFunction):
    """A condition on one field's value. Without the field it is false, or fails with the message `absent`."""

    def __init__(self, field: Getter, rule: Rule, test: Computation, absent: str | None) -> None:
        self._getter = field
        self._rule = rule
        self._test = ComputationCall(test)
        self._absent = absent

    def apply(self, record: Value, scope: Scope) -> Value:
        value = self._getter.get(record)
        if value is MISSING:
            self._require_field(record)
            return False
        self._rule.matched = True
        holds = self._test.of(scope, [value])
        if holds is False and isinstance(value, list):
            self._require_field(record)
        return holds

    def _require_field(self, record: Value) -> None:
        if self._absent is not None and self._getter.is_absent(record):
            raise RecordError("RULE_WOULD_MISS", self._absent)
