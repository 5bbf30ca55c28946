"""Runs a branch over a record of placeholders, to learn what its output is made of.

The operations are the very ones that run on real records. What comes out is a tree of the input's own
leaves, literals, and computations over them.
"""

from dataclasses import dataclass
from typing import NamedTuple

from worker.operations.effects import Verdict
from worker.operations.moves import EntryMove
from worker.operations.operation import Gate, Operation
from worker.operations.scope import Calculation, Computation, Scope
from worker.planning.outline import OTHERS
from worker.planning.plan import Branch
from worker.records.types import MIXED
from worker.records.values import Record, Value
from worker.sql.treatment import AS_IS


class Placeholder:
    """Stands for a value that is not known yet. Subclass it for the leaves of an input."""


@dataclass(eq=False)
class Computed(Placeholder):
    """Stands for the result of a computation."""

    step: str
    computation: Computation
    arguments: tuple[Value, ...]  # Each is a placeholder, a literal, or a tree of them.


_ANY_FIELD = Calculation("an entry's value", MIXED, lambda *fields: fields[0], AS_IS)


class Trace(NamedTuple):
    """An output's record and key, with placeholders for their values."""

    record: Record
    key: Value  # None unless the key is an expression.


class Tracer(Scope):
    """Subclass it to give results a type, or to open a computed object up into its fields."""

    step = ""
    operation: Operation | None = None

    def compute(self, computation: Computation, *values: Value) -> Value:
        return Computed(self.step, computation, values)

    def exists(self, value: Value) -> bool:
        return True

    def is_known(self, value: Value) -> bool:
        return not isinstance(value, Placeholder)

    def elements(self, value: Value) -> list[Value]:
        """A path goes through arrays without naming them, so what it finds stands for each element."""
        moves = self.operation.effects.moves if self.operation else ()
        if any(isinstance(move, EntryMove) for move in moves) and type(value) is dict:
            return [self._entry(value)]
        return value if isinstance(value, list) else [value]

    def _entry(self, fields: Record) -> Record:
        """An element of an array, or an entry of an object, whose `value` may be any of the fields."""
        if OTHERS not in fields:  # It is known to be an object.
            return {"key": "", "value": self._any_of([*fields.values()])}
        any_field = self.compute(_ANY_FIELD, *fields.values())
        # What lies in an object's field named `key` goes to the entry's value too.
        if "value" in fields or isinstance(fields.get("key"), dict):
            return fields | {"value": _filled(fields.get("value"), any_field)}
        return fields

    def _any_of(self, values: list[Value]) -> Value:
        """A value that may be any of these. It has the fields of them all, so that a path can enter it."""
        objects = [value for value in values if isinstance(value, dict)]
        arrays = [value for value in values if isinstance(value, list)]
        if arrays or not objects:
            return _filled(arrays[0] if arrays else None, self.compute(_ANY_FIELD, *values))
        leaves = [value for value in values if not isinstance(value, dict)]
        # A plain value outlasts the rules for an object's fields, as a field that nothing names does.
        names = [name for fields in objects for name in fields] + [OTHERS] * bool(leaves)
        inside = {
            name: [
                fields.get(name, fields.get(OTHERS)) for fields in objects if fields.keys() & {name, OTHERS}
            ]
            for name in names
        }
        return {name: self._any_of(found + leaves) for name, found in inside.items()}

    def trace_branch(self, branch: Branch, record: Record, operations: list[Operation]) -> Trace:
        """Passes every gate. Raises RecordError if every record like this would fail; `step` says where."""
        for operation in operations:
            self.step, self.operation = operation.step, operation
            if isinstance(operation, Gate):
                operation.condition(record, self)
            elif isinstance(result := self.apply(operation, record), dict):
                record = result
            elif isinstance(result, list) and result:
                record = result[0]
        self.step, self.operation = f"{branch.output.topic} key", None
        return Trace(record, branch.key.of(record, self) if branch.key else None)

    def apply(self, operation: Operation, record: Record) -> Record | list[Record] | Verdict:
        return operation.apply(record, self)


def _filled(shape: Value, leaf: Value) -> Value:
    """A value of this shape, with one placeholder at each of its leaves."""
    if isinstance(shape, dict):
        return {name: _filled(inner, leaf) for name, inner in shape.items()}
    return [_filled(element, leaf) for element in shape] if isinstance(shape, list) else leaf
