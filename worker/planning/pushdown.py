"""Rearranges operations so that less is computed, and every record that passed still comes out the same."""

from collections.abc import Sequence

from worker.processors.field_remover import Prune
from worker.processors.operation import Gate, Operation, Scope
from worker.records.names import NameTest
from worker.records.paths import FieldPath
from worker.records.values import Record, Value


class EarlyGate(Gate):
    """A gate that has moved ahead of removers, and so applies them to its own view of the record.

    A remover's patterns can reach into any object, so without this no condition could pass one.
    """

    def __init__(self, gate: Gate, removers: list[Prune]) -> None:
        self.gate = gate
        self.step, self.text, self.verdict = gate.step, gate.text, gate.verdict
        self.reads, self.rules, self.formulas = gate.reads, gate.rules, gate.formulas
        self._removers = removers
        roots = {path.names[0].lower() for path in gate.reads}
        self._roots = NameTest(lambda name: name.lower() in roots)

    def condition(self, record: Record, scope: Scope) -> Value:
        view = {name: record[name] for name in self._roots.among(record)}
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
        if not isinstance(operation, Gate):
            hoisted.append(operation)
            continue
        position = _earliest_position(operation, hoisted)
        removers = [
            passed
            for passed in hoisted[position:]
            if isinstance(passed, Prune) and any(map(passed.affects, operation.reads))
        ]
        hoisted.insert(position, EarlyGate(operation, removers) if removers else operation)
    return hoisted


def _earliest_position(gate: Gate, before: Sequence[Operation]) -> int:
    best = len(before)
    for position, operation in reversed(list(enumerate(before))):
        if isinstance(operation, Prune):
            continue  # Passing a remover alone gains nothing.
        if operation.verdict is not None or any(map(operation.affects, gate.reads)):
            break
        best = position
    return best


def skip_unneeded_values(
    operations: Sequence[Operation], onward: Sequence[Sequence[Operation]]
) -> list[Operation]:
    """Stops computing values that are removed, on the way to every output, before anything reads them."""
    kept: list[Operation] = []
    for operation in reversed(operations):
        target = operation.target
        unneeded = target is not None and all(_is_removed_unread(target, [*kept, *rest]) for rest in onward)
        kept.insert(0, operation.without_value() if unneeded else operation)
    return kept


def _is_removed_unread(path: FieldPath, operations: Sequence[Operation]) -> bool:
    for operation in operations:
        if any(map(path.overlaps, operation.reads)):
            return False
        if operation.discards(path):
            return True
    return False


def needed_for(paths: Sequence[FieldPath], operations: Sequence[Operation]) -> list[Operation]:
    """The operations without which reading these paths at the end could give something else."""
    needed: list[Operation] = []
    wanted = list(paths)
    for operation in reversed(operations):
        if any(map(operation.affects, wanted)):
            needed.insert(0, operation)
            wanted += operation.reads
    return needed
