"""Applies an output's delete rules to what it has published, where the output still shows enough."""

from base64 import b64decode
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import NamedTuple, TypeAlias

from worker.config.spec import Pipeline
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.formats.connect_times import raw_times
from worker.formats.message_keys import scalar_key, text_if_utf8
from worker.operations.effects import FieldSelection, ValueList, Verdict
from worker.operations.misses import MissCheck
from worker.operations.operation import Gate, Operation
from worker.operations.scope import Scope
from worker.planning.field_flow import Place, needed_for, places_after
from worker.planning.plan import Branch
from worker.planning.state_erasure import is_aggregated_away, key_places, steps_that_mix_subjects
from worker.records.editing import setter
from worker.records.errors import RecordError
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.recoded import oracle_number
from worker.records.types import BINARY
from worker.records.values import Record, Typed, Value
from worker.schemas.model import EnumNames
from worker.sql.java.numbers import double_text
from worker.tables.matching import number_key

_LARGEST_SCALE = 18


class Published(NamedTuple):
    """A message that an output has written."""

    key: bytes | None
    value: Record
    scope: Scope


# Whether a published record matches a rule. None if the record does not show it.
Test: TypeAlias = Callable[[Published], bool | None]


class PublishedTest(NamedTuple):
    method: str
    test: Test
    # If not, the input record decides, for as long as there is one.
    is_exact: bool
    # For each field that the rule reads, where the test looks for it.
    places: dict[FieldPath, FieldPath]
    # The listed values that a record which matches is about.
    subjects: Callable[[Published], Iterable[str]]
    has_digest_in_key: bool = False


def delete_rules(branch: Branch) -> list[Gate]:
    gates = [operation for operation in branch.chain if isinstance(operation, Gate)]
    return [gate for gate in gates if gate.effects.stops is Verdict.DELETED and gate.effects.is_rule]


def published_test(
    rule: Gate, branch: Branch, pipeline: Pipeline, check: MissCheck | None = None, aliases: EnumNames = ()
) -> PublishedTest | None:
    """Builds a rule's test for published records, or returns None if only the input can tell.

    A test raises RecordError where the rule or its `check` would.
    """
    if rule not in branch.below_aggregates and rule.effects.listed and rule.effects.listed.is_of_key:
        return _by_key_in_group(rule, branch, pipeline)
    return _test_of_fields(rule, check, branch, pipeline, aliases) or _by_key_digest(rule, branch, pipeline)


def rules_to_judge(branch: Branch) -> list[Gate]:
    """The delete rules, without those whose subjects an aggregate has left nothing of but sums."""
    return [rule for rule in delete_rules(branch) if not is_aggregated_away(rule, branch)]


def why_state_is_needed(branch: Branch, pipeline: Pipeline) -> str | None:
    """Why only the steps' state could tell which of an output's records hold something of a subject."""
    for rule in rules_to_judge(branch):
        for step in steps_that_mix_subjects(rule, branch, pipeline.case_sensitive):
            return f"{step.step} may have put one subject's values into the record of another"
        if (
            branch.aggregate
            and rule not in branch.below_aggregates
            and not published_test(rule, branch, pipeline)
        ):
            return f"the results of {branch.aggregate.step} may be about one subject, without showing which"
    return None


def _by_key_in_group(rule: Gate, branch: Branch, pipeline: Pipeline) -> PublishedTest | None:
    """For a rule on the message's key, where an aggregate's result has that key in a field."""
    listed, places = rule.effects.listed, key_places(rule, branch, pipeline.case_sensitive)
    if not (listed and places) or (places[0].digest and not listed.is_exact):
        return None
    if places[0].digest:
        return _by_digest(rule, None, places[0], [], pipeline, ())
    find = finder(places[0].path.parts, pipeline.case_sensitive, twins=True)

    def subjects(shown: Published) -> list[str]:
        value = find(shown.value)
        return [] if value is MISSING else list(listed.found_in(text_if_utf8(value)))

    return PublishedTest("value", lambda shown: bool(subjects(shown)), False, {}, subjects)


