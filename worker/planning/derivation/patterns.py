"""A nested pattern reaches into all of a record, so it is applied to what a specimen leaves opaque."""

from collections.abc import Callable

from worker.planning.derivation.specimens import ANY_KEY, Opaque
from worker.processors.effects import FieldSelection
from worker.records.values import Value
from worker.schemas.model import Schema, nullable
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


def after_keeping(specimen: Value, keep: Callable[[Value], Value]) -> Value:
    """What `keep` leaves of a specimen in which every pattern finds all that it can."""
    return _mapped(keep(_mapped(specimen, _shown)), _what_stays)


def emptied(specimen: Value) -> Value:
    """A record of which nothing is kept is still a record of its type."""
    (empty := specimen.copy()).clear()
    return empty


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
        return [_mapped(each, change) for each in value]
    if isinstance(value, dict) and not isinstance(value, _Names):
        copy = value.copy()
        copy.update({name: _mapped(each, change) for name, each in value.items()})
        return copy
    return change(value)
