"""Builds the output of `explain --json`: each output's fields, with their sources and their treatment."""

from collections.abc import Sequence
from typing import Any

from worker.authoring.explained_fields import explained_fields, message_part
from worker.planning.lineage import TIMESTAMP, Lineage, Traced, lineage, traced_leaves
from worker.planning.outline import NamedFields
from worker.planning.plan import Branch, Plan
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.tables.remote import RemoteSource

Json = dict[str, Any]


def inventory(plan: Plan, schema: Schema | None, also: Sequence[FieldPath] = ()) -> Json:
    """The input's fields in `also` are listed by name, whether or not a step names them."""
    pipeline, letters = plan.pipeline, plan.pipeline.dead_letter
    source = pipeline.input
    return {
        "pipeline": pipeline.name,
        "input": {"topics": source.topics, "pattern": source.pattern, "format": source.format},
        "outputs": [_output(branch, schema, also) for branch in plan.branches],
        "dead_letter": letters and {"topic": letters.topic, "include_record": letters.include_record},
    }


def _output(branch: Branch, schema: Schema | None, also: Sequence[FieldPath]) -> Json:
    named = NamedFields([branch])
    named.of_input += also
    example = named.input_outline(schema).make_example(Traced.input)
    try:
        traced = lineage(branch, named, example)
    except RecordError:
        traced = Lineage({}, None, None)  # The explained fields then say why.
    # A field of the input that the output lacks is listed too, as removed and without sources.
    fields: dict[str, Value] = {str(path): None for path, _ in traced_leaves(example)}
    fields |= {str(path): leaf for path, leaf in traced.fields.items()}
    parts: dict[str, tuple[FieldPath, Value]] = {
        message_part(path): (path, leaf) for path, leaf in traced.message.items() if leaf
    }
    if branch.aggregate and branch.output.timestamp == "keep":
        parts["the timestamp"] = TIMESTAMP, None  # It is the window's start, and no record's timestamp.
    output: Json = {
        "topic": branch.output.topic,
        "format": branch.output.format,
        "steps": [{"step": operation.step, "does": operation.text} for operation in branch.chain],
        "fields": [],
        "message": [],
        "notes": [],
        "requests": [
            {"connection": table.connection, "step": operation.step, "sources": _sources(request)}
            for operation, request in traced.requests.items()
            for table in operation.effects.tables
            if isinstance(table, RemoteSource)
        ],
    }
    for subject, label, how in explained_fields(branch, schema, also):
        described = {"treatment": label, "how": how}
        if subject in fields:
            output["fields"].append({"field": subject, **described, "sources": _sources(fields[subject])})
        elif subject in parts:
            path, leaf = parts[subject]
            output["message"].append({"field": str(path), **described, "sources": _sources(leaf)})
        else:
            output["notes"].append({"about": subject, **described})
    return output


def _sources(leaf: Value) -> list[Json]:
    return [
        {
            "field": str(FieldPath(source.path.parts + source.inner)),
            "table": source.table or None,
            "treatment": exposure.treatment.label,
            "how": exposure.treatment.phrase,
            "hidden": exposure.treatment.hidden,
        }
        for source, exposure in (leaf.sources.items() if isinstance(leaf, Traced) else ())
    ]
