"""Applies an output's delete rules to what it has published, where the output still shows enough."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import NamedTuple, TypeAlias

from worker.config.spec import Pipeline
from worker.formats.catalog import FORMATS
from worker.planning.plan import Branch
from worker.planning.pushdown import needed_for
from worker.processors.effects import FieldSelection, ValueList, Verdict
from worker.processors.operation import Gate, Operation, Scope
from worker.records.editing import Creates, setter
from worker.records.names import EVERY_FIELD
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.values import Record, Value
from worker.sql.java.numbers import double_text
from worker.tables.matching import number_key

# Whether a published record matches a rule. None if the record does not show it.
Test: TypeAlias = Callable[[Record, Scope], bool | None]

_LARGEST_SCALE = 18


@dataclass(frozen=True)
class _PublishedValue:
    """Where a value that a rule reads has got to, and the digest that it has been through, if any."""

    path: FieldPath
    digest: Callable[[str], Value] | None = None
    may_be_missing: bool = False  # Though the record had the value, as under a null parent.


class PublishedTest(NamedTuple):
    method: str
    test: Test
    # If not, the input record decides, for as long as there is one.
    is_exact: bool
    # For each field that the rule reads, where the test looks for it.
    places: dict[FieldPath, FieldPath]
    # The listed values that a record which matches is about.
    subjects: Callable[[Record], Iterable[str]]


def delete_rules(branch: Branch) -> list[Gate]:
    gates = [each for each in branch.chain if isinstance(each, Gate)]
    return [each for each in gates if each.effects.stops is Verdict.DELETED and each.effects.is_rule]


def published_test(rule: Gate, branch: Branch, pipeline: Pipeline) -> PublishedTest | None:
    """None if only the input can tell."""
    position, output = branch.chain.index(rule), branch.output
    effects = rule.effects
    sources, later = needed_for(effects.reads, branch.chain[:position]), branch.chain[position + 1 :]
    shown = {part for part in ("key", "headers", "timestamp") if getattr(output, part) == "keep"}
    # What was published of a table's row is not what the table says today.
    if any(each.effects.tables for each in sources) or any(f.metadata - shown for f in effects.formulas):
        return None
    removers = [each.effects.removal for each in later if each.effects.only_removes and each.effects.removal]
    places = {path: _follow(path, later, pipeline.case_sensitive) for path in effects.reads}
    plain = {path: [each.path for each in found if not each.digest] for path, found in places.items()}
    if all(plain.values()):
        first = {path: found[0] for path, found in plain.items()}
        # Another field may have had the new name, and a value may have had a type that the output lacks.
        is_exact = (
            all(path == place for path, place in first.items()) and output.format == pipeline.input.format
        )
        is_exact &= all(each.effects.only_removes for each in sources)
        test = _by_value(rule, first, removers, pipeline.case_sensitive)
        subjects = listed_in(effects.listed, first.values(), pipeline.case_sensitive)
        return PublishedTest("value", test, is_exact, first, subjects)
    if (listed := effects.listed) and listed.is_exact and places[listed.field]:
        # A digest does not show whether it is of an array, or of a null.
        place = places[listed.field][0]
        return _by_digest(listed, place, removers, pipeline)
    return None


def listed_in(
    listed: ValueList | None, paths: Iterable[FieldPath], case_sensitive: bool
) -> Callable[[Record], list[str]]:
    """Gives what finds the listed values that a record has in these fields."""
    finders = [finder(path.parts, case_sensitive) for path in paths]

    def find_listed(record: Record) -> list[str]:
        values = [value for find in finders if (value := find(record)) is not MISSING]
        return list(listed.found_in(values)) if listed else []

    return find_listed


def listed_in_input(rule: Gate, branch: Branch, case_sensitive: bool) -> Callable[[Record, Scope], list[str]]:
    """As `listed_in`, for an input record. It runs the steps that make the rule's field."""
    sources = needed_for(rule.effects.reads, branch.chain[: branch.chain.index(rule)])
    find = listed_in(rule.effects.listed, rule.effects.uses, case_sensitive)

    def find_listed(record: Record, scope: Scope) -> list[str]:
        records = [record]
        for operation in sources:
            results, records = [operation.apply(each, scope) for each in records], []
            for result in results:
                if not isinstance(result, Verdict):
                    records += result if isinstance(result, list) else [result]
        return [text for each in records for text in find(each)]

    return find_listed


def plain_places(path: FieldPath, operations: Sequence[Operation], case_sensitive: bool) -> list[FieldPath]:
    """Where the field's value is, unchanged, after these operations."""
    return [each.path for each in _follow(path, operations, case_sensitive) if not each.digest]


