"""The Plan of a pipeline: which operations run for each output, in which order, and which are shared."""

from dataclasses import dataclass, field
from functools import cached_property

from worker.config.outputs import Output
from worker.config.spec import Pipeline
from worker.operations.aggregating import Aggregating
from worker.operations.formula import Formula
from worker.operations.gates import ChangeEventGate
from worker.operations.misses import MissCheck
from worker.operations.operation import Operation
from worker.operations.rule import Rule
from worker.operations.stateful import StatefulOperation
from worker.planning.field_flow import needed_for, traced_back
from worker.planning.routes import Route
from worker.records.paths import FieldPath
from worker.tables.lists import ListTable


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
    # Each is None unless it is an expression.
    key: Formula | None
    timestamp: Formula | None
    compacted: bool
    route: Route = field(default_factory=Route)
    headers: dict[str, Formula] = field(default_factory=dict)  # Those that it sets.
    topic: Formula | None = None

    @property
    def chain(self) -> list[Operation]:
        return self.trunk.operations + self.operations

    @property
    def aggregate(self) -> Aggregating | None:
        """The one whose results the output gets."""
        return next((step for step in reversed(self.chain) if isinstance(step, Aggregating)), None)

    @property
    def below_aggregates(self) -> list[Operation]:
        """The operations whose records are the output's own. No other can give it a tombstone."""
        return self.chain[self.chain.index(self.aggregate) + 1 :] if self.aggregate else self.chain

    @property
    def formulas(self) -> list[Formula]:
        """The expressions that compute the key, timestamp, headers and topic of the output's messages."""
        return [
            formula for formula in (self.key, self.timestamp, *self.headers.values(), self.topic) if formula
        ]

    @property
    def address_reads(self) -> list[FieldPath]:
        """The fields that decide where a message goes: those of its key and its topic."""
        return [path for formula in (self.key, self.topic) if formula for path in formula.reads]

    @property
    def keeps_keys_together(self) -> bool:
        """Whether all the messages of one input key go to one topic, as compaction needs."""
        return self.topic is None or self.topic.follows_key

    @property
    def reads(self) -> list[FieldPath]:
        """The fields that the output reads after its steps: those of its formulas, and its root."""
        root = [self.output.root] if self.output.root else []
        return [*(path for formula in self.formulas for path in formula.reads), *root]

    @property
    def input_reads(self) -> list[FieldPath]:
        """The fields of the input's record that the output reads through `_input`, past all steps."""
        return [path for formula in self.formulas for path in formula.input_reads]

    def publishes(self, path: FieldPath) -> bool:
        """Whether a field of the last step's record is in the message's value."""
        root = [name.lower() for name in self.output.root.names] if self.output.root else []
        return [name.lower() for name in path.names[: len(root)]] == root

    @property
    def passes_tombstones(self) -> bool:
        """Whether the input's tombstones go there."""
        if self.topic and self.topic.needs_value:
            return False
        # On a topic that takes only some records, a tombstone would reveal the others' keys.
        default = "none" if self.route.has_conditions and not self.compacted else "all"
        return (self.output.tombstones or default) == "all"

    @property
    def erases(self) -> bool:
        """Whether a deleted record gets a tombstone there."""
        return self.compacted and self.output.tombstones != "none"

    @property
    def is_selective(self) -> bool:
        """Whether it is compacted, and a key's record may pass one day and not the next."""
        return self.compacted and self.route.depends_on_record

    @property
    def change_events(self) -> list[ChangeEventGate]:
        """The operations that read a database's change events."""
        return [operation for operation in self.chain if isinstance(operation, ChangeEventGate)]

    @property
    def can_move_rows(self) -> bool:
        """Whether an update can move a row to another key there, so that the old one needs a tombstone."""
        is_computed = self.key is not None and bool(self.key.reads) and self.key.expression.deterministic
        return self.erases and is_computed and bool(self.change_events) and not self.aggregate

    def key_operations(self, stop: Operation) -> list[Operation]:
        """The operations after one that stops records, which the key and the topic depend on."""
        return needed_for(self.address_reads, self.chain[self.chain.index(stop) + 1 :])

    def key_reads(self, stop: Operation) -> list[FieldPath]:
        """The fields of a stopped record that the key is computed from."""
        return traced_back(self.key.reads if self.key else (), self.key_operations(stop))


@dataclass(eq=False)
class Plan:
    pipeline: Pipeline
    trunks: list[Trunk]
    branches: list[Branch]  # Those with `otherwise` come last, since they need the others' answers.
    miss_checks: dict[Operation, MissCheck] = field(default_factory=dict)

    @property
    def operations(self) -> list[Operation]:
        return list(dict.fromkeys(operation for branch in self.branches for operation in branch.chain))

    @property
    def formulas(self) -> list[Formula]:
        of_outputs = [formula for branch in self.branches for formula in branch.formulas]
        return [
            formula for operation in self.operations for formula in operation.effects.formulas
        ] + of_outputs

    @property
    def stateful(self) -> list[StatefulOperation]:
        return [operation for operation in self.operations if isinstance(operation, StatefulOperation)]

    @property
    def erases_old_keys(self) -> bool:
        """Whether a row's old key gets a tombstone. Not in a purge, which would take it for a match."""
        return not self.pipeline.is_for_purge and any(branch.can_move_rows for branch in self.branches)

    @cached_property
    def hides_anything(self) -> bool:
        """Whether the pipeline has a step or a function that is there to hide values."""
        pipeline = self.pipeline
        steps = [*pipeline.steps, *(step for output in pipeline.outputs for step in output.steps)]
        aggregates = [operation for operation in self.operations if isinstance(operation, Aggregating)]
        expressions = [formula.expression for formula in self.formulas]
        expressions += [field for aggregate in aggregates for field in aggregate.fields.values()]
        return (
            any(step.processor.hides_values for step in steps)
            or any(expression.hides or expression.needs_secret for expression in expressions)
            or any(operation.effects.cipher or operation.effects.keyed for operation in self.operations)
        )

    @property
    def has_lookups(self) -> bool:
        return any(operation.effects.tables for operation in self.operations)

    @property
    def has_keyed_keys(self) -> bool:
        """Whether the key or the topic of any output depends on the hash secret."""
        return any(
            formula.expression.needs_secret
            or any(operation.effects.needs_secret for operation in needed_for(formula.reads, branch.chain))
            for branch in self.branches
            for formula in (branch.key, branch.topic)
            if formula
        )

    @cached_property
    def lists(self) -> list[ListTable]:
        """The erasure lists that delete rules take from a file or a topic."""
        listed = [operation.effects.listed for operation in self.operations]
        return list(dict.fromkeys(values.table for values in listed if values and values.table is not None))

    @property
    def rules(self) -> list[Rule]:
        return list(dict.fromkeys(rule for operation in self.operations for rule in operation.rules))

    def outputs_taking(self, topic: str) -> list[str]:
        """The outputs that something from this input topic may go to, as the file names them."""
        return list(
            dict.fromkeys(branch.output.topic for branch in self.branches if branch.route.may_take(topic))
        )

    @property
    def selective_topics(self) -> frozenset[str]:
        """The outputs that get tombstones only for keys they hold, and so never show who else exists."""
        return frozenset(
            branch.output.topic for branch in self.branches if branch.is_selective and branch.erases
        )
