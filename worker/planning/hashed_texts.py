"""Finds the steps that make a text only for a later step to hash.

Such a text spells a date as its format stores it, as it does inside the hashing expression itself. So no
stored digest depends on which types' names Tailrace knows.
"""

from collections.abc import Iterable, Sequence

from worker.operations.effects import Effects
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.planning.field_flow import plain_places
from worker.planning.plan import Branch, Plan, Trunk
from worker.records.paths import FieldPath
from worker.sql.treatment import HASHED, KEYED

# These tell the same values apart, however a date is spelled.
_SPELLING = frozenset(
    {"cast", "coalesce", "concat", "concat_ws", "format_string", "lower", "string", "trim", "upper", "||"}
)


def spell_for_digests(plan: Plan) -> None:
    rebuilt: dict[Operation, Operation] = {}
    for operation in filter(_spells, plan.operations):
        branches = [branch for branch in plan.branches if operation in branch.chain]
        uses = {_use(operation, branch, plan.pipeline.case_sensitive) for branch in branches}
        if True in uses and False not in uses:
            rebuilt[operation] = operation.for_digest()
    owners: list[Trunk | Branch] = [*plan.trunks, *plan.branches]
    for owner in owners:
        owner.operations = [rebuilt.get(operation, operation) for operation in owner.operations]


def _spells(operation: Operation) -> bool:
    effects = operation.effects
    functions = effects.formulas[0].expression.functions if len(effects.formulas) == 1 else None
    return bool(functions and functions <= _SPELLING and len(effects.writes) == 1 and not effects.tables)


def _use(operation: Operation, branch: Branch, case_sensitive: bool) -> bool | None:
    """True if the text that it writes is only hashed, None if nothing reads it, and otherwise False."""
    places, is_hashed = list(operation.effects.writes), None
    for later in branch.chain[branch.chain.index(operation) + 1 :]:
        effects, onward = (
            later.effects,
            [new for place in places for new in plain_places(place, [later], case_sensitive)],
        )
        if _reads(effects.named_reads, places) or any(
            effects.rewrites and effects.rewrites.matches_path(place) for place in places
        ):
            if not _hashes(effects, places):
                return False
            is_hashed = True
        elif places and not onward and not effects.is_remover:
            return False  # It may live on where it cannot be followed.
        places = onward
    return False if places else is_hashed


def _hashes(effects: Effects, places: Sequence[FieldPath]) -> bool:
    if not effects.formulas:
        return _reads(effects.hides, places) and bool(effects.creates) and not effects.cipher
    return all(_hashes_all(formula, places) for formula in effects.formulas)


def _hashes_all(formula: Formula, places: Sequence[FieldPath]) -> bool:
    flow = formula.expression.treatment
    read = [names for names, path in formula.fields.items() if names in flow and _reads([path], places)]
    return all(HASHED <= flow[names] <= KEYED for names in read)


def _reads(paths: Iterable[FieldPath], places: Sequence[FieldPath]) -> bool:
    return any(path.overlaps(place) for path in paths for place in places)
