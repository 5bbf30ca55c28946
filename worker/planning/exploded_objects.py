"""Whether each `explode` takes an object, which the steps around it decide.

A rule that names `reading.email` expects an array of objects. Given the entries of one object, it would miss
the value that lies at `reading.value`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from worker.operations.effects import FieldSelection, Verdict
from worker.operations.exploding import Exploding
from worker.operations.operation import Operation
from worker.planning.early_rules import ENTRY_FIELDS, rules_on_entries
from worker.planning.field_flow import traced_back
from worker.planning.plan import Plan
from worker.records.paths import FieldPath


class _Mention(NamedTuple):
    """A field of an element that something below the `explode` names."""

    field: FieldPath
    is_sure: bool  # If not, the name may also mean a field beside the element.
    is_guarded: bool  # A rule hides it, or erases by it.


def admit_objects(plan: Plan) -> None:
    case_sensitive = plan.pipeline.case_sensitive
    for explode in (operation for operation in plan.operations if isinstance(operation, Exploding)):
        mentions = list(_mentions(explode, plan))
        others = [mention for mention in mentions if mention.field.folded(case_sensitive) not in ENTRY_FIELDS]
        chains = [branch.chain for branch in plan.branches if explode in branch.chain]
        nested = [found for chain in chains for found in _patterns(chain[chain.index(explode) :])]
        if any(mention.is_sure for mention in others) or (nested and not mentions):
            continue
        above = chains[0][: chains[0].index(explode)]
        if miss := next(rules_on_entries(explode.effects.moves[0].old, above, case_sensitive), None):
            explode.refuse_objects(miss)
            continue
        guarded = FieldSelection(
            tuple(mention.field for mention in others if mention.is_guarded),
            tuple(pattern for removal in nested if not removal.keeps for pattern in removal.patterns),
        )
        explode.admit_objects(guarded, is_entered=bool(mentions))


def _patterns(below: Sequence[Operation]) -> Iterator[FieldSelection]:
    """Yields the selections whose patterns reach an element's fields: nested ones, and any below a spread."""
    is_spread = False
    for effects in (operation.effects for operation in below):
        is_spread |= effects.spread is not None
        for selection in (effects.removal, effects.rewrites):
            if selection and selection.patterns and (selection.nested or (is_spread and not selection.keeps)):
                yield selection


def _mentions(explode: Exploding, plan: Plan) -> Iterator[_Mention]:
    into = explode.effects.moves[0].new
    for branch in (branch for branch in plan.branches if explode in branch.chain):
        below = branch.chain[branch.chain.index(explode) + 1 :]
        named = [(len(below), path, False) for path in branch.reads]
        for position, effects in enumerate(operation.effects for operation in below):
            guarded = effects.reads if effects.stops is Verdict.DELETED else effects.hides
            paths = (*effects.sources, *effects.targets, *guarded)
            paths += effects.removal.names if effects.removal else ()
            named += [(position, path, path in guarded) for path in paths]
        for position, path, is_guarded in named:
            origins = traced_back([path], [earlier for earlier in below[:position] if earlier.effects.moves])
            for origin in origins:
                if origin.lies_in(into) and (inner := origin.names[len(into.names) :]):
                    yield _Mention(FieldPath(inner[:1]), len(origins) == 1, is_guarded)
