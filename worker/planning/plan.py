"""Which operations run for each output, in which order, and which of them outputs share."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass

from worker.config.spec import OTHERWISE, KeyExpression, Output, Pipeline, Step
from worker.planning.pushdown import hoist_conditions, needed_for, skip_unneeded_values
from worker.planning.services import Services
from worker.processors.declaration import Context
from worker.processors.formula import ExpressionGate, Formula
from worker.processors.lookup import Lookup
from worker.processors.operation import Gate, Operation, Rule, Scope, Verdict
from worker.records.values import Record, Value
from worker.sql.dialect import Dialect


@dataclass(eq=False)
class Trunk:
    """Operations that run once for several outputs."""

    operations: list[Operation]


@dataclass(eq=False)
class Branch:
    """The way to one output: its trunk's operations, then its own."""

    output: Output
    trunk: Trunk
    operations: list[Operation]
    key: Formula | None  # None where the key is kept or dropped.
    compacted: bool
    passes_tombstones: bool
    erases: bool

    @property
    def chain(self) -> list[Operation]:
        return self.trunk.operations + self.operations

    @property
    def competes(self) -> bool:
        """Whether what it takes is lost to `otherwise`."""
        return self.output.when not in (None, OTHERWISE)

    def key_operations(self, delete: Operation) -> list[Operation]:
        """The operations after a delete that the key depends on."""
        return needed_for(self.key.reads if self.key else (), self.chain[self.chain.index(delete) + 1 :])


@dataclass(eq=False)
class Plan:
    pipeline: Pipeline
    trunks: list[Trunk]
    branches: list[Branch]  # Those with `otherwise` come last, since they need the others' answers.

    @property
    def operations(self) -> list[Operation]:
        return list(dict.fromkeys(operation for branch in self.branches for operation in branch.chain))

    @property
    def formulas(self) -> list[Formula]:
        keys = [branch.key for branch in self.branches if branch.key]
        return [formula for operation in self.operations for formula in operation.formulas] + keys

    @property
    def has_lookups(self) -> bool:
        return any(isinstance(operation, Lookup) for operation in self.operations)

    @property
    def rules(self) -> list[Rule]:
        return list(dict.fromkeys(rule for operation in self.operations for rule in operation.rules))


class Otherwise(Gate):
    text = "when no other output's condition holds"
    verdict = Verdict.NOT_WANTED

    def __init__(self, step: str) -> None:
        self.step = step

    def condition(self, record: Record, scope: Scope) -> Value:
        return not scope.taken


def plan(pipeline: Pipeline, services: Services) -> Plan:
    planner = _Planner(pipeline, services)
    outputs = sorted(pipeline.outputs, key=lambda output: output.when == OTHERWISE)
    shared_digests = any(operation.uses_secret for operation in planner.shared(outputs[0]))
    groups: dict[object, list[Output]] = {}
    for output in outputs:
        # Shared digests differ from scope to scope, or partners could join on them.
        scope = output.hash_scope if shared_digests else None
        groups.setdefault(scope if pipeline.cache else id(output), []).append(output)
    branches = {id(branch.output): branch for group in groups.values() for branch in planner.fork(group)}
    trunks = list(dict.fromkeys(branch.trunk for branch in branches.values()))
    return Plan(pipeline, trunks, [branches[id(output)] for output in outputs])


class _Planner:
    def __init__(self, pipeline: Pipeline, services: Services) -> None:
        self._pipeline = pipeline
        self._services = services
        self._rules: dict[tuple[str, str], Rule] = {}

    def shared(self, output: Output) -> list[Operation]:
        return self._operations(self._pipeline.steps, "step", output)

    def fork(self, outputs: list[Output]) -> list[Branch]:
        """One run of the shared steps, and the outputs that use it."""
        trunk = Trunk(self.shared(outputs[0]))
        branches = [self._branch(output, trunk) for output in outputs]
        if len(branches) == 1:
            # With nobody to share with there is no cache, and so no barrier.
            branches[0].operations, trunk.operations = branches[0].chain, []
        if self._pipeline.pushdown:
            for branch in branches:
                branch.operations = skip_unneeded_values(hoist_conditions(branch.operations), [[]])
            onward = [branch.operations for branch in branches]
            trunk.operations = skip_unneeded_values(hoist_conditions(trunk.operations), onward)
        return branches

    def _branch(self, output: Output, trunk: Trunk) -> Branch:
        dialect = self._dialect(output)
        operations = self._operations(output.steps, f"{output.topic} step", output)
        label = f"{output.topic} when"
        if output.when == OTHERWISE:
            operations.insert(0, Otherwise(label))
        elif output.when is not None:
            operations.insert(0, ExpressionGate(label, "when", output.when, dialect, Verdict.NOT_WANTED))

        compacted = output.topic in self._services.compacted if output.compacted is None else output.compacted
        selective = output.when is not None or any(
            step.processor.name == "filter" for step in (*self._pipeline.steps, *output.steps)
        )
        # Passed on to a topic that takes only some records, a tombstone would reveal the others' keys.
        tombstones = output.tombstones or ("none" if selective and not compacted else "all")
        return Branch(
            output,
            trunk,
            operations,
            key=Formula(output.key.expression, dialect) if isinstance(output.key, KeyExpression) else None,
            compacted=compacted,
            passes_tombstones=tombstones == "all",
            erases=compacted and tombstones != "none",
        )

    def _operations(self, steps: Sequence[Step], prefix: str, output: Output) -> list[Operation]:
        operations = []
        for number, step in enumerate(steps, 1):
            label = step.name or f"{prefix} {number} ({step.processor.name})"
            context = Context(label, self._dialect(output), self._rules, self._services.tables)
            operations += step.processor.build(step.options, context)
        return operations

    def _dialect(self, output: Output) -> Dialect:
        secret = self._services.hash_secret
        if secret and output.hash_scope:
            secret = hmac.digest(secret, output.hash_scope.encode(), "sha256")
        return Dialect(self._pipeline.case_sensitive, self._pipeline.timezone, secret)
