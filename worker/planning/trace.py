"""Runs a plan over a record of placeholders, to learn what each output is made of.

The operations are the very ones that run on real records. What comes out is, for each output, a tree of
the input's own leaves, literals, and computations over them.
"""

from dataclasses import dataclass, field

from worker.planning.plan import Branch, Plan, Trunk
from worker.processors.operation import Computation, Gate, Operation, Scope, Verdict
from worker.records.values import Record, Value


class Placeholder:
    """Stands for a value that is not known yet. Subclass it for the leaves of an input."""


@dataclass(eq=False)
class Metadata(Placeholder):
    names: tuple[str, ...]


@dataclass(eq=False)
class Computed(Placeholder):
    step: str
    computation: Computation
    arguments: tuple[Value, ...]  # Each is a placeholder, a literal, or a tree of them.


@dataclass(eq=False)
class Check:
    """A gate, which the trace passes whatever its condition."""

    gate: Gate
    condition: Value


@dataclass(eq=False)
class Found:
    """The trace goes on as if this computation had found something."""

    value: Value


@dataclass(eq=False)
class Stopped:
    """No record of this kind gets past the operation."""

    operation: Operation


@dataclass(eq=False)
class Stretch:
    """What happens in a trunk or a branch, in order, and the record at its end."""

    events: list[Computed | Check | Found | Stopped] = field(default_factory=list)
    record: Record = field(default_factory=dict)
    key: Value = None  # Only in a branch whose key is an expression.


class Tracer(Scope):
    """Subclass it to give results a type, or to open a computed object up into its fields."""

    step = ""
    operation: Operation | None = None
    stretch: Stretch

    def compute(self, computation: Computation, *values: Value) -> Value:
        computed = Computed(self.step, computation, values)
        self.stretch.events.append(computed)
        return computed

    def exists(self, value: Value) -> bool:
        self.stretch.events.append(Found(value))
        return True

    def metadata(self, names: tuple[str, ...]) -> Value:
        return Metadata(names)

    def trace(self, plan: Plan, specimen: Record) -> dict[Trunk | Branch, Stretch]:
        """Raises RecordError if every record like the specimen would fail; `step` then says where."""
        stretches: dict[Trunk | Branch, Stretch] = {
            trunk: self._follow(trunk.operations, specimen) for trunk in plan.trunks
        }
        for branch in plan.branches:
            stretches[branch] = self.trace_branch(branch, stretches[branch.trunk].record, branch.operations)
        return stretches

    def trace_branch(self, branch: Branch, record: Record, operations: list[Operation]) -> Stretch:
        stretch = self._follow(operations, record)
        if branch.key:
            self.step, self.operation = f"{branch.output.topic} key", None
            stretch.key = branch.key.of(stretch.record, self)
        return stretch

    def apply(self, operation: Operation, record: Record) -> Record | Verdict:
        return operation.apply(record, self)

    def _follow(self, operations: list[Operation], record: Record) -> Stretch:
        stretch = self.stretch = Stretch(record=record)
        for operation in operations:
            self.step, self.operation = operation.step, operation
            if isinstance(operation, Gate):
                stretch.events.append(Check(operation, operation.condition(stretch.record, self)))
            elif isinstance(result := self.apply(operation, stretch.record), dict):
                stretch.record = result
            else:
                stretch.events.append(Stopped(operation))
        return stretch
