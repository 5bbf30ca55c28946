"""Applies an output's delete rules to what it has published, where the output still shows enough."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import TypeAlias

from worker.pipeline.message import MessageScope
from worker.pipeline.plan import Branch
from worker.pipeline.spec import Pipeline
from worker.processors.assignment import Assignment
from worker.processors.delete_record import DeleteMatching
from worker.processors.field_mapper import Hash
from worker.processors.field_remover import Prune
from worker.processors.field_renamer import Rename
from worker.processors.formula import Formula
from worker.processors.matching import number_key
from worker.processors.operation import Gate, Operation, Scope, Verdict
from worker.records.editing import setter
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.values import Record, Value
from worker.sql.java.numbers import double_text

# Whether a published record matches a rule. None if the record does not show it.
Test: TypeAlias = Callable[[Record, MessageScope], bool | None]

_DIGEST_OF_A_FIELD = re.compile(
    r"(?i)\s*(pseudonym|md5|sha[12]?)\s*\(\s*(\w|\.|`[^`]*`)+\s*(,\s*\d+\s*)?\)\s*"
)
_LARGEST_SCALE = 18


@dataclass(frozen=True)
class _Place:
    """Where a value that a rule reads has got to, and the digest that it has been through, if any."""

    path: FieldPath
    digest: Callable[[str], Value] | None = None


def delete_rules(branch: Branch) -> list[Gate]:
    return [each for each in branch.chain if isinstance(each, Gate) and each.verdict is Verdict.DELETED]


def published_test(rule: Gate, branch: Branch, pipeline: Pipeline) -> tuple[str, Test] | None:
    """How the rule is judged, in a word, and the test. None if only the input can tell."""
    later = branch.chain[branch.chain.index(rule) + 1 :]
    output, case_sensitive = branch.output, pipeline.case_sensitive
    has_decimals = pipeline.input.format == "avro"
    shown = {"timestamp"} | {part for part in ("key", "headers") if getattr(output, part) == "keep"}
    if any(formula.metadata - shown for formula in rule.formulas):
        return None
    # A regex sees the record's own spelling of a name, so a field that is missing may have been removed.
    is_sure = not any(isinstance(each, Prune) and each.has_regexes for each in later)
    places = {path: _follow(path, later) for path in rule.reads}
    plain = {path: [each.path for each in found if not each.digest] for path, found in places.items()}
    if all(plain.values()):
        return "value", _by_value(
            rule, {path: found[0] for path, found in plain.items()}, case_sensitive, is_sure
        )
    if isinstance(rule, DeleteMatching) and rule.exact and places[rule.field]:
        return "digest", _by_digest(rule, places[rule.field][0], case_sensitive, is_sure, has_decimals)
    return None


def _follow(path: FieldPath, operations: Sequence[Operation]) -> list[_Place]:
    places = [_Place(path)]
    for operation in operations:
        places = [after for place in places for after in _after(place, operation)]
    return places


def _after(place: _Place, operation: Operation) -> list[_Place]:
    path = place.path
    if isinstance(operation, Prune):
        return [place] if _survives(path, operation) else []
    if isinstance(operation, Rename):
        has_positions = any(each.parts != each.names for each in (path, operation.old, operation.new))
        if path.lies_in(operation.old) and not has_positions:
            return [
                replace(place, path=FieldPath(operation.new.parts + path.parts[len(operation.old.parts) :]))
            ]
        return [] if path.overlaps(operation.old) or path.overlaps(operation.new) else [place]
    if isinstance(operation, Hash):
        if not place.digest and [each.folded(False) for each in operation.reads] == [path.folded(False)]:
            return [_Place(operation.target, operation.digest.evaluate)]
        return [] if any(map(path.overlaps, (*operation.reads, operation.target))) else [place]
    kept = [] if operation.affects(path) else [place]
    if isinstance(operation, Assignment) and not place.digest:
        # A replacer writes only where its field exists, which is certain only of the field itself.
        is_written = operation.creates or operation.target.folded(False) == path.folded(False)
        for formula in operation.formulas:
            if is_written and _is_digest_of(formula, operation.reads, path):
                return [*kept, _Place(operation.target, formula.expression.evaluate)]
    return kept


def _is_digest_of(formula: Formula, reads: Sequence[FieldPath], path: FieldPath) -> bool:
    return (
        _DIGEST_OF_A_FIELD.fullmatch(formula.expression.text) is not None
        and [each.folded(False) for each in reads] == [path.folded(False)]
        and not (formula.reads_current and len(formula.expression.references[0]) > 1)
    )


class _NoScope(Scope):
    def metadata(self, names: tuple[str, ...]) -> Value:
        return None


def _survives(path: FieldPath, remover: Prune) -> bool:
    if any(name.overlaps(path) and name.parts != name.names for name in remover.names):
        return False  # Elements may have gone, or moved up.
    if not remover.keeps and any(name.lies_in(path) for name in remover.names):
        return False
    record = setter(path.names, True)({}, marker := object())
    return finder(path.names, True)(remover.apply(record, _NoScope())) is marker


def _by_value(rule: Gate, places: dict[FieldPath, FieldPath], case_sensitive: bool, is_sure: bool) -> Test:
    if is_sure and all(path == place for path, place in places.items()):
        return lambda record, scope: rule.condition(record, scope) is True
    moves = [(finder(new.parts, case_sensitive), setter(old.names, True)) for old, new in places.items()]
    has_moved = any(path != place for path, place in places.items())

    def test(record: Record, scope: MessageScope) -> bool | None:
        view: Record = {}
        for find, put in moves:
            if (value := find(record)) is not MISSING:
                view = put(view, value)
            elif not is_sure:
                return None
        return rule.condition(view if has_moved else record, scope) is True

    return test


def _by_digest(
    rule: DeleteMatching, place: _Place, case_sensitive: bool, is_sure: bool, has_decimals: bool
) -> Test:
    assert place.digest
    digests = frozenset(map(place.digest, _spellings(rule.texts, has_decimals)))
    find = finder(place.path.parts, case_sensitive)

    def holds(value: Value) -> bool:
        return (
            any(map(holds, value)) if isinstance(value, list) else isinstance(value, str) and value in digests
        )

    def test(record: Record, scope: MessageScope) -> bool | None:
        value = find(record)
        return None if value is MISSING and not is_sure else holds(value)

    return test


def _spellings(texts: frozenset[str], has_decimals: bool) -> set[str]:
    """The text that a digest is taken of, for every value that a rule with these texts matches."""
    found = set(texts)
    for text in texts:
        try:
            number = Decimal(text)
        except InvalidOperation:
            continue
        if number.is_finite() and number_key(text) == text and len(text) < 100:
            forms = [double_text(float(number))]
            forms += [f"{number:.{scale}f}" for scale in range(_LARGEST_SCALE + 1) if has_decimals]
            found.update(form for form in forms if number_key(form) == text)
    return found
