"""A plan in words, for whoever must vouch for what it lets out, and as a chart."""

import re
from collections.abc import Generator, Iterator

from worker.config.spec import HeaderSelection
from worker.planning.lineage import OTHERS, lineage, outlined_input
from worker.planning.plan import Branch, Plan
from worker.processors.effects import Verdict
from worker.processors.operation import Operation
from worker.records.errors import RecordError
from worker.schemas.model import Schema


def page(plan: Plan, schema: Schema | None) -> Iterator[str]:
    pipeline = plan.pipeline
    yield f"{pipeline.name} reads {', '.join(pipeline.input.topics)} ({pipeline.input.format})"
    for trunk in plan.trunks:
        if trunk.operations:
            topics = ", ".join(branch.output.topic for branch in plan.branches if branch.trunk is trunk)
            yield from ("", f"Once, for {topics}", *_steps(trunk.operations))
    for branch in plan.branches:
        yield from ("", f"Output {branch.output.topic} ({branch.output.format})", *_steps(branch.operations))
        rows = [*_fields(plan, branch, schema), *_patterns(branch), *_message(branch)]
        width = max(len(name) for name, _, _ in rows)
        yield from [""] * bool(branch.operations)
        yield from (f"  {name:{width}}  {what:9} {_one_line(how)}".rstrip() for name, what, how in rows)
    yield ""
    if not (letters := pipeline.dead_letter):
        yield "A failed record stops the worker."
    elif letters.include_record:
        yield f"A failed record goes to {letters.topic} WHOLE: its key, value and headers as they came."
    else:
        yield f"A failed record is reported to {letters.topic}, by its position and the cause alone."


def _steps(operations: list[Operation]) -> list[str]:
    return [f"  {number}. {_one_line(each.text)}  [{each.step}]" for number, each in enumerate(operations, 1)]


def _one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text).strip()


def _fields(plan: Plan, branch: Branch, schema: Schema | None) -> list[tuple[str, str, str]]:
    try:
        fates = lineage(plan, branch, outlined_input(branch, schema)).fates
    except RecordError as error:
        return [("(fields)", "unknown", f"the steps could not be followed: {error}")]
    rows = [
        (str(path).replace(OTHERS, "(any other)"), what, how.replace(OTHERS, "(any other)"))
        for path, what, how in fates
    ]
    return sorted(rows, key=lambda row: (row[1] == "removed", "(any other)" in row[0]))


def _patterns(branch: Branch) -> Iterator[tuple[str, str, str]]:
    """They take fields whose names are not known beforehand, and come before "any other"."""
    for remover in branch.chain:
        if removal := remover.effects.removal:
            reach = "at any depth" if removal.nested else "at the top level"
            for pattern in removal.patterns:
                yield (
                    f"({pattern.text})",
                    "kept" if removal.keeps else "removed",
                    f"{reach}, by {remover.step}",
                )


def _message(branch: Branch) -> Iterator[tuple[str, str, str]]:
    output = branch.output
    if branch.key:
        yield (
            "the key",
            "hashed" if branch.key.expression.digest_of else "replaced",
            branch.key.expression.text,
        )
    else:
        yield "the key", "kept" if output.key == "keep" else "removed", ""
    if not isinstance(output.headers, HeaderSelection):
        yield "the headers", "kept" if output.headers == "keep" else "removed", ""
    elif output.headers.keep:
        yield "the headers", "removed", f"all but {', '.join(output.headers.keep)}"
    else:
        yield "the headers", "kept", f"all but {', '.join(output.headers.remove)}"
    yield "the timestamp", "kept", ""
    if output.compacted is None and output.tombstones is None and not branch.passes_tombstones:
        yield "tombstones", "kept", "only if the topic is compacted"
    else:
        yield "tombstones", "kept" if branch.passes_tombstones else "removed", ""
    if any(each.effects.stops is Verdict.DELETED for each in branch.chain):
        may_erase = output.compacted is not False and output.tombstones != "none"
        condition = "" if output.compacted or not may_erase else "only if the topic is compacted"
        yield "a deleted key's past", "removed" if may_erase else "kept", condition


def chart(plan: Plan) -> Iterator[str]:
    yield "flowchart TD"
    yield f"  input[({_label(', '.join(plan.pipeline.input.topics))})]"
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
    """Users' text must not be read as Mermaid, Markdown or HTML."""
    return '"' + re.sub(r"[^\w .,:'()=/+-]", lambda found: f"#{ord(found[0])};", _one_line(text)) + '"'
