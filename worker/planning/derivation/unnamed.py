"""Where a placeholder record must be open for an operation that finds its fields without naming them."""

from collections.abc import Iterator

from worker.operations.effects import FieldSelection
from worker.operations.spreads import Flattening
from worker.planning.derivation.placeholders import ANY_KEY
from worker.records.editing import in_common_parent
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath, Part
from worker.records.values import Value
from worker.schemas.model import Array, Map, Record, Schema, branches_of, is_any

Parts = tuple[Part, ...]


def flattened_paths(schema: Schema, move: Flattening) -> Iterator[Parts]:
    """A path into each object that is taken apart."""
    depth = len(move.holder.names)
    for path, _, in_array in _objects(schema, (), (), 0):
        if in_array <= depth and FieldPath(path).lies_in(move.old):
            yield (*move.holder.parts, *path[depth:], ANY_KEY)


def matched_paths(schema: Schema, selection: FieldSelection) -> Iterator[Parts]:
    """A path to each field that a pattern matches, and into each object whose names are not all known."""
    for path, branch, _ in _objects(schema, (), (), 0):
        if FieldPath(path).parts and selection.matches_path(FieldPath(path)):
            continue
        if isinstance(branch, Record):
            yield from ((*path, field.name) for field in branch.fields if selection.matches(field.name))
        if not isinstance(branch, Record) or branch.others:
            yield (*path, ANY_KEY)


def _objects(
    schema: Schema, path: Parts, within: tuple[Schema, ...], in_array: int
) -> Iterator[tuple[Parts, Schema, int]]:
    """Each object with its path, and how much of that leads to the last array on the way.

    A recursive record is entered once.
    """
    for branch in branches_of(schema):
        if branch in within:
            continue
        inside = (*within, branch)
        if isinstance(branch, Array):
            yield from _objects(branch.items, path, inside, len(path))
        elif isinstance(branch, Record | Map) or is_any(branch):
            yield path, branch, in_array
        for field in branch.fields if isinstance(branch, Record) else ():
            yield from _objects(field.schema, (*path, field.name), inside, in_array)
        if (
            others := branch.items
            if isinstance(branch, Map)
            else isinstance(branch, Record) and branch.others
        ):
            yield from _objects(others, (*path, ANY_KEY), inside, in_array)


def without_null_objects(example: Value, move: Flattening) -> Value:
    """`flatten` drops a null that stands for an object. Any other null lies within a placeholder."""
    own = move.old.names[-1].lower()

    def in_holder(holder: Value, passed: None) -> Value:
        return _without_nulls(holder, [name for name in holder if own in (EVERY_FIELD, name.lower())])

    return in_common_parent([move.old], False, lambda _: in_holder).apply(example, None)


def _without_nulls(node: Value, names: list[str]) -> Value:
    node = node.copy()
    for name in names:
        if node[name] is None:
            del node[name]
        elif isinstance(node[name], dict):
            node[name] = _without_nulls(node[name], list(node[name]))
    return node
