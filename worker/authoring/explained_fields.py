"""Describes, for `explain`, what becomes of each field and each part of a message in one output."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from worker.config.outputs import HeaderSelection
from worker.formats.json import encode_value
from worker.operations.aggregating import Withholding
from worker.operations.effects import Verdict
from worker.operations.scope import Calculation
from worker.planning.lineage import Lineage, Traced, lineage, traced_leaves
from worker.planning.outline import OTHERS, NamedFields
from worker.planning.plan import Branch
from worker.planning.routes import Route
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.sql.expression import Expression
from worker.sql.treatment import CONDITION

_IF_COMPACTED = "only if the topic is compacted"


class ExplainedField(NamedTuple):
    subject: str
    label: str  # One word, such as kept, hashed or removed.
    how: str = ""


def explained_fields(branch: Branch, schema: Schema | None) -> list[ExplainedField]:
    named = NamedFields([branch])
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
        label = "replaced" if path in inputs else "added"
        if not isinstance(leaf, Traced):
            yield ExplainedField(str(path), label, encode_value(leaf).decode())
        elif leaf.computation:
            yield _with_escapes(_computed(str(path), label, leaf), leaf, traced)
            for used in {origin.path for origin in leaf.sources if not origin.table}:
                users[used].append(str(path))
        else:
            moved.update(source.path for source in leaf.sources)
            is_kept = all(source.path.names == path.names for source in leaf.sources)
            origins = f"from {', or else '.join(map(str, leaf.sources))}"
            yield (
                ExplainedField(str(path), "kept")
                if is_kept
                else ExplainedField(str(path), "renamed", origins)
            )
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
        if removal := operation.effects.removal:
            reach = f"{'at any depth' if removal.nested else 'at the top level'}, by {operation.step}"
            for pattern in removal.patterns:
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
