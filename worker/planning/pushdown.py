"""Moves filters earlier and skips unneeded values, so that less is computed for the same results."""

from collections.abc import Sequence

from worker.operations.effects import Verdict
from worker.operations.operation import Gate, Operation
from worker.operations.scope import Scope
from worker.records.names import NameTest, fold
from worker.records.paths import FieldPath
from worker.records.values import Record, Value


class EarlyGate(Gate):
    """A gate that has moved ahead of removers, and so applies them to its own view of the record.

    A remover's patterns can reach into any object, so without this no condition could pass one.
    """

    def __init__(self, gate: Gate, removers: list[Operation]) -> None:
        self.gate = gate
        self.step, self.text, self.effects, self.rules = gate.step, gate.text, gate.effects, gate.rules
        self._removers = removers
        roots = {fold(path.names[0], False) for path in gate.effects.reads}
        self._roots = NameTest(lambda name: fold(name, False) in roots)

    def condition(self, record: Record, scope: Scope) -> Value:
        view: Value = {name: record[name] for name in self._roots.among(record)}
        for remover in self._removers:
            view = remover.apply(view, scope)
        return self.gate.condition(view, scope)


def hoist_conditions(operations: Sequence[Operation]) -> list[Operation]:
    """Moves each gate ahead of the work that cannot affect it.

    None passes another operation that stops records: it would then fail on records that it never used
    to see, or drop one whose delete should have written a tombstone.
    """
    hoisted: list[Operation] = []
    for operation in operations:
        # A condition on `_record` reads all that any step changes.
        reads_all = not all(path.parts for path in operation.effects.reads)
        if not isinstance(operation, Gate) or reads_all or operation.effects.when:
            hoisted.append(operation)
            continue
        position = _earliest_position(operation, hoisted)
        reads = operation.effects.reads
        removers = [passed for passed in hoisted[position:] if any(map(passed.effects.affects, reads))]
        hoisted.insert(position, EarlyGate(operation, removers) if removers else operation)
    return hoisted


def _earliest_position(gate: Gate, before: Sequence[Operation]) -> int:
    best = len(before)
    for position in reversed(range(len(before))):
        effects = before[position].effects
        if gate.effects.stops is Verdict.DELETED and (effects.removal or effects.moves):
            break  # They may take away what would make the delete miss.
        if effects.only_removes:
            continue  # Passing a remover alone gains nothing.
        if effects.stops or effects.multiplies or any(map(effects.affects, gate.effects.reads)):
            break
        best = position
    return best


def skip_unneeded_values(
    operations: Sequence[Operation], onward: Sequence[Sequence[Operation]], case_sensitive: bool
) -> list[Operation]:
    """Stops computing values that are removed, on the way to every output, before anything reads them."""
    kept: list[Operation] = []
    for operation in reversed(operations):
        written = operation.effects.writes
        unneeded = written and all(
            _is_removed_unread(path, [*kept, *rest], case_sensitive) for path in written for rest in onward
        )
        kept.insert(0, operation.without_value() if unneeded else operation)
    return kept


def _is_removed_unread(path: FieldPath, operations: Sequence[Operation], case_sensitive: bool) -> bool:
    for operation in operations:
        effects = operation.effects
        # A write within the field would fare differently if it were null.
        if any(map(path.overlaps, (*effects.sources, *effects.targets))):
            return False
        if effects.discards(path, case_sensitive):
            return True
    return False
