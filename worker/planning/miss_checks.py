"""Which operations must not miss a field, and what each record is searched for on their behalf."""

from collections.abc import Iterator, Sequence

from worker.planning.plan import Plan
from worker.planning.pushdown import traced_back
from worker.processors.effects import Effects, Verdict
from worker.processors.misses import MissCheck, Mixup
from worker.processors.operation import Operation
from worker.records.paths import FieldPath


def miss_checks(plan: Plan) -> Iterator[tuple[Operation, MissCheck]]:
    """For each operation that hides or erases, or brings a value to where another does."""
    rules = {each: each.effects for each in plan.operations if each.effects.is_rule}
    guarded = [path for effects in rules.values() for path in _guarded(effects)]
    compared: list[FieldPath] = []  # The fields that decide a later delete.
    for operation, effects in reversed(rules.items()):
        moved = [old for old, new in effects.moves if any(map(new.overlaps, guarded))]
        decides = any(path.overlaps(each) for path in effects.targets for each in compared)
        feeding = effects.reads if decides else ()
        guarded += (*moved, *feeding)
        compared += effects.sources if decides or _erases(effects) else ()
        if effects.unwraps or effects.multiplies:
            fields, mixups = [], [*_flattened(effects)]  # It finds the other causes itself.
        else:
            fields = [path for path in dict.fromkeys((*_guarded(effects), *moved, *feeding)) if path.parts]
            mixups = [*_slashed(fields), *_wrapped(operation, plan)]
        formulas = effects.formulas if _erases(effects) else ()
        key_paths = [path for formula in formulas for path in formula.key_reads]
        reads_key = any("key" in formula.metadata for formula in formulas)
        removal = effects.removal
        patterns = removal if removal and removal.patterns and not removal.keeps else None
        if fields or mixups or reads_key or patterns:
            case_sensitive = plan.pipeline.case_sensitive
            yield operation, MissCheck(fields, key_paths, patterns, case_sensitive, mixups, reads_key)


def _erases(effects: Effects) -> bool:
    return effects.stops is Verdict.DELETED


def _guarded(effects: Effects) -> tuple[FieldPath, ...]:
    return effects.reads if _erases(effects) else effects.hides


def _slashed(paths: Sequence[FieldPath]) -> Iterator[Mixup]:
    """A name may well hold a slash, so only a record shows that a path was meant."""
    for path in paths:
        meant = FieldPath(tuple(piece for name in path.names for piece in name.split("/")))
        if meant.names != path.names and not path.is_quoted:
            advice = f"write {meant} for the nested field, and {path.quoted()} for a name with a slash"
            yield Mixup(path, meant, f"a slash does not separate the parts of {path}; {advice}")


def _flattened(effects: Effects) -> Iterator[Mixup]:
    """An array that is not found gives no records, so they would be lost."""
    for path, _ in effects.moves if effects.multiplies else ():
        if path.names[1:] and not path.is_quoted:
            meant = FieldPath((".".join(path.names),))
            message = f"the record has a field whose own name spells {path}; write {meant}"
            yield Mixup(path, meant, message, is_flattened=True)


def _wrapped(operation: Operation, plan: Plan) -> Iterator[Mixup]:
    """An envelope may have any field, so only a record shows that a delete meant one inside it."""
    if not _erases(operation.effects):
        return
    mixups: dict[FieldPath, Mixup] = {}
    for chain in (branch.chain for branch in plan.branches if operation in branch.chain):
        below = chain[chain.index(operation) + 1 :]
        for position, unwrap in enumerate(below, 1):
            for path in operation.effects.reads if unwrap.effects.unwraps else ():
                moves = [each for each in below[:position] if each.effects.moves]
                for meant in traced_back([path], moves) if path.parts and not path.is_quoted else ():
                    message = (
                        f"{path} lies inside the envelope that {unwrap.step} takes off; move the rule below "
                        f"that step, or write {path.quoted()} if the envelope's field is meant"
                    )
                    mixups[meant] = Mixup(path, meant, message)
    yield from mixups.values()