def _test_of_fields(
    rule: Gate, check: MissCheck | None, branch: Branch, pipeline: Pipeline, aliases: EnumNames
) -> PublishedTest | None:
    position, output = branch.chain.index(rule), branch.output
    effects = rule.effects
    sources, later = needed_for(effects.reads, branch.chain[:position]), branch.chain[position + 1 :]
    shown = {part for part in ("key", "headers", "timestamp") if getattr(output, part) == "keep"}
    # What was published of a table's row is not what the table says today.
    if any(operation.effects.tables for operation in sources) or any(
        f.metadata - shown for f in effects.formulas
    ):
        return None
    # Each may take fields out of an object that the rule reads, or change them.
    removers = [operation.effects.removal for operation in later if operation.effects.is_remover]
    removers += [operation.effects.rewrites for operation in later]
    selections = [selection for selection in removers if selection]
    places = {path: _published_places(path, later, branch, pipeline.case_sensitive) for path in effects.reads}
    plain = {path: [place for place in found if not place.digest] for path, found in places.items()}
    if all(plain.values()):
        first = {path: found[0].path for path, found in plain.items()}
        # Another field may have had the new name, and a value may have had a type that the output lacks.
        is_exact = (
            all(path == place for path, place in first.items()) and output.format == pipeline.input.format
        )
        is_exact &= all(operation.effects.only_removes for operation in sources)
        is_exact &= not any(operation.effects.spread for operation in later)
        test = _by_value(rule, check, plain, selections, pipeline.case_sensitive)
        compared = [place.path for path in effects.uses for place in plain[path]]
        find = listed_in(effects.listed, compared, pipeline.case_sensitive)
        return PublishedTest("value", test, is_exact, first, lambda shown: find(shown.value, shown.scope))
    if (listed := effects.listed) and listed.is_exact and not effects.when and places[listed.field]:
        # A digest does not show whether it is of an array, or of a null.
        place = places[listed.field][0]
        return _by_digest(rule, check, place, selections, pipeline, aliases)
    return None


def _published_places(
    path: FieldPath, later: Sequence[Operation], branch: Branch, case_sensitive: bool
) -> list[Place]:
    """Empty if a record could show another value in the field's stead."""
    places = places_after(path, later, case_sensitive)
    unsure = {place.digest for place in places if place.may_be_replaced}
    return [place for place in places if branch.publishes(place.path) and place.digest not in unsure]


def listed_in(
    listed: ValueList | None, paths: Iterable[FieldPath], case_sensitive: bool
) -> Callable[[Record, Scope], list[str]]:
    """Returns a function that finds a record's listed values in these fields, or else in its key."""
    is_of_key = listed is not None and listed.is_of_key
    places = [listed.field.parts[2:]] if listed and is_of_key else [path.parts for path in paths]
    finders = [finder(parts, case_sensitive, twins=True) for parts in places]

    def find_listed(record: Record, scope: Scope) -> list[str]:
        source = text_if_utf8(scope.metadata(("key",))) if is_of_key else record
        values = [value for find in finders if (value := find(source)) is not MISSING]
        return list(listed.found_in(values)) if listed else []

    return find_listed


def listed_in_input(rule: Gate, branch: Branch, case_sensitive: bool) -> Callable[[Record, Scope], list[str]]:
    """Returns a function that finds the listed values that an input record has when it meets the rule."""
    at_rule = records_at_rule(rule, branch)
    find = listed_in(rule.effects.listed, rule.effects.uses, case_sensitive)
    return lambda record, scope: [text for seen in at_rule(record, scope) for text in find(seen, scope)]


def records_at_rule(rule: Gate, branch: Branch) -> Callable[[Record, Scope], list[Record]]:
    """Returns a function that takes an input record through the steps that make the rule's fields."""
    sources = needed_for(rule.effects.reads, branch.chain[: branch.chain.index(rule)])

    def run_sources(record: Record, scope: Scope, start: int = 0) -> list[Record]:
        for position, operation in enumerate(sources[start:], start + 1):
            result = operation.apply(record, scope)
            if isinstance(result, Verdict):
                return []
            if isinstance(result, list):  # They share the scope here, so each goes all the way in turn.
                return [seen for part in result for seen in run_sources(part, scope, position)]
            record = result
        return [record]

    return run_sources


def _has_regexes(removers: list[FieldSelection]) -> bool:
    return any(pattern.is_regex for remover in removers for pattern in remover.patterns)


def _by_value(
    rule: Gate,
    check: MissCheck | None,
    places: dict[FieldPath, list[Place]],
    removers: list[FieldSelection],
    case_sensitive: bool,
) -> Test:
    listed = rule.effects.listed
    matching = listed.matches if listed and not rule.effects.when else None
    fields = [
        (
            [finder(place.path.parts, case_sensitive, twins=path in rule.effects.uses) for place in found],
            setter(path.names, True),
            # A regex sees the record's own spelling of a name, so a missing field may have been removed.
            _has_regexes(removers) or any(place.may_be_missing for place in found),
        )
        for path, found in places.items()
    ]
    has_moved = any(place.path != path for path, found in places.items() for place in found)
    may_be_hollowed = any(selection.nested or selection.keeps for selection in removers)

    def test(shown: Published) -> bool | None:
        record = shown.value
        view: Record = {} if has_moved else record
        for finders, put, may_be_missing in fields:
            values = [found for find in finders if (found := find(record)) is not MISSING]
            if len(values) > 1:
                return None
            if (value := values[0] if values else MISSING) is MISSING:
                if may_be_missing:
                    return None
            elif may_be_hollowed and type(value) is not str and _holds_objects(value):
                return None
            elif has_moved and matching:
                return matching(value)
            elif has_moved:
                view = put(view, value)
        if rule.condition(view, shown.scope) is True:
            return True
        if check and not (has_moved and view):
            check.inspect(record, record, shown.scope)
        return False

    return test


