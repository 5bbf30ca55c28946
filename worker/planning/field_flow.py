"""Follows a field forwards or backwards through operations, by the effects that they declare.

Whatever follows a field through several operations does so here: pushdown, the checks, `explain` and `purge`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from worker.operations.aggregating import Aggregating
from worker.operations.effects import Effects, FieldSelection, JsonText
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.operations.spreads import Flattening, Spread
from worker.records.editing import Creates
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath
from worker.records.values import Value


@dataclass(frozen=True)
class Place:
    """Where a field's value has got to, and the digest that it has been through, if any."""

    path: FieldPath
    digest: Callable[[str], Value] | None = None
    may_be_missing: bool = False  # Though the record had the value, as under a null parent.
    may_be_replaced: bool = False  # By another value, in some of the records that had it.


def places_after(path: FieldPath, operations: Sequence[Operation], case_sensitive: bool) -> list[Place]:
    """Where the field's value, or a digest of it, is after these operations."""
    places = [Place(path)]
    for operation in operations:
        if isinstance(operation, Aggregating):
            places = [later for place in places for later in group_places(place, operation, case_sensitive)]
        else:
            places = [
                later for place in places for later in _forward(place, operation.effects, case_sensitive)
            ]
    return places


def group_places(place: Place, aggregate: Aggregating, case_sensitive: bool) -> Iterator[Place]:
    """The fields of an aggregate's result into which `by` puts a value, or its digest."""
    for name, formula in zip(aggregate.names, aggregate.by, strict=True):
        hashed = FieldPath(formula.expression.digest_of or ())
        if formula.is_just(place.path, case_sensitive):
            yield replace(place, path=FieldPath((name,)))
        elif not place.digest and hashed.folded(case_sensitive) == place.path.folded(case_sensitive):
            yield Place(FieldPath((name,)), formula.expression.evaluate)


def plain_places(path: FieldPath, operations: Sequence[Operation], case_sensitive: bool) -> list[FieldPath]:
    """Where the field's value is, unchanged, after these operations."""
    return [place.path for place in places_after(path, operations, case_sensitive) if not place.digest]


def _forward(place: Place, effects: Effects, case_sensitive: bool) -> list[Place]:
    if not effects.when:
        return _if_applied(place, effects, case_sensitive)
    always, path = replace(effects, when=None), place.path
    applied = [later for later in _if_applied(place, always, case_sensitive) if later.digest is place.digest]
    if applied == [place]:
        return applied
    # The value is where the step puts it, or else where it was.
    stays_or_goes = bool(applied) or always.discards(path, case_sensitive)
    is_replaced = (
        place.may_be_replaced or not stays_or_goes or any(later.may_be_replaced for later in applied)
    )
    places = [*(later for later in applied if later.path != path), place]
    return [replace(later, may_be_missing=True, may_be_replaced=is_replaced) for later in places]


def _if_applied(place: Place, effects: Effects, case_sensitive: bool) -> list[Place]:
    path = place.path
    if effects.is_remover and effects.removal:
        return [place] if _survives(path, effects.removal, case_sensitive) else []
    if spread := effects.spread:
        return _spread(place, spread)
    # A rule that saw a whole array is not answered by one of its elements.
    for move in () if effects.multiplies else effects.usual_moves:
        if (moved := move.after(path)) and all(map(_is_plain, (path, *move))):
            return [replace(place, path=new) for new in moved]
    if effects.encoding is JsonText.WRITES and len(path.names) > len(effects.writes[0].names):
        return [place]  # Published records are read with such texts parsed.
    changed = (
        *effects.writes,
        *(end for move in effects.moves for end in move),
        *(effects.removal.names if effects.removal else ()),
    )
    kept = [] if any(map(path.overlaps, changed)) else [place]
    digest = None if place.digest else effects.digest
    if (patterns := effects.rewrites) and kept:
        if not patterns.matches_path(path):
            return [replace(place, may_be_replaced=True)] if patterns.may_match(path) else kept
        is_hashed_alone = digest and not patterns.may_match(path.parent) and _is_plain(path)
        return [replace(place, digest=digest.of)] if digest and is_hashed_alone else []
    if digest and digest.source.folded(False) == path.folded(False):
        [target] = effects.writes
        # A replacer writes only where its field exists, which is certain only of the field itself.
        if effects.creates or target.folded(False) == path.folded(False):
            may_be_missing = place.may_be_missing or effects.creates is Creates.MISSING
            return [*kept, Place(target, digest.of, may_be_missing, place.may_be_replaced)]
    return kept