def _follow(path: FieldPath, operations: Sequence[Operation], case_sensitive: bool) -> list[_PublishedValue]:
    places = [_PublishedValue(path)]
    for operation in operations:
        places = [after for place in places for after in _after(place, operation, case_sensitive)]
    return places


def _after(place: _PublishedValue, operation: Operation, case_sensitive: bool) -> list[_PublishedValue]:
    path, effects = place.path, operation.effects
    if effects.only_removes and effects.removal:
        return [place] if _survives(path, effects.removal, case_sensitive) else []
    # A rule that saw a whole array is not answered by one of its elements.
    for old, new in () if effects.multiplies else effects.moves[:1]:
        if path.lies_in(old) and all(_is_plain(each) for each in (path, old, new)):
            return [replace(place, path=FieldPath(new.parts + path.parts[len(old.parts) :]))]
    changed = (
        *effects.targets,
        *(move.old for move in effects.moves),
        *(effects.removal.names if effects.removal else ()),
    )
    kept = [] if any(map(path.overlaps, changed)) else [place]
    if (digest := effects.digest) and not place.digest and digest.source.folded(False) == path.folded(False):
        [target] = effects.writes
        # A replacer writes only where its field exists, which is certain only of the field itself.
        if effects.creates or target.folded(False) == path.folded(False):
            return [*kept, _PublishedValue(target, digest.of, effects.creates is Creates.MISSING)]
    return kept


def _is_plain(path: FieldPath) -> bool:
    return not path.has_positions and EVERY_FIELD not in path.parts


def _survives(path: FieldPath, removal: FieldSelection, case_sensitive: bool) -> bool:
    if any(name.overlaps(path) and name.has_positions for name in removal.names):
        return False  # Elements may have gone, or moved up.
    is_matched = any(map(removal.matches, path.names if removal.nested else path.names[:1]))
    if removal.keeps:
        return is_matched or any(name.covers(path, case_sensitive) for name in removal.names)
    may_match = bool(removal.patterns) and EVERY_FIELD in path.parts
    return not (is_matched or may_match or any(map(path.overlaps, removal.names)))


def _has_regexes(removers: list[FieldSelection]) -> bool:
    return any(pattern.is_regex for each in removers for pattern in each.patterns)


def _by_value(
    rule: Gate, places: dict[FieldPath, FieldPath], removers: list[FieldSelection], case_sensitive: bool
) -> Test:
    moves = [(finder(new.parts, case_sensitive), setter(old.names, True)) for old, new in places.items()]
    has_moved = any(path != place for path, place in places.items())
    # A regex sees the record's own spelling of a name, so a field that is missing may have been removed.
    may_be_removed = _has_regexes(removers)
    may_be_hollowed = any(each.nested or each.keeps for each in removers)
    matching = rule.effects.listed and rule.effects.listed.matches

    def test(record: Record, scope: Scope) -> bool | None:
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


def _by_digest(
    rule: ValueList, place: _PublishedValue, removers: list[FieldSelection], pipeline: Pipeline
) -> PublishedTest:
    assert place.digest
    spellings = _spellings(rule.texts, FORMATS[pipeline.input.format].has_schema)
    digests = {place.digest(spelling): text for spelling, text in spellings.items()}
    find = finder(place.path.parts, pipeline.case_sensitive)
    may_be_missing = place.may_be_missing or _has_regexes(removers)

    def subjects(value: Value) -> list[str]:
        if isinstance(value, list):
            return [text for each in value for text in subjects(each)]
        return [digests[value]] if isinstance(value, str) and value in digests else []

    def test(record: Record, scope: Scope) -> bool | None:
        value = find(record)
        return None if value is MISSING and may_be_missing else bool(subjects(value))

    places = {rule.field: place.path}
    return PublishedTest("digest", test, False, places, lambda record: subjects(find(record)))


def _spellings(texts: Collection[str], has_decimals: bool) -> dict[str, str]:
    """The text that a digest is taken of, for every value that a rule with these texts matches."""
    found: dict[str, str] = {}
    for text in texts:
        try:
            number = Decimal(text)
        except InvalidOperation:
            continue
        if number.is_finite() and number_key(text) == text and len(text) < 100:
            forms = [double_text(float(number))]
            forms += [f"{number:.{scale}f}" for scale in range(_LARGEST_SCALE + 1) if has_decimals]
            found.update((form, text) for form in forms if number_key(form) == text)
    return found | {text: text for text in texts}
