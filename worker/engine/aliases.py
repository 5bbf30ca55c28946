"""Lets rules match a Protobuf enum's value by any of its aliases, though outputs see only the first."""

from collections.abc import Callable, Iterable

from worker.operations.scope import Computation
from worker.planning.plan import Plan
from worker.records.types import STRING
from worker.records.values import AliasedEnum, Value
from worker.schemas.model import Record, Scalar, Schema, branches_of, nodes_of

Functions = dict[Computation, Callable[..., Value]]


class Aliases:
    """The enum values that have several names, in some schemas."""

    def __init__(self, schemas: Iterable[Schema | None]) -> None:
        nodes = [node for schema in schemas if schema for node in nodes_of(schema)]
        self.names = tuple(names for node in nodes if isinstance(node, Scalar) for names in node.aliases)
        self._by_name = {names[0]: AliasedEnum(names) for names in self.names}
        fields = [field for node in nodes if isinstance(node, Record) for field in node.fields]
        self._text_fields = {field.name for field in fields if _is_text(field.schema)} - {
            field.name for field in fields if not _is_text(field.schema)
        }

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def restore(self, value: Value) -> Value:
        """Gives the enum values in a published record their other names again, which its format has lost."""
        if type(value) is str:
            return self._by_name.get(value, value)
        if isinstance(value, list):
            return [*map(self.restore, value)]
        if isinstance(value, dict):
            value = value.copy()
            value.update({name: self.restore(value[name]) for name in value.keys() - self._text_fields})
        return value


def knowing_aliases(plan: Plan, functions: Functions) -> Functions:
    """The plan's functions, with each expression made to compare with any of an enum value's names."""
    expressions = [formula.expression for formula in plan.formulas]
    return functions | {
        expression: _knowing(functions.get(expression, expression.evaluate), expression.compared_literals)
        for expression in expressions
    }


def _knowing(function: Callable[..., Value], literals: frozenset[str]) -> Callable[..., Value]:
    compared = {literal.lower() for literal in literals}

    def as_compared(value: Value) -> Value:
        if isinstance(value, AliasedEnum):
            return next((name for name in value.names if name.lower() in compared), value.value)
        if isinstance(value, list):
            return [*map(as_compared, value)]
        if isinstance(value, dict):
            value = value.copy()
            value.update({name: as_compared(inner) for name, inner in value.items()})
        return value

    def evaluate(*values: Value) -> Value:
        result = function(*(map(as_compared, values) if compared else values))
        # A value that is passed on keeps its other names, for a lookup or a later rule.
        passed = (value for value in values if isinstance(value, AliasedEnum) and value.value == result)
        return next(passed, result)

    return evaluate


def _is_text(schema: Schema) -> bool:
    return any(
        isinstance(branch, Scalar) and branch.type is STRING and not branch.aliases
        for branch in branches_of(schema)
    )
