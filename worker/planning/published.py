"""Applies an output's delete rules to what it has published, where the output still shows enough."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import NamedTuple, TypeAlias

from worker.config.spec import Pipeline
from worker.engine.scope import MessageScope
from worker.formats.catalog import FORMATS
from worker.planning.plan import Branch
from worker.planning.pushdown import needed_for
from worker.processors.assignment import Assignment
from worker.processors.delete_record import DeleteMatching
from worker.processors.field_mapper import Hash
from worker.processors.field_remover import Prune
from worker.processors.field_renamer import Rename
from worker.processors.formula import Formula
from worker.processors.lookup import Lookup
from worker.processors.operation import Gate, Operation, Scope, Verdict
from worker.records.editing import setter
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.values import Record, Value
from worker.sql.java.numbers import double_text
from worker.tables.matching import number_key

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
    may_be_missing: bool = False  # Though the record had the value, as under a null parent.


class PublishedTest(NamedTuple):
    method: str
    test: Test
    # If not, the input has the last word for as long as it holds the record.
    is_exact: bool


def delete_rules(branch: Branch) -> list[Gate]:
    return [each for each in branch.chain if isinstance(each, Gate) and each.verdict is Verdict.DELETED]


def published_test(rule: Gate, branch: Branch, pipeline: Pipeline) -> PublishedTest | None:
    """None if only the input can tell."""
    position, output = branch.chain.index(rule), branch.output
    sources, later = needed_for(rule.reads, branch.chain[:position]), branch.chain[position + 1 :]
    shown = {"timestamp"} | {part for part in ("key", "headers") if getattr(output, part) == "keep"}
    # What was published of a table's row is not what the table says today.
    if any(isinstance(each, Lookup) for each in sources) or any(f.metadata - shown for f in rule.formulas):
        return None
    removers = [each for each in later if isinstance(each, Prune)]
    places = {path: _follow(path, later) for path in rule.reads}
    plain = {path: [each.path for each in found if not each.digest] for path, found in places.items()}
    if all(plain.values()):
        first = {path: found[0] for path, found in plain.items()}
        # Another field may have had the new name, and a value may have had a type that the output lacks.
        is_exact = (
            all(path == place for path, place in first.items()) and output.format == pipeline.input.format
        )
        is_exact &= all(isinstance(each, Prune) for each in sources)
        return PublishedTest("value", _by_value(rule, first, removers, pipeline.case_sensitive), is_exact)
    if isinstance(rule, DeleteMatching) and rule.exact and places[rule.field]:
        # A digest does not show whether it is of an array, or of a null.
        return PublishedTest("digest", _by_digest(rule, places[rule.field][0], removers, pipeline), False)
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
                return [*kept, _Place(operation.target, formula.expression.evaluate, operation.creates)]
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


def _by_value(
    rule: Gate, places: dict[FieldPath, FieldPath], removers: list[Prune], case_sensitive: bool
) -> Test:
    moves = [(finder(new.parts, case_sensitive), setter(old.names, True)) for old, new in places.items()]
    has_moved = any(path != place for path, place in places.items())
    # A regex sees the record's own spelling of a name, so a field that is missing may have been removed.
    may_be_removed = any(each.has_regexes for each in removers)
    may_be_hollowed = any(each.nested or each.keeps for each in removers)

    matching = rule.matches if isinstance(rule, DeleteMatching) else None

    def test(record: Record, scope: MessageScope) -> bool | None:
        view: Record = {} if has_moved else record
        for find, put in moves:
            if (value := find(record)) is MISSING:
                if may_be_removed:
                    return None
            elif may_be_hollowed and type(value) is not str and _holds_objects(value):
                return None
            elif matching:
                return matching(value)
            elif has_moved:
                view = put(view, value)
        return rule.condition(view, scope) is True

    return test


def _holds_objects(value: Value) -> bool:
    return any(map(_holds_objects, value)) if isinstance(value, list) else isinstance(value, dict)


def _by_digest(rule: DeleteMatching, place: _Place, removers: list[Prune], pipeline: Pipeline) -> Test:
    assert place.digest
    digests = frozenset(map(place.digest, _spellings(rule.texts, FORMATS[pipeline.input.format].has_schema)))
    find = finder(place.path.parts, pipeline.case_sensitive)
    may_be_missing = place.may_be_missing or any(each.has_regexes for each in removers)

    def holds(value: Value) -> bool:
        if isinstance(value, list):
            return any(map(holds, value))
        return isinstance(value, str) and value in digests

    def test(record: Record, scope: MessageScope) -> bool | None:
        value = find(record)
        return None if value is MISSING and may_be_missing else holds(value)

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
