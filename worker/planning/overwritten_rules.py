"""Finds the rules that hide nothing, because a later step makes their field anew or fills it by a rename."""

from collections.abc import Iterator, Sequence

from worker.operations.effects import Effects
from worker.operations.operation import Operation
from worker.planning.field_flow import last_writes, plain_places
from worker.records.paths import FieldPath


def overwritten_rules(
    maker: Operation, chain: Sequence[Operation], case_sensitive: bool
) -> Iterator[tuple[Operation, str]]:
    """Each rule above `maker` whose field gets a new value there, which nothing hides."""
    made = maker.effects
    if not (made.creates or made.moves) or made.when or made.spread or made.unwraps:
        return
    above, below = chain[: chain.index(maker)], chain[chain.index(maker) + 1 :]
    for position, rule in enumerate(above):
        for path in dict.fromkeys(rule.effects.hides):
            if path.is_quoted or not _fills(made, path, rule.effects, above, case_sensitive):
                continue
            is_own = path in rule.effects.writes or rule.effects.is_remover
            read = [source for step in (*above[position + 1 :], maker) for source in step.effects.sources]
            if is_own and not any(map(path.overlaps, read)) and plain_places(path, below, False):
                yield (
                    rule,
                    f"{rule.step} looks for {path}, which gets its value only in {maker.step}; move "
                    f"it below that step, or write {path.quoted()} if the earlier value is meant",
                )


def _fills(
    maker: Effects, path: FieldPath, rule: Effects, above: Sequence[Operation], case_sensitive: bool
) -> bool:
    """Whether a step brings a value that nothing has hidden to the path of a rule above it."""

    def holds(place: FieldPath) -> bool:
        return len(place.parts) < len(path.parts) and place.covers(path, case_sensitive)

    if not maker.moves:
        return not _is_literal(maker) and any(map(holds, maker.writes))
    return any(
        not _is_treated(old, above, rule)
        for move in maker.moves
        # To remove the field of the new name itself makes room for the other.
        if holds(move.new) or (move.new.covers(path, case_sensitive) and not rule.is_remover)
        for old in move.before(path)
    )


def _is_treated(path: FieldPath, above: Sequence[Operation], rule: Effects) -> bool:
    """Whether the field has had a rule of its own. One that only tidies does not stand in for a hash."""
    if not (writes := list(last_writes(path, above))):
        return any(step.effects.is_remover and step.effects.discards(path, False) for step in above)
    for step, written in writes:
        effects = step.effects
        is_rule = bool(effects.hides or effects.rewrites) and (_obscures(effects) or not _obscures(rule))
        if effects.writes_all_of(written) and (is_rule or _is_literal(effects)):
            return True
    return False


def _obscures(rule: Effects) -> bool:
    return all(each.expression.hides or each.coarsens or not each.reads for each in rule.formulas)


def _is_literal(effects: Effects) -> bool:
    return not (effects.reads or effects.formulas or effects.tables)
