"""The checks for a rule whose field has another name in some records, which only a record can show."""

from collections.abc import Iterator, Sequence

from worker.operations.effects import Effects, FieldSelection, Verdict
from worker.operations.misses import Mixup
from worker.operations.near_misses import TakenFields
from worker.operations.operation import Operation
from worker.operations.spread_checks import SpreadCheck
from worker.operations.spreads import Flattening, Merging, Spread
from worker.planning.early_rules import RulesAbove
from worker.planning.field_flow import earlier_names
from worker.planning.plan import Branch, Plan
from worker.records.paths import EVERY_TOP_FIELD, FieldPath


def other_names(
    paths: Sequence[FieldPath],
    above: Sequence[Operation],
    below: Sequence[Sequence[Operation]],
    taken: TakenFields,
) -> list[Mixup]:
    """Where the fields of a rule may lie instead, given the operations around it."""
    mixups = [
        mixup
        for path in paths
        if path.parts and not path.is_quoted
        for mixup in (*_from_above(path, above), *_from_below(path, below))
        if not taken.has(mixup.meant.parts)
    ]
    return list({(mixup.named, mixup.meant, mixup.overwrites): mixup for mixup in mixups}.values())


def _lacking(path: FieldPath, meant: FieldPath, cause: str) -> Mixup:
    cure = f"name that field too, or write {path.quoted()} if just that name is meant"
    return Mixup(path, meant, f"the record lacks {path}, and has {meant}: {cause} {cure}")


def _from_above(path: FieldPath, above: Sequence[Operation]) -> Iterator[Mixup]:
    """Yields the places where an earlier step may have put the field, or left it."""
    for operation in above:
        for move in operation.effects.moves:
            causes = []
            if isinstance(move, Flattening):
                causes.append((move.before(path), "does not flatten what lies in an array"))
            if isinstance(move, Merging):
                causes.append((move.unprefixed(path), "puts a prefix before the names"))
            if operation.effects.when:
                places = move.before(path) if isinstance(move, Spread) else move.after(path)
                causes.append((places, "renames it in some records"))
            for places, cause in causes:
                yield from (_lacking(path, place, f"{operation.step} {cause};") for place in places)


def _from_below(path: FieldPath, below: Sequence[Sequence[Operation]]) -> Iterator[Mixup]:
    """Yields the places from which only a later step brings a field to the path."""
    for operation in dict.fromkeys(operation for way in below for operation in way):
        spread = operation.effects.spread
        if not spread or (isinstance(spread, Merging) and path.overlaps(spread.old)):
            continue
        for place in spread.before(path):
            if isinstance(spread, Merging) and spread.overwrites:
                problem = f"{operation.step} puts {place} in place of {path}, after the rule has run"
                cure = f"move the rule below that step, or write {path.quoted()} if just that field is meant"
                yield Mixup(path, place, f"{problem}; {cure}", overwrites=True)
            else:
                cause = f"it gets that name only in {operation.step}; move the rule below that step, or"
                yield _lacking(path, place, cause)


def spread_check(operation: Operation, plan: Plan) -> SpreadCheck | None:
    """For an operation that takes objects apart, if a rule above it or anything below it names a field."""
    if not (spread := operation.effects.spread):
        return None
    groups = [
        group
        for branch in plan.branches
        if operation in branch.chain
        for group in _groups(branch.chain[branch.chain.index(operation) + 1 :], branch)
        if any(selection.names or selection.patterns for selection in group)
    ]
    case_sensitive, above = plan.pipeline.case_sensitive, []
    for chain in (branch.chain for branch in plan.branches if operation in branch.chain):
        position = chain.index(operation)
        if (earlier := RulesAbove(chain[:position], chain[position + 1 :], case_sensitive)).rules:
            above.append(earlier.misses)
    return SpreadCheck(spread, groups, above, case_sensitive) if groups or above else None


def _groups(below: Sequence[Operation], branch: Branch) -> Iterator[list[FieldSelection]]:
    """What the operations look for. Those that hide make up for each other, and so do those that erase."""

    def as_spread(paths: Sequence[FieldPath], position: int) -> FieldSelection:
        names = [name for path in paths if path.parts for name in earlier_names(path, below[:position])]
        return FieldSelection(tuple(names))

    hiding: list[FieldSelection] = []
    erasing: list[FieldSelection] = []
    for position, effects in enumerate(operation.effects for operation in below):
        found = [as_spread(_looked_for(effects), position)]
        found += [
            FieldSelection((), selection.patterns, nested=selection.nested)
            for selection in (effects.removal, effects.rewrites)
            if selection
        ]
        if effects.stops is Verdict.DELETED:
            erasing += found
        elif effects.hides or effects.hiding_patterns:
            hiding += found
        else:
            yield found
    yield from (hiding, erasing, [as_spread(branch.reads, len(below))])


def _looked_for(effects: Effects) -> list[FieldPath]:
    moved = [move.old for move in effects.moves if not (effects.spread and move.old == EVERY_TOP_FIELD)]
    removed = effects.removal.names if effects.removal else ()
    return [*effects.named_reads, *moved, *removed, *(() if effects.creates else effects.writes)]
