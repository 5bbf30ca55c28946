"""Describes, for `explain`, what becomes of each field and each part of a message in one output."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from worker.config.outputs import HeaderSelection
from worker.formats.json import encode_value
from worker.operations.aggregating import Withholding
from worker.operations.effects import Verdict
from worker.operations.scope import Calculation
from worker.planning.lineage import Alternatives, Lineage, Traced, lineage, traced_leaves
from worker.planning.outline import OTHERS, NamedFields
from worker.planning.plan import Branch
from worker.planning.routes import Route
from worker.records.errors import RecordError
from worker.records.paths import EVERY_TOP_FIELD, MISSING, FieldPath
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.sql.expression import Expression
from worker.sql.treatment import AS_IS, CONDITION, Treatment

_IF_COMPACTED = "only if the topic is compacted"


class ExplainedField(NamedTuple):
    subject: str
    label: str  # One word, such as kept, hashed or removed.
    how: str = ""


def explained_fields(
    branch: Branch, schema: Schema | None, also: Sequence[FieldPath] = ()
) -> list[ExplainedField]:
    named = NamedFields([branch])
    named.of_input += also
    example = named.input_outline(schema).make_example(Traced.input)
    try:
        traced = lineage(branch, named, example)
    except RecordError as error:
        return [ExplainedField("(fields)", "unknown", f"the steps could not be followed: {error}")]
    fields = sorted(
        _fields(traced, dict(traced_leaves(example))),
        key=lambda explained: (explained.label == "removed", OTHERS in explained.subject),
    )
    return [*fields, *_patterns(branch), *_message(branch, traced), *_tombstones(branch)]


def _fields(traced: Lineage, inputs: dict[FieldPath, Value]) -> Iterator[ExplainedField]:
    moved, users = set[FieldPath](), defaultdict[FieldPath, list[str]](list)
    for path, leaf in traced.fields.items():
        field = _field(path, leaf, "replaced" if path in inputs or path in traced.matched else "added")
        yield _with_escapes(field, leaf, traced) if isinstance(leaf, Traced) else field
        variants = leaf.variants if isinstance(leaf, Traced) else []
        sources = [(variant.computation, source) for variant in variants for source in variant.sources]
        moved.update(source.path for computation, source in sources if not computation)
        for used in {source.path for computation, source in sources if computation and not source.table}:
            users[used].append(str(path))
    for part, leaf in traced.message.items():
        for source in leaf.sources if isinstance(leaf, Traced) else ():
            if not source.table:
                users[source.path].append(message_part(part))
    for path in inputs:
        if path not in moved and path not in traced.fields:
            yield ExplainedField(
                str(path), "removed", f"but goes into {', '.join(users[path])}" if users[path] else ""
            )


def _with_escapes(field: ExplainedField, leaf: Traced, traced: Lineage) -> ExplainedField:
    """A field that the steps hide may still reach a part of the message unhidden, as through `_input`."""
    hidden = [
        source
        for source, exposure in leaf.sources.items()
        if exposure.treatment.hidden and exposure.treatment < CONDITION
    ]
    parts = [
        message_part(path)
        for path, part in traced.message.items()
        if isinstance(part, Traced)
        and part.computation
        and any(source in part.sources and not part.sources[source].treatment.hidden for source in hidden)
    ]
    return field._replace(how=f"{field.how}; but goes unhidden into {', '.join(parts)}") if parts else field


def _field(path: FieldPath, leaf: Value, label: str) -> ExplainedField:
    """`label` is for a new value that is not hidden."""
    subject = str(path)
    if leaf is MISSING:
        return ExplainedField(subject, "removed")
    if not isinstance(leaf, Traced):
        return ExplainedField(subject, label, encode_value(leaf).decode())
    if leaf.alternatives:
        return _least_hidden(path, leaf.alternatives, label)
    if leaf.computation:
        return _computed(subject, label, leaf)
    if all(source.path.names == path.names for source in leaf.sources):
        return ExplainedField(subject, "kept")
    return ExplainedField(subject, "renamed", f"from {', or else '.join(map(str, leaf.sources))}")


def _least_hidden(path: FieldPath, alternatives: Alternatives, label: str) -> ExplainedField:
    """A field that is hidden in only some records has the label that it has in the others."""
    first, otherwise, when = alternatives
    one, other = _field(path, first, label), _field(path, otherwise, label)
    is_first_plainer = (_hiding(first), one.label == "kept") <= (_hiding(otherwise), other.label == "kept")
    if not when:
        one, other = (one, other) if is_first_plainer else (other, one)
        return one._replace(how=_joined(one.how, f"or else {other.label} {other.how}".rstrip()))
    if not is_first_plainer:
        exception = f"but {one.label} only when {when}" + (f": {one.how}" if one.how else "")
        return other._replace(how=_joined(other.how, exception))
    rest = "" if otherwise is MISSING else f"; otherwise {other.label} {other.how}".rstrip()
    return one._replace(how=_joined(one.how, f"only when {when}{rest}"))


def _hiding(leaf: Value) -> tuple[int, Treatment]:
    """Orders values from the one that shows most."""
    if not isinstance(leaf, Traced):
        return 2 if leaf is MISSING else 1, CONDITION
    return 0, leaf.treatment if leaf.treatment.hidden else AS_IS


def _joined(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def message_part(path: FieldPath) -> str:
    """Names a part of the message by its path, which starts with `_kafka`."""
    return f"the header {path.names[2]}" if path.names[2:] else f"the {path.names[1]}"


def _computed(subject: str, label: str, leaf: Traced) -> ExplainedField:
    """Describes a computed field. It is labelled as hidden only if every value that goes into it is."""
    computation, treatment = leaf.computation, leaf.treatment
    assert computation
    shown = {
        str(source): exposure.treatment
        for source, exposure in leaf.sources.items()
        if exposure.treatment < CONDITION
    }
    if isinstance(computation, Withholding) and computation.treatment.hidden:
        return ExplainedField(
            subject, computation.treatment.label, f"{computation.text}: {computation.treatment.phrase}"
        )
    if isinstance(computation, Calculation) and treatment.hidden:
        return ExplainedField(subject, treatment.label, f"{computation.text} of {', '.join(shown)}")
    if treatment.hidden:
        is_plain_digest = isinstance(computation, Expression) and computation.digest_of
        return ExplainedField(
            subject, treatment.label, computation.text + ("" if is_plain_digest else f": {treatment.phrase}")
        )
    if any(source_treatment.hidden for source_treatment in shown.values()) or (
        isinstance(computation, Expression) and computation.hides
    ):
        readable = ", ".join(
            source for source, source_treatment in shown.items() if not source_treatment.hidden
        )
        return ExplainedField(
            subject, label, computation.text + (f": it does not hide {readable}" if readable else "")
        )
    return ExplainedField(subject, label, computation.text)


def _patterns(branch: Branch) -> Iterator[ExplainedField]:
    """Describes the rules that take fields whose names are not known beforehand, such as patterns."""
    for operation in branch.chain:
        if operation.effects.unwraps:
            yield ExplainedField(
                f"(all but {operation.effects.moves[0].old})", "removed", f"by {operation.step}"
            )
        when, spread = operation.effects.when, operation.effects.spread
        by = f"by {operation.step}" + (f", only when {when.expression.text}" if when else "")
        if spread and spread.old == EVERY_TOP_FIELD:
            yield ExplainedField("(any nested field)", "renamed", f"to a flat name, {by}")
        if removal := operation.effects.removal:
            reach = f"{'at any depth' if removal.nested else 'at the top level'}, {by}"
            for pattern in removal.patterns:
                if when and not removal.keeps:
                    yield ExplainedField(f"({pattern.text})", "kept", f"but removed {reach}")
                else:
                    yield ExplainedField(f"({pattern.text})", "kept" if removal.keeps else "removed", reach)


def _message(branch: Branch, traced: Lineage) -> Iterator[ExplainedField]:
    if branch.output.root:
        yield ExplainedField("the value", "replaced", f"by the field {branch.output.root} alone")
    if traced.topic:
        yield _computed("the topic", "computed", traced.topic)
    if traced.key and traced.key.computation:
        yield _computed("the key", "replaced", traced.key)
    else:
        yield ExplainedField("the key", "kept" if traced.key else "removed")
    if not isinstance(headers := branch.output.headers, HeaderSelection):
        yield ExplainedField("the headers", "kept" if headers == "keep" else "removed")
    else:
        exceptions = f"all but {', '.join(headers.listed)}" if headers.listed else ""
        yield ExplainedField("the headers", "kept" if headers.keeps_unlisted else "removed", exceptions)
    yield from (_computed(f"the header {name}", "added", leaf) for name, leaf in traced.headers.items())
    if branch.aggregate and branch.output.timestamp == "keep":
        yield ExplainedField("the timestamp", "replaced", "by the window's start")
    elif not traced.timestamp:
        yield ExplainedField("the timestamp", "replaced", "by the time of writing")
    elif traced.timestamp.computation:
        yield _computed("the timestamp", "replaced", traced.timestamp)
    else:
        yield ExplainedField("the timestamp", "kept")


def _tombstones(branch: Branch) -> Iterator[ExplainedField]:
    output, route = branch.output, branch.route
    is_undecided = (
        branch.keeps_keys_together
        and output.compacted is None
        and output.tombstones is None
        and not branch.passes_tombstones
    )
    if branch.passes_tombstones or is_undecided:
        limits = [_IF_COMPACTED] * is_undecided + [
            f"only where {condition}" for condition in _route_texts(route)
        ]
        limits += (
            ["only for keys that the topic holds"] * route.depends_on_record * (output.compacted is not False)
        )
        yield ExplainedField("tombstones", "kept", ", and ".join(limits))
    else:
        yield ExplainedField("tombstones", "removed")
    may_erase = branch.keeps_keys_together and output.compacted is not False and output.tombstones != "none"
    erased = ("removed", "" if output.compacted else _IF_COMPACTED) if may_erase else ("kept", "")
    if any(operation.effects.stops is Verdict.DELETED for operation in branch.below_aggregates):
        yield ExplainedField("a deleted key's past", *erased)
    if route.depends_on_record and output.unmatched:
        yield ExplainedField(
            "an unmatched key's past", *(erased if output.unmatched == "erase" else ("kept", ""))
        )


def _route_texts(route: Route) -> Iterator[str]:
    yield from (part.expression.text for part in route.parts)
    yield from (f"not ({' and '.join(_route_texts(rival))})" for rival in route.rivals)
