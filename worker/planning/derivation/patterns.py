"""Applies a field_remover's nested name patterns to a schema, when an output's schema is derived."""

from collections.abc import Callable, Iterator

from worker.operations.effects import FieldSelection
from worker.planning.derivation.placeholders import ANY_KEY, Opaque, Paths
from worker.records.paths import Part
from worker.records.values import Value
from worker.schemas.model import Array, Map, Record, Schema, branches_of, nullable
from worker.schemas.pruning import field_names, may_hold, pruned


class _Names(dict[str, Value]):
    """Shows a `keep` all the names within an opaque value at once, to learn how much of it stays."""

    original: Opaque

    def copy(self) -> "_Names":
        copy = _Names(self)
        copy.original = self.original
        return copy

    def __bool__(self) -> bool:
        """`keep` drops a parent with nothing left in it, but a map may have keys that are kept."""
        return may_hold(self.original.schema, self)


def after_removing(schema: Schema, selection: FieldSelection) -> Schema:
    removed = set(filter(selection.matches, field_names(schema)))
    return pruned(schema, removed, False, {}) if removed else schema


def entered(schema: Schema, paths: Paths) -> Paths:
    """Paths into each field that has the name of a parent in one of these.

    `keep` is followed exactly there, and makes a parent nullable elsewhere. Registries hold schemas that were
    derived so, and could find any other incompatible.
    """
    parents = {part.lower() for path in paths for part in path[:-1] if isinstance(part, str)}
    keys = {part for path in paths for part in path[1:] if isinstance(part, str)}
    deepest = max(map(len, paths))

    def within(schema: Schema, at: tuple[Part, ...]) -> Iterator[tuple[Part, ...]]:
        yield (*at, ANY_KEY)
        for branch in branches_of(schema) if len(at) < deepest else ():
            if isinstance(branch, Array):
                yield from within(branch.items, at)
            fields = (
                [(field.name, field.schema) for field in branch.fields] if isinstance(branch, Record) else []
            )
            fields += [(key, branch.items) for key in sorted(keys)] if isinstance(branch, Map) else []
            for name, inner in fields:
                if name.lower() in parents:
                    yield from within(inner, (*at, name))

    return list(dict.fromkeys(within(schema, ())))


def after_keeping(example: Value, keep: Callable[[Value], Value]) -> Value:
    """What `keep` leaves of an example record in which every pattern finds all that it can."""
    return _mapped(keep(_mapped(example, _shown)), _what_stays)


def _shown(value: Value) -> Value:
    if not (isinstance(value, Opaque) and may_hold(value.schema, names := field_names(value.schema))):
        return value
    shown = _Names(dict.fromkeys([*names, ANY_KEY], True))
    shown.original = value
    return shown


def _what_stays(value: Value) -> Value:
    if not isinstance(value, _Names):
        return value
    schema = value.original.schema
    if value.keys() >= field_names(schema) | {ANY_KEY}:
        return value.original
    return Opaque(nullable(pruned(schema, value.keys(), True, {})), optional=True)


def _mapped(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, list):
        return [_mapped(element, change) for element in value]
    if isinstance(value, dict) and not isinstance(value, _Names):
        copy = value.copy()
        copy.update({name: _mapped(inner, change) for name, inner in value.items()})
        return copy
    return change(value)