def _spread(place: Place, spread: Spread) -> list[Place]:
    path = place.path
    if not path.lies_in(spread.old):
        return [replace(place, may_be_replaced=True) if spread.may_overwrite(path) else place]
    # An object does not outlast a flattening, and only a record shows whether the value was one.
    may_be_missing = place.may_be_missing or isinstance(spread, Flattening)
    return [replace(place, path=new, may_be_missing=may_be_missing) for new in spread.after(path)]


def _is_plain(path: FieldPath) -> bool:
    return not path.has_positions and EVERY_FIELD not in path.parts


def _survives(path: FieldPath, removal: FieldSelection, case_sensitive: bool) -> bool:
    if any(name.overlaps(path) and name.has_positions for name in removal.names):
        return False  # Elements may have gone, or moved up.
    if removal.keeps:
        return removal.lists(path, case_sensitive)
    may_match = bool(removal.patterns) and EVERY_FIELD in path.parts
    return not (removal.matches_path(path) or may_match or any(map(path.overlaps, removal.names)))


def moved_to(path: FieldPath, operations: Sequence[Operation]) -> list[FieldPath]:
    """Where these operations put an input's field, whatever they do to its value."""
    paths = [path]
    for effects in (operation.effects for operation in operations):
        later: list[FieldPath] = []
        for earlier in paths:
            moved = [new for move in effects.usual_moves for new in move.after(earlier)]
            later += moved
            later += [earlier] if effects.when or not (moved or effects.unwraps) else []
        paths = list(dict.fromkeys(later))
    return paths


def moved_from(path: FieldPath, effects: Effects) -> list[FieldPath]:
    """The fields that one operation may move to a path, or into it."""
    return [earlier for move in effects.moves for earlier in move.before(path)]


def traced_back(paths: Iterable[FieldPath], operations: Sequence[Operation]) -> list[FieldPath]:
    """The fields, before these operations, whose values may make up those at the paths after them."""
    conditions: set[Formula | None] = set()
    for effects in reversed([operation.effects for operation in operations]):
        earlier = list(effects.reads if _decides(effects, conditions) else ())
        for path in paths:
            earlier += moved_from(path, effects)
            earlier += effects.named_reads if effects.computes(path) else ()
            earlier += [] if effects.replaces(path) else [path]
            if effects.affects(path):
                conditions.add(effects.when)
        paths = dict.fromkeys(earlier)
    return list(paths)


def _decides(effects: Effects, conditions: set[Formula | None]) -> bool:
    """Whether the operation finds out if one of these holds."""
    return not (effects.when or conditions.isdisjoint(effects.formulas))


def earlier_names(path: FieldPath, operations: Sequence[Operation]) -> list[FieldPath]:
    """The paths that the field may have had before these operations. Empty if one of them makes it."""
    paths = [path]
    for effects in reversed([operation.effects for operation in operations]):
        earlier = [old for later in paths for old in moved_from(later, effects)]
        earlier += [later for later in paths if not (effects.creates and effects.replaces(later))]
        paths = list(dict.fromkeys(earlier))
    return paths


def input_paths(path: FieldPath, above: Sequence[Operation]) -> list[FieldPath] | None:
    """Where in an input record the field may lie. None if an operation above computes it."""
    paths = [path]
    for effects in reversed([operation.effects for operation in above]):
        if any(map(effects.computes, paths)):
            return None
        # A move that finds nothing leaves the field that has the new name already.
        paths = list(dict.fromkeys([*paths, *(old for later in paths for old in moved_from(later, effects))]))
    return paths


def last_writes(path: FieldPath, above: Sequence[Operation]) -> Iterator[tuple[Operation, FieldPath]]:
    """Each operation that may have given the field its value, or a part of it, with the field's path then."""
    paths = [path]
    for operation in reversed(above):
        effects, earlier = operation.effects, list[FieldPath]()
        for later in paths:
            earlier += [old for move in effects.usual_moves for old in move.before(later)]
            if effects.computes(later):
                yield operation, later
            earlier += [] if effects.replaces(later) else [later]
        paths = list(dict.fromkeys(earlier))


def needed_for(paths: Sequence[FieldPath], operations: Sequence[Operation]) -> list[Operation]:
    """The operations without which reading these paths at the end could give something else."""
    needed: list[Operation] = []
    wanted = dict.fromkeys(paths)
    conditions: set[Formula | None] = set()
    for operation in reversed(operations):
        effects = operation.effects
        if any(map(effects.affects, wanted)) or _decides(effects, conditions):
            needed.insert(0, operation)
            wanted |= dict.fromkeys(effects.sources)
            conditions.add(effects.when)
    return needed
