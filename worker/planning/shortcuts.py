"""Finds the operations that may run a faster variant, since they meet only fields as the input had them."""

from collections.abc import Sequence
from typing import NamedTuple

from worker.operations.effects import Effects
from worker.operations.misses import ENVELOPE, MissCheck
from worker.operations.moves import Move
from worker.operations.operation import Operation
from worker.planning.plan import Branch, Plan
from worker.records.editing import Assumes
from worker.records.names import EVERY_FIELD, fold
from worker.records.paths import EVERY_TOP_FIELD, FieldPath
from worker.records.projection import ALL_PENDING

_BITS = ALL_PENDING.bit_length() - 1
_MOST_MOVES = 100  # A projection follows a value from move to move by recursion.
OTHERS = 1 << _BITS  # The bit of all the operations that have no shortcut.


class Shortcut(NamedTuple):
    """How an operation runs on a record for which the reader has not set its bit."""

    bit: int
    assumes: Assumes
    computed: tuple[FieldPath, ...]  # The fields that may hold what no reader has seen.
    removal_bit: int  # The reader sets it where it has left fields to remove, and nothing to check.


def shortcuts_of(plan: Plan) -> dict[Operation, Shortcut]:
    found: dict[Operation, Shortcut] = {}
    bits = [1 << position for position in reversed(range(_BITS))]
    rereads = plan.erases_old_keys  # Then keys are computed from change events after their steps have run.
    for branch in plan.branches:
        earlier: list[Effects] = []
        computed: list[FieldPath] = []  # The fields that may hold what no reader has seen.
        follows_moves = can_follow_moves(branch)
        for operation in branch.chain:
            effects = operation.effects
            if not bits:
                break
            check = plan.miss_checks.get(operation)
            if operation not in found and _meets_only_input(effects, check, earlier, computed):
                sharing = plan.trunks if operation in branch.trunk.operations else plan.branches
                is_own = len(sharing) == 1 and not rereads and not _may_share_parts(effects, earlier)
                assumes, bit = Assumes.OWNERSHIP if is_own else Assumes.SPELLING, bits.pop()
                removal_bit = bits.pop() if effects.only_removes and bits else bit
                found[operation] = Shortcut(bit, assumes, tuple(computed), removal_bit)
            is_followed = follows_moves and has_plain_moves(effects)
            moved = [new for old, new in effects.moves if not is_followed or any(map(old.overlaps, computed))]
            computed += [*effects.writes, *moved, *([EVERY_TOP_FIELD] if effects.rewrites else ())]
            earlier.append(effects)
    return found


def can_follow_moves(branch: Branch) -> bool:
    return sum(len(operation.effects.moves) for operation in branch.chain) <= _MOST_MOVES


def has_plain_moves(effects: Effects) -> bool:
    return not effects.when and all(
        type(move) is Move and is_plain(move.old) and (is_plain(move.new) or not move.new.parts)
        for move in effects.moves
    )


def is_plain(path: FieldPath) -> bool:
    """Whether it is made of names that could not be taken for anything else."""
    return bool(path.parts) and all(
        isinstance(part, str) and part != EVERY_FIELD and not part.isdecimal() for part in path.parts
    )


def _meets_only_input(
    effects: Effects, check: MissCheck | None, earlier: Sequence[Effects], computed: Sequence[FieldPath]
) -> bool:
    removal = effects.removal
    paths = [
        *effects.targets,
        *(move.old for move in effects.moves),
        *(removal.names if removal else ()),
        *(effects.uses if effects.only_refuses_objects else ()),
        *((*check.paths, *check.twins.paths) if check else ()),
    ]
    if not all(map(is_plain, paths)) or (check and check.needs_every_record):
        return False
    if removal and effects.when:
        return False  # The reader cannot do its work, and so does not make its checks.
    if computed and removal and not _can_search(computed, effects):
        return False
    created = [path for step in earlier if step.creates for path in step.targets]
    if check and any(map(_could_mislead, created)):
        return False
    return not any(_clash(computed_path, touched) for computed_path in computed for touched in paths)


def _can_search(computed: Sequence[FieldPath], remover: Effects) -> bool:
    """Whether a quick look at the computed fields can show that a remover has nothing to do in them."""
    removal = remover.removal
    if removal is None or removal.keeps:
        return False
    has_regex = any(pattern.is_regex for pattern in removal.patterns)  # It must run within the limits.
    return not removal.patterns or (remover.only_removes and not has_regex and all(map(is_plain, computed)))


def _could_mislead(created: FieldPath) -> bool:
    """Whether a rule could miss because of this field."""
    return (
        not is_plain(created)
        or created.names[0] in ENVELOPE
        or any("." in name or "[" in name for name in created.names)
    )


def _clash(one: FieldPath, other: FieldPath) -> bool:
    """Whether one lies in the other, or they spell a name that they share in two ways."""
    for first, second in zip(one.names, other.names, strict=False):
        if first != second:
            return first == EVERY_FIELD or fold(first, False) == fold(second, False)
    return True


def _may_share_parts(effects: Effects, earlier: Sequence[Effects]) -> bool:
    """Whether an object that it changes could also lie elsewhere, or in another record."""
    changed = [
        *effects.targets,
        *(move.old for move in effects.moves),
        *(effects.removal.names if effects.removal else ()),
    ]
    copied = [source for step in earlier if step.writes for source in step.reads]
    # A value that is moved into an array lies in each of its elements.
    copied += [move.new for step in earlier for move in step.moves if len(move.new.parts) > 1]
    if copied and any(step.moves for step in earlier):
        # What was copied may have gone anywhere since, and may even have become the record.
        copied = [FieldPath(()) if any(step.unwraps for step in earlier) else FieldPath((EVERY_FIELD,))]
    return any(step.multiplies for step in earlier) or any(
        path.parent.lies_in(source) for path in changed for source in copied
    )
