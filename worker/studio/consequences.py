"""Says what else an edit would do or leave undone, from the inventory and from a trial on the samples."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

from worker.authoring.inventory import inventory
from worker.config.spec import Pipeline
from worker.planning.plan import Plan
from worker.records.paths import FieldPath
from worker.schemas.model import Schema
from worker.studio.diagram import source_name
from worker.studio.workspace import Project, Run

_SAMPLES_TRIED = 200


def still_readable(old: Plan, new: Plan, schema: Schema | None, output: int, field: str) -> Iterator[str]:
    """A line for each output through which what a field was made of still leaves unhidden."""
    entries = inventory(old, schema, [FieldPath.parse(field)])["outputs"][output]["fields"]
    sources = [source for entry in entries if entry["field"] == field for source in entry["sources"]]
    names = set(map(source_name, sources))
    of_input = [FieldPath.parse(source["field"]) for source in sources if not source["table"]]
    for described in inventory(new, schema, [path for path in of_input if path.parts[0] != "_kafka"])[
        "outputs"
    ]:
        places = [
            entry["field"]
            for entry in described["fields"] + described["message"]
            if any(source_name(source) in names and not source["hidden"] for source in entry["sources"])
        ]
        if places:
            yield f"It still leaves unhidden through {described['topic']}, in {', '.join(places)}."


def new_troubles(project: Project, old: Pipeline, new: Pipeline) -> Iterator[str]:
    """The failures and the audit's findings that the first samples have only after the edit."""
    before, after = _trial(project, old), _trial(project, new)
    for (step, error), count in (_failures(after) - _failures(before)).items():
        yield f"Samples would fail in {step} with {error}: {count} of the {len(after.results)} tried."
    known = {finding.text for finding in before.findings}
    yield from (f"The audit would find: {text}." for text, _ in after.findings if text not in known)


def _trial(project: Project, pipeline: Pipeline) -> Run:
    with ExitStack() as stack:
        setup = project.set_up(pipeline, stack)
        run = Run(setup._replace(samples=islice(setup.samples, _SAMPLES_TRIED)))
        while not run.is_done:
            run.advance()
    return run


def _failures(run: Run) -> Counter[tuple[str, str]]:
    return Counter((result.failure.step, result.failure.error) for result in run.results if result.failure)
