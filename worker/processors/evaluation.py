"""What the commonest steps do for each record. It is apart from their options so that it can be compiled."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, final

from worker.processors.operation import Computation, Rule, Scope
from worker.records.editing import Assumes, Creates, Edit, Put, Remove, edit_at
from worker.records.getters import MISSING, getter
from worker.records.paths import FieldPath
from worker.records.pruning import Listed, Removal
from worker.records.values import Record, Value
from worker.sql.expression import Expression


class Start(Enum):
    """Where an expression's name starts."""

    RECORD = auto()
    VALUE = auto()  # Of the rule's own field.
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
class Evaluation:
    """An expression, and where its arguments come from."""

    def __init__(self, expression: Expression, arguments: list[Argument]) -> None:
        self.reads_record = any(each.from_record for each in arguments)
        self._expression = expression
        self._arguments = arguments
        self._only = arguments[0] if len(arguments) == 1 and not expression.spends else None
        self._function_for = expression.function_for_class

    def of(self, record: Value, scope: Scope, current: Value = None, parent: Value = None) -> Value:
        if self._only is not None and scope.only_evaluates:
            value = self._only.of(record, scope, current, parent)
            return self._function_for[type(value)](value)
        values = [each.of(record, scope, current, parent) for each in self._arguments]
        return scope.compute(self._expression, *values)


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
class Hasher:
    """Replaces some fields of an object with their digest or, if nothing needs that, with null."""

    def __init__(
        self,
        fields: Sequence[FieldPath],
        into: FieldPath,
        rules: Sequence[Rule],
        digest: Computation | None,
        missing_is_null: bool,
        case_sensitive: bool,
        assumes: Assumes,
    ) -> None:
        self._digest = digest
        self._missing_is_null = missing_is_null
        self._getters = [getter(path.parts, case_sensitive, strict=False) for path in fields]
        listed = [
            Listed(path.folded(case_sensitive), rule.found) for path, rule in zip(fields, rules, strict=True)
        ]
        # A field that is hashed into itself keeps its place.
        target = into.folded(case_sensitive)
        others = [path for path in listed if path.parts != target]
        self._all = Removal(listed, None, False, case_sensitive)
        self._others = Removal(others, None, False, case_sensitive) if len(others) < len(listed) else None
        self._put = edit_at(into.parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, Assumes.NOTHING)
        self._quick_put = edit_at(into.parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, assumes)
        self._quick_removals = [
            edit_at(path.parts, case_sensitive, Remove(), Creates.NOTHING, assumes)
            for path in fields
            if path.folded(case_sensitive) != target
        ]

    def apply(self, node: Record, scope: Scope) -> Value:
        rest = self._all.apply(node)
        if rest is node:
            return node
        digest = None if self._digest is None else scope.compute(self._digest, *self._values(node))
        return self._put.apply(rest if self._others is None else self._others.apply(node), digest)

    def shortcut(self, node: Record, scope: Scope) -> Value:
        values = self._values(node)
        is_found = False
        for value in values:
            if isinstance(value, list):  # It may be what a path gives that is in none of an array's elements.
                return self.apply(node, scope)
            is_found = is_found or value is not None
        if self._digest is None or not is_found:
            return self.apply(node, scope)
        digest = scope.compute(self._digest, *values)
        rest: Value = node
        for removal in self._quick_removals:
            rest = removal.apply(rest, None)
        return self._quick_put.apply(rest, digest)

    def _values(self, node: Record) -> list[Value]:
        values = []
        for each in self._getters:
            value = each.get(node)
            if value is not MISSING:
                values.append(value)
            elif self._missing_is_null:
                values.append(None)
        return values
