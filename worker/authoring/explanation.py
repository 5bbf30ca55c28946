"""Writes the output of `explain`: a pipeline's plan as a page of text, or as a Mermaid chart."""

import re
from collections.abc import Generator, Iterator

from worker.authoring.explained_fields import explained_fields
from worker.authoring.requests import sent_to_servers
from worker.operations.operation import Operation
from worker.planning.plan import Plan
from worker.planning.state import why_not_partitioned
from worker.schemas.model import Schema


def page(plan: Plan, schema: Schema | None) -> Iterator[str]:
    pipeline = plan.pipeline
    yield f"{pipeline.name} reads {pipeline.input.title} ({pipeline.input.format})"
    for trunk in plan.trunks:
        if trunk.operations:
            topics = ", ".join(branch.output.topic for branch in plan.branches if branch.trunk is trunk)
            yield from ("", f"Once, for {topics}", *_steps(trunk.operations))
    for branch in plan.branches:
        yield from ("", f"Output {branch.output.topic} ({branch.output.format})", *_steps(branch.operations))
        rows = explained_fields(branch, schema)
        width = max(len(name) for name, _, _ in rows)
        yield from [""] * bool(branch.operations)
        yield from (f"  {name:{width}}  {label:9} {_one_line(how)}".rstrip() for name, label, how in rows)
    yield from sent_to_servers(plan, schema)
    yield ""
    yield from _state_lines(plan)
    if not (letters := pipeline.dead_letter):
        yield "A failed record stops the worker."
    elif letters.include_record:
        yield f"A failed record goes to {letters.topic} WHOLE: its key, value and headers as they came."
    else:
        yield f"A failed record is reported to {letters.topic}, by its position and the cause alone."


def _state_lines(plan: Plan) -> Iterator[str]:
    if not (needs := plan.pipeline.state_needs):
        return
    protection = "encrypted under the hash secret" if needs.is_secret else "not encrypted"
    protection += " unless a hash secret is set" * (needs.has_small_groups and not needs.is_secret)
    yield f"The state lies in {plan.pipeline.state_topic}, {protection}."
    if reason := why_not_partitioned(plan):
        yield f"One worker takes all partitions and the others stand by, since {reason}."
    else:
        yield "It is partitioned: each partition has its own state, and the workers share the partitions."


def _steps(operations: list[Operation]) -> list[str]:
    return [
        f"  {number}. {_one_line(operation.text)}  [{operation.step}]"
        for number, operation in enumerate(operations, 1)
    ]


def _one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text).strip()


def chart(plan: Plan) -> Iterator[str]:
    yield "flowchart TD"
    yield f"  input[({_label(plan.pipeline.input.title)})]"
    ends = {}
    for number, trunk in enumerate(plan.trunks):
        ends[trunk] = yield from _chain("input", f"shared{number}", trunk.operations)
    for number, branch in enumerate(plan.branches):
        last = yield from _chain(ends[branch.trunk], f"own{number}", branch.operations)
        yield f"  {last} --> output{number}[({_label(branch.output.topic)})]"
    if letters := plan.pipeline.dead_letter:
        yield f"  input -. failed .-> letters[({_label(letters.topic)})]"


def _chain(last: str, stem: str, operations: list[Operation]) -> Generator[str, None, str]:
    for number, operation in enumerate(operations):
        label = _label(operation.text)
        yield f"  {last} --> {stem}_{number}" + (
            f"{{{{{label}}}}}" if operation.effects.stops else f"[{label}]"
        )
        last = f"{stem}_{number}"
    return last


def _label(text: str) -> str:
    """Quotes and escapes a label, so that a user's text is not read as Mermaid, Markdown or HTML."""
    return '"' + re.sub(r"[^\w .,:'()=/+-]", lambda found: f"#{ord(found[0])};", _one_line(text)) + '"'
