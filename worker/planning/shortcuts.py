"""Finds the operations that a reader can vouch for: those that meet only fields as the input had them."""

from collections.abc import Sequence
from typing import NamedTuple

from worker.planning.plan import Plan
from worker.processors.effects import Effects
from worker.processors.misses import ENVELOPE, MissCheck
from worker.processors.operation import Operation
from worker.records.editing import Assumes
from worker.records.names import EVERY_FIELD, fold
from worker.records.paths import FieldPath

_BITS = 62  # A reader keeps them in one machine word.
OTHERS = 1 << _BITS  # The bit of all the operations that have no shortcut.


class Shortcut(NamedTuple):
    bit: int
    assumes: Assumes  # Of a record for which the bit is not pending.


def shortcuts_of(plan: Plan) -> dict[Operation, Shortcut]:
    found: dict[Operation, Shortcut] = {}
    for branch in plan.branches:
        chain = branch.chain
        for position, operation in enumerate(chain):
            if operation in found or len(found) == _BITS:
                continue
            earlier = [each.effects for each in chain[:position]]
            if _meets_only_input(operation.effects, plan.miss_checks.get(operation), earlier):
                sharing = plan.trunks if operation in branch.trunk.operations else plan.branches
                is_own = len(sharing) == 1 and not _may_share_parts(operation.effects, earlier)
                found[operation] = Shortcut(
                    1 << len(found), Assumes.OWNERSHIP if is_own else Assumes.SPELLING
                )
    return found


def is_plain(path: FieldPath) -> bool:
    """Whether it is made of names that could not be taken for anything else."""
    return bool(path.parts) and all(
        isinstance(part, str) and part != EVERY_FIELD and not part.isdecimal() for part in path.parts
    )


def _meets_only_input(effects: Effects, check: MissCheck | None, earlier: Sequence[Effects]) -> bool:
    removal = effects.removal
    paths = [
        *effects.targets,
        *(move.old for move in effects.moves),
        *(removal.names if removal else ()),
        *(check.paths if check else ()),
    ]
    if not all(map(is_plain, paths)) or (check and check.key_paths):
        return False
    written = [path for each in earlier for path in each.targets]
    if written and removal and (removal.patterns or removal.keeps):
        return False
    created = [path for each in earlier if each.creates for path in each.targets]
    if check and any(map(_could_mislead, created)):
        return False
    return not any(_clash(one, other) for one in written for other in paths)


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
    copied = [source for each in earlier if each.writes for source in each.reads]
    return any(each.multiplies for each in earlier) or any(
        path.parent.lies_in(source) for path in changed for source in copied
    )
