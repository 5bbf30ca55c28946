"""Builds the checks that fail a record in which a rule that hides or erases would miss its field."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from worker.operations.conditional import Decision
from worker.operations.effects import Effects, FieldSelection, Verdict
from worker.operations.formula import Formula
from worker.operations.misses import HeaderCheck, KeyCheck, MissCheck, Mixup
from worker.operations.near_misses import EarlierRow, NearMissCheck, TakenFields, TwinCheck, in_earlier_row
from worker.operations.operation import Operation
from worker.operations.spreads import Merging, Spread
from worker.planning.field_flow import moved_from, plain_places, traced_back
from worker.planning.plan import Plan
from worker.planning.renamed_fields import other_names, spread_check
from worker.records.paths import EVERY_TOP_FIELD, FieldPath


class _Guard(NamedTuple):
    """The fields that one operation must not miss."""

    own: tuple[FieldPath, ...]  # It hides them, or erases by them.
    passed_on: tuple[FieldPath, ...]  # It brings their values to where a later operation does.
    decides: bool  # Whether a delete depends on it.

    @property
    def paths(self) -> list[FieldPath]:
        return [path for path in dict.fromkeys((*self.own, *self.passed_on)) if path.parts]


def miss_checks(plan: Plan) -> Iterator[tuple[Operation, MissCheck]]:
    """Yields a check for each operation that hides or erases, or brings a value to where another does."""
    guards = dict(_guards(plan))
    for operation, guard in guards.items():
        if check := _check(operation, guard, _taken(operation, guards, plan), plan):
            yield operation, check


def _guards(plan: Plan) -> Iterator[tuple[Operation, _Guard]]:
    guarded = [path for rule in plan.operations if rule.effects.is_rule for path in _guarded(rule.effects)]
    compared: list[FieldPath] = []  # The fields that decide a later delete.
    conditions: set[Formula] = set()  # Those under which a later operation hides or erases.
    for operation in reversed(plan.operations):
        if not (effects := operation.effects).is_rule:
            continue
        if isinstance(operation, Decision):
            decides, moved = operation.when in conditions, []
        elif spread := effects.spread:
            decides, moved = False, _spread_to(guarded, spread)
            compared += _spread_to(compared, spread)
        else:
            decides = any(effects.computes(field) or moved_from(field, effects) for field in compared)
            moved = [old for old, new in effects.moves if any(map(new.overlaps, guarded))]
        passed_on = (*moved, *(effects.named_reads if decides else ()))
        guarded += passed_on
        if decides or _erases(effects):
            compared += (*effects.named_reads, *(move.old for move in effects.moves))
        guard = _Guard(_guarded(effects), passed_on, decides or _erases(effects))
        if effects.when and (guard.paths or guard.decides or effects.removal or effects.rewrites):
            conditions.add(effects.when)
        yield operation, guard


def _spread_to(paths: Sequence[FieldPath], spread: Spread) -> list[FieldPath]:
    """The object that is taken apart, and the fields in it that a flattening would bring to these paths."""
    earlier = [old for path in paths for old in spread.before(path)]
    named = [spread.old] if earlier and spread.old != EVERY_TOP_FIELD else []
    if isinstance(spread, Merging):
        return named
    # Nobody has spelled these paths, so nothing is a near miss of them.
    return [*named, *(FieldPath(old.parts, True, frozenset(old.names)) for old in earlier)]


def _check(operation: Operation, guard: _Guard, taken: TakenFields, plan: Plan) -> MissCheck | None:
    effects, case_sensitive = operation.effects, plan.pipeline.case_sensitive
    if effects.unwraps or effects.multiplies:
        # Such an operation finds the other causes itself.
        fields, mixups = [], [*_flattened(effects), *_left_outside(operation, plan)]
    else:
        fields = guard.paths
        mixups = [*_slashed(fields), *_wrapped(operation, plan)]
        named = fields if isinstance(operation, Decision) else guard.own
        mixups += other_names(named, *_neighbours(operation, plan), taken)
    above, below = _neighbours(operation, plan)
    looks_in_events = not all(any(later.effects.unwraps for later in onward) for onward in below)
    near_misses = [
        NearMissCheck(
            path, 0, taken, looks_in_events, case_sensitive, _earlier_row(path, operation, guard, plan)
        )
        for path in dict.fromkeys((*fields, *([effects.subject] if effects.subject else ())))
        if path in effects.sources or not effects.creates  # A field that it makes cannot be missed.
    ]
    # A list is compared with each spelling of its field, and an unwrap leaves nothing beside its own.
    compared = effects.reads if _erases(effects) and not effects.listed else ()
    single = [
        *effects.unambiguous,
        *compared,
        *(() if effects.unwraps or effects.spread else guard.passed_on),
    ]
    twins = TwinCheck([path for path in dict.fromkeys(single) if path.parts], case_sensitive)
    key_check = _key_check(effects, plan) if guard.decides else None
    headers = _header_check(effects, plan) if guard.decides else None
    patterns, spread = effects.hiding_patterns, spread_check(operation, plan)
    if not (fields or mixups or twins.paths or key_check or headers or patterns or spread):
        return None
    check = MissCheck(fields, near_misses, twins, mixups, key_check, headers, patterns, taken, case_sensitive)
    check.spread = spread
    made = [path for earlier in above if earlier.effects.creates for path in earlier.effects.targets]
    check.meets_made_names = any(near.suspects_any(path.names) for near in near_misses for path in made)
    return check


def _earlier_row(path: FieldPath, operation: Operation, guard: _Guard, plan: Plan) -> EarlierRow:
    if not (earlier := in_earlier_row(path)):
        return EarlierRow.IGNORED
    effects, (above, below) = operation.effects, _neighbours(operation, plan)
    by_output = [onward for onward in below if not any(later.effects.unwraps for later in onward)]
    if guard.decides:
        return EarlierRow.DECIDES if by_output else EarlierRow.IGNORED
    case_sensitive = plan.pipeline.case_sensitive
    stays = path in plain_places(path, [operation], case_sensitive)
    leaves = any(plain_places(earlier, [*above, operation, *onward], case_sensitive) for onward in by_output)
    return EarlierRow.LEAKS if leaves and not (stays or _only_computes(effects)) else EarlierRow.IGNORED


def _only_computes(effects: Effects) -> bool:
    """Whether a rule computes without hiding, as `upper(_value)` does."""
    return any(
        formula.reads and not (formula.expression.hides or formula.coarsens) for formula in effects.formulas
    )


def _neighbours(operation: Operation, plan: Plan) -> tuple[list[Operation], list[list[Operation]]]:
    """The operations above one, and those below it on the way to each output."""
    chains = [branch.chain for branch in plan.branches if operation in branch.chain]
    position = chains[0].index(operation)
    return chains[0][:position], [chain[position + 1 :] for chain in chains]


def _taken(operation: Operation, guards: Mapping[Operation, _Guard], plan: Plan) -> TakenFields:
    """The fields that other rules of the same kind take. Hiding makes up for no delete, nor the reverse."""
    above, below = _neighbours(operation, plan)
    by_output = []
    for later in below:
        rules = [
            (rule.effects, guards[rule])
            for rule in (*above, operation, *later)
            if rule in guards and (rule is operation or _makes_up_for(rule, operation))
        ]
        if guards[operation].decides:
            names = [path for _, guard in rules if guard.decides for path in guard.paths]
            by_output.append(FieldSelection(tuple(names)))
            continue
        names = [path for effects, guard in rules if not _erases(effects) for path in guard.paths]
        names += [path for effects, _ in rules if effects.creates for path in effects.writes]
        selections = filter(None, (effects.hiding_patterns for effects, _ in rules))
        patterns = [pattern for selection in selections if selection.nested for pattern in selection.patterns]
        by_output.append(FieldSelection(tuple(names), tuple(patterns)))
    return TakenFields(by_output, plan.pipeline.case_sensitive)


def _makes_up_for(rule: Operation, operation: Operation) -> bool:
    """Whether the rule takes its fields in every record that the operation meets."""
    if isinstance(rule, Decision) or rule.effects.spread:
        return False
    when, own = rule.effects.when, operation.effects.when
    return not when or bool(own and own.expression.text == when.expression.text)


def _key_check(effects: Effects, plan: Plan) -> KeyCheck | None:
    if not (formulas := [formula for formula in effects.formulas if "key" in formula.metadata]):
        return None
    case_sensitive, paths = plan.pipeline.case_sensitive, _key_paths(effects)
    erasing = [rule.effects for rule in plan.operations if _erases(rule.effects)]
    taken = FieldSelection((*paths, *(path for other in erasing for path in _key_paths(other))))
    texts = frozenset(
        text
        for formula in formulas
        for names, compared in formula.expression.compared_texts().items()
        if FieldPath(names).folded(False) == ("_kafka", "key")
        for text in compared
    )
    # A list looks at a wrapped key itself, and so does an expression that names the envelope's payload.
    opens = effects.listed or any("payload" in formula.expression.text for formula in formulas)
    return KeyCheck(paths, None if opens else texts, TakenFields([taken], case_sensitive), case_sensitive)


def _header_check(effects: Effects, plan: Plan) -> HeaderCheck | None:
    if not (names := [path.names[0] for path in _header_paths(effects) if not path.quoted_names]):
        return None
    erasing = [effects, *(rule.effects for rule in plan.operations if _erases(rule.effects))]
    return HeaderCheck(names, frozenset(path.names[0] for rule in erasing for path in _header_paths(rule)))


def _header_paths(effects: Effects) -> list[FieldPath]:
    return [path for formula in effects.formulas for path in formula.header_reads]


def _key_paths(effects: Effects) -> list[FieldPath]:
    if effects.listed and effects.listed.is_of_key:
        field = effects.listed.field
        return [replace(field, parts=field.parts[2:])] if field.parts[2:] else []
    return [path for formula in effects.formulas for path in formula.key_reads]


def _erases(effects: Effects) -> bool:
    return effects.stops is Verdict.DELETED


def _guarded(effects: Effects) -> tuple[FieldPath, ...]:
    return effects.reads if _erases(effects) else effects.hides


def _slashed(paths: Sequence[FieldPath]) -> Iterator[Mixup]:
    """Yields a mixup for each path with a slash. A name may hold one, so only a record can tell."""
    for path in paths:
        meant = FieldPath(tuple(piece for name in path.names for piece in name.split("/")))
        if meant.names != path.names and not path.is_quoted:
            advice = f"write {meant} for the nested field, and {path.quoted()} for a name with a slash"
            yield Mixup(path, meant, f"a slash does not separate the parts of {path}; {advice}")


def _flattened(effects: Effects) -> Iterator[Mixup]:
    """Yields a mixup for an exploded array under a flattened name, whose records would be lost."""
    for path, _ in effects.moves if effects.multiplies else ():
        if path.names[1:] and not path.is_quoted:
            meant = FieldPath((".".join(path.names),))
            message = f"the record has a field whose own name spells {path}; write {meant}"
            yield Mixup(path, meant, message, is_flattened=True)


def _left_outside(unwrap: Operation, plan: Plan) -> Iterator[Mixup]:
    """Yields a mixup for each field read below an unwrap, which is null if it lay only in the envelope."""
    if not unwrap.effects.unwraps or unwrap.effects.envelope:
        return  # The fields of a known envelope are checked when the file is loaded.
    inner, mixups = unwrap.effects.moves[0].old, dict[FieldPath, Mixup]()
    for branch in (branch for branch in plan.branches if unwrap in branch.chain):
        below = branch.chain[branch.chain.index(unwrap) :]
        readers = [operation.effects.inputs for operation in below]
        readers.append(tuple(branch.reads))
        for position, paths in enumerate(readers):
            made = [path for operation in below[1:position] for path in _made_by(operation.effects)]
            for path in paths:
                if path.parts and not path.is_quoted and not any(map(path.overlaps, made)):
                    message = (
                        f"{path} lies outside {inner}, so it is gone below {unwrap.step}; copy it above that "
                        f"step with field_adder: {{field: {inner}.{path}, expression: {path}}}, or write "
                        f"{path.quoted()} if the new record's field is meant"
                    )
                    moves = [operation for operation in below[:position] if operation.effects.moves]
                    for named in traced_back([path], moves):
                        mixups[named] = Mixup(named, path, message)
    yield from mixups.values()


def _made_by(effects: Effects) -> list[FieldPath]:
    """The fields that an operation brings into the record."""
    return [*(effects.writes if effects.creates else ()), *(new for _, new in effects.moves if new.parts)]


def _wrapped(operation: Operation, plan: Plan) -> Iterator[Mixup]:
    """Yields a mixup for each field of a delete above an unwrap, which may lie inside the envelope."""
    if not _erases(operation.effects):
        return
    mixups: dict[FieldPath, Mixup] = {}
    for below in _neighbours(operation, plan)[1]:
        for position, unwrap in enumerate(below, 1):
            for path in operation.effects.reads if unwrap.effects.unwraps else ():
                moves = [step for step in below[:position] if step.effects.moves]
                for meant in traced_back([path], moves) if path.parts and not path.is_quoted else ():
                    message = (
                        f"{path} lies inside the envelope that {unwrap.step} takes off; move the rule below "
                        f"that step, or write {path.quoted()} if the envelope's field is meant"
                    )
                    mixups[meant] = Mixup(path, meant, message)
    yield from mixups.values()