def _holds_objects(value: Value) -> bool:
    return any(map(_holds_objects, value)) if isinstance(value, list) else isinstance(value, dict)


def _by_digest(
    rule: Gate,
    check: MissCheck | None,
    place: Place,
    removers: list[FieldSelection],
    pipeline: Pipeline,
    aliases: EnumNames,
) -> PublishedTest:
    listed = rule.effects.listed
    assert listed
    assert place.digest
    digests = listed_digests(listed, place.digest, pipeline)
    # An enum's value is hashed under its first name.
    digests |= {place.digest(names[0]): name for names in aliases for name in names if name in listed.texts}
    find = finder(place.path.parts, pipeline.case_sensitive, twins=True)
    may_be_missing = place.may_be_missing or _has_regexes(removers)

    def subjects(value: Value) -> list[str]:
        if isinstance(value, list):
            return [text for element in value for text in subjects(element)]
        return [digests[value]] if isinstance(value, str) and value in digests else []

    def test(shown: Published) -> bool | None:
        value = find(shown.value)
        if subjects(value):
            return True
        if value is MISSING:
            rule.condition({}, shown.scope)  # It may fail a record that lacks its field.
        elif value is not None:
            return None if listed.matches(value) else False  # It may be from before the field was hashed.
        if check:
            check.inspect(shown.value, shown.value, shown.scope)
        return None if value is MISSING and may_be_missing else False

    places = {listed.field: place.path}
    return PublishedTest("digest", test, False, places, lambda shown: subjects(find(shown.value)))


def _by_key_digest(rule: Gate, branch: Branch, pipeline: Pipeline) -> PublishedTest | None:
    """Tests by the output's key, if that is a digest of just the input key's part that the rule reads."""
    listed, key = rule.effects.listed, branch.key
    if not (listed and listed.is_of_key and listed.is_exact and key and key.expression.digest_of):
        return None
    if rule.effects.when:
        return None
    hashed = FieldPath(key.expression.digest_of)
    if hashed.folded(pipeline.case_sensitive) != listed.field.folded(pipeline.case_sensitive):
        return None
    digest = key.expression.evaluate
    digests = listed_digests(listed, digest, pipeline)
    if pipeline.input.key_format == "bytes":
        digests |= {digest(Typed(BINARY, data)): text for text in listed.texts for data in _as_bytes(text)}
    by_key: dict[bytes | None, str] = {scalar_key(digest): text for digest, text in digests.items()}

    def subjects(shown: Published) -> list[str]:
        return [by_key[shown.key]] if shown.key in by_key else []

    return PublishedTest("digest", lambda shown: shown.key in by_key, False, {}, subjects, True)


def _as_bytes(text: str) -> Iterator[bytes]:
    """The keys of bytes that a listed text matches."""
    yield text.encode(errors="surrogatepass")
    with suppress(ValueError):
        yield b64decode(text, validate=True)


def listed_digests(listed: ValueList, digest: Callable[[str], Value], pipeline: Pipeline) -> dict[Value, str]:
    """The listed texts, by the digest of each value that they match."""
    source = pipeline.input
    has_decimals = (KEY_FORMATS[source.key_format] if listed.is_of_key else FORMATS[source.format]).has_schema
    digests = {digest(spelling): text for spelling, text in spellings(listed.texts, has_decimals).items()}
    of_raw: Callable[[Value], Value] = digest
    for raw, text in raw_forms(listed, pipeline):
        with suppress(RecordError):
            digests[of_raw(raw)] = text
    return digests


def raw_forms(listed: ValueList, pipeline: Pipeline) -> Iterator[tuple[Value, str]]:
    """The listed values as Connect's converters hold them, since digests and keys are made of that form.

    A date or time is an integer, and in Avro a number of Oracle's is bytes.
    """
    source = KEY_FORMATS[pipeline.input.key_format] if listed.is_of_key else FORMATS[pipeline.input.format]
    if source.has_schema:
        yield from ((str(raw), text) for text in listed.texts for raw in raw_times(text))
    if (pipeline.input.key_format if listed.is_of_key else pipeline.input.format) == "avro":
        yield from ((raw, text) for text in listed.texts if (raw := oracle_number(text)))


def spellings(texts: Collection[str], has_decimals: bool) -> dict[str, str]:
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
