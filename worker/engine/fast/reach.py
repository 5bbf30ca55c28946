"""How far into a record a plan reaches. What lies beyond can vary without changing what the plan does."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from worker.formats.splicing.layout import Array, Field, Layout, Loose, Object
from worker.planning.plan import Plan
from worker.processors.field_remover import Prune
from worker.processors.field_renamer import Rename
from worker.processors.formula import Formula
from worker.processors.lookup import Lookup
from worker.processors.operation import Operation
from worker.records.values import Record, Value


@dataclass
class _Place:
    """A field that some path ends at, or goes through."""

    fields: "dict[str, _Place]" = field(default_factory=dict)
    whole: bool = False  # All that is in it matters.
    parent: bool = False

    def at(self, names: tuple[str, ...]) -> "_Place":
        if not names:
            return self
        self.parent = True
        return self.fields.setdefault(names[0].lower(), _Place()).at(names[1:])


class Reach:
    def __init__(self, plan: Plan) -> None:
        removers = [operation for operation in plan.operations if isinstance(operation, Prune)]
        self.nested_removers = [remover for remover in removers if remover.nested]
        # `keep` leaves a parent that is null, and drops one that is a number or text.
        self.keeps = any(remover.keeps for remover in removers)
        # A renamer can move any null to where a parent is expected.
        self._nulls_matter = self.keeps and any(isinstance(each, Rename) for each in plan.operations)

        # Under a nested `keep`, any field can decide whether its parent stays.
        self._top = _Place(whole=any(remover.keeps for remover in self.nested_removers))
        read = [path for formula in plan.formulas for path in formula.reads]
        for path in (*read, *(path for each in plan.operations for path in (*each.reads, *each.writes))):
            self._top.at(path.names).whole = True
        for path in (path for remover in removers for path in remover.names):
            # A remover does the same whether or not the field that it names is there.
            self._top.at(path.names if isinstance(path.parts[-1], int) else path.names[:-1]).parent = True

        # The operations that compute a value which a later one may reach into.
        self.entered = {
            operation
            for branch in plan.branches
            for index, operation in enumerate(branch.chain)
            if _is_entered(operation, branch.chain[index + 1 :], branch.key)
        }

    def layout(self, record: Record) -> Object:
        """Raises Misfit if the record can have none."""
        return self._object(record, self._top, self._top.whole)

    def _object(self, fields: Record, place: _Place, whole: bool) -> Object:
        laid_out = []
        for name, value in fields.items():
            inner = place.fields.get(name.lower())
            if (
                inner
                or whole
                or any(remover.lists(each) for remover in self.nested_removers for each in names_in(value))
            ):
                inner = inner or _Place()
                laid_out.append(Field(name, self._layout(value, inner, whole or inner.whole), matters=True))
            else:
                laid_out.append(Field(name, Loose.of(value)))
        return Object.of(laid_out)

    def _layout(self, value: Value, place: _Place, whole: bool) -> Layout:
        if isinstance(value, dict):
            return self._object(value, place, whole)
        if isinstance(value, list):
            return Array(tuple(self._layout(element, place, whole) for element in value))
        return None if value is None and (place.parent or self._nulls_matter) else Loose.of(value)


def _is_entered(operation: Operation, later: list[Operation], key: Formula | None) -> bool:
    lookup = operation if isinstance(operation, Lookup) else None
    if not (target := lookup.into if lookup else operation.target):
        return False
    reads = [path for each in later for path in each.reads] + list(key.reads if key else ())
    # A row is spliced in as text, unless something reads it.
    if lookup and any(map(target.overlaps, reads)):
        return True
    paths = reads + [path for each in later for path in each.writes]
    for each in later:
        if isinstance(each, Prune):
            paths += each.names
            is_spared = lookup and lookup.columns and not (each.keeps or any(map(each.lists, lookup.columns)))
            if each.nested and not is_spared:
                return True
        if isinstance(each, Rename) and each.old.overlaps(target):
            return True
    return any(path.overlaps(target) and len(path.parts) > len(target.names) for path in paths)


def names_in(value: Value) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from names_in(each)
