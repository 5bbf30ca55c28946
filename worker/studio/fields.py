"""Gathers what the page shows of one field: its entry in the inventory, its steps and its sample values."""

from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from worker.authoring.inventory import Json, inventory
from worker.authoring.samples import Result, Shown
from worker.operations.operation import Operation
from worker.planning.field_flow import traced_back
from worker.planning.outline import OTHERS
from worker.planning.plan import Branch
from worker.records.paths import FieldPath
from worker.studio import records
from worker.studio.diagram import Diagram, Row, diagram
from worker.studio.workspace import Run

_SAMPLES_SEARCHED, _VALUES_SHOWN, _MOST_UNNAMED = 50, 5, 1_000


class SampleValues(NamedTuple):
    result: int
    before: list[str]  # Of the field's sources.
    after: list[str]
    is_sent: bool  # To this output.


def field_details(run: Run, output: int, name: str) -> dict[str, Any]:
    """The values for the template. Its `field` is None if the output has no such field."""
    listed = _by_field(run.diagrams[output])
    unnamed = _unnamed(run, output) if OTHERS in name or name not in listed else {}
    if (row := listed.get(name) or unnamed.get(name)) is None or row.target is None:
        return {"field": None}
    sources = [source["field"] for source in row.target["sources"] if not source["table"]]
    is_field = OTHERS not in name and not name.startswith("_kafka.")
    plan, described = run.engine.plan, run.inventory["outputs"][output]
    steps = _steps(plan.branches[output], name, row, plan.pipeline.case_sensitive) if is_field else []
    parent = name.removesuffix(OTHERS)
    return {
        "field": name,
        "output": output,
        "topic": described["topic"],
        "row": row,
        "steps": steps,
        "members": {
            other: unnamed[other] for other in unnamed if OTHERS in name and other.startswith(parent)
        },
        "values": _sample_values(run, described, sources or [name], name),
        "is_editable": is_field,
    }


def _by_field(drawn: Diagram) -> dict[str, Row]:
    return {row.target["field"]: row for row in drawn.rows if row.target}


def _unnamed(run: Run, output: int) -> dict[str, Row]:
    """The samples' fields that no step names, each with what the inventory says of it when asked."""
    searched = run.results[:_SAMPLES_SEARCHED]
    paths = {FieldPath(path.names): None for result in searched for path in records.fields_of(result.before)}
    asked = inventory(run.engine.plan, run.schema, [*paths][:_MOST_UNNAMED])["outputs"][output]
    listed = _by_field(run.diagrams[output])
    rows = _by_field(diagram(asked))
    return {name: row for name, row in rows.items() if name not in listed and OTHERS not in name}


def _steps(branch: Branch, name: str, row: Row, case_sensitive: bool) -> list[Operation]:
    """The operations that write, move or remove a field, or a field that it is made of."""
    paths, steps = [FieldPath.parse(name)], list[Operation]()
    if row.tone == "removed":
        return [step for step in branch.chain if step.effects.discards(paths[0], case_sensitive)][:1]
    for operation in reversed(branch.chain):
        earlier = traced_back(paths, [operation])
        is_written = any(written.overlaps(path) for written in operation.effects.writes for path in paths)
        if is_written or set(earlier) != set(paths):
            steps.insert(0, operation)
        paths = earlier
    return steps


def _sample_values(run: Run, output: Json, sources: list[str], name: str) -> list[SampleValues]:
    """A few results' values. Those that reach the output come first, even late ones such as windows."""
    stated_as, rows = cache(run.engine.plan.pipeline.topic_names.stated_as), []

    def messages_of(result: Result) -> list[Shown]:
        topic = str(result.sample.position.topic())
        return [sent for sent in result.sent if output["topic"] in stated_as(sent.topic, topic)]

    reaching = (index for index, result in enumerate(run.results) if messages_of(result))
    first = range(len(run.results))[:_SAMPLES_SEARCHED]
    for index in dict.fromkeys([*islice(reaching, _SAMPLES_SEARCHED), *first]):
        result = run.results[index]
        messages = messages_of(result)
        before = [] if result.window else _values_at(records.received(result), sources)
        after = [text for message in messages for text in _values_at(records.sent(message), [name])]
        if before or after:
            rows.append(SampleValues(index, before, after, bool(messages)))
        if len(rows) == _VALUES_SHOWN:
            break
    return rows


def _values_at(fields: dict[FieldPath, str], names: list[str]) -> list[str]:
    paths = [FieldPath.parse(name) for name in names]
    return [text for path, text in fields.items() if any(map(path.lies_in, paths))]
