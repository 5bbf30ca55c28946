"""Works out the changes that the page can ask for, and checks each before it is offered."""

import re
import secrets

import msgspec

from worker.authoring.cases import Cases, case_results, cases_file, differences, load_cases
from worker.authoring.comparison import more_exposed
from worker.authoring.inventory import inventory
from worker.authoring.samples import Result, Shown
from worker.config.mistakes import PipelineMistakes
from worker.config.outputs import OTHERWISE
from worker.config.spec import Pipeline
from worker.planning.planner import plan
from worker.planning.services import Services
from worker.planning.tagged_fields import selected_fields
from worker.records.errors import SetupError
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.studio.consequences import new_troubles, still_readable
from worker.studio.field_edits import TREATMENTS, edited
from worker.studio.records import text_of
from worker.studio.workspace import DraftMistakes, Project, Run
from worker.studio.writing import Edit, content_of
from worker.studio.yaml_text import append, from_json, parse, scalar

_MOST_CASE_INPUTS = 100


def field_edit(project: Project, run: Run, output: int, field: str, action: str, width: str) -> Edit:
    """`output` counts the inventory's outputs. Raises SetupError if the edit would not do what was asked."""
    if action not in TREATMENTS:
        raise SetupError(f"there is no such action; choose one of {', '.join(TREATMENTS)}")
    if action == "coarsen" and not (re.fullmatch(r"[0-9]+(\.[0-9]+)?", width) and float(width)):
        raise SetupError("the width is not a number above 0; write one such as 10 or 0.1")
    old, outputs = run.engine.plan, run.engine.plan.pipeline.outputs
    # The plan puts the outputs with `otherwise` last.
    in_file = sorted(range(len(outputs)), key=lambda index: outputs[index].when == OTHERWISE)
    before = content_of(project.file) or b""
    try:
        text = edited(before.decode(), in_file[output], field, action, width, old.pipeline.case_sensitive)
    except ValueError:
        raise SetupError("the file or the field's name is not plain UTF-8 text; edit it by hand") from None
    after = text.encode()
    try:
        pipeline = project.load(after)
    except PipelineMistakes as found:
        raise DraftMistakes(found, after) from None
    new = plan(
        pipeline, Services(tagged=selected_fields(pipeline, run.engine.codecs.values.latest_schemas()))
    )
    entries = inventory(new, run.schema, [FieldPath.parse(field)])["outputs"][output]["fields"]
    treatments = {entry["treatment"] for entry in entries if entry["field"].lower() == field.lower()}
    # Outputs may share their list of steps through a YAML alias.
    grown = sum(len(two.steps) > len(one.steps) for one, two in zip(outputs, pipeline.outputs, strict=True))
    if after == before or treatments - {TREATMENTS[action]} or grown > 1:
        stays = " or ".join(sorted(treatments - {TREATMENTS[action]}))
        raise SetupError(
            f"the page cannot {action} {field} here{f', since it would still be {stays}' * bool(stays)}; "
            "in your editor, change the step, pattern, included file or YAML alias that decides"
        )
    title = f"{action.capitalize()} {field} in {old.branches[output].output.topic}"
    warnings = [f"More leaves through {line}." for line in more_exposed(new, old, run.schema)]
    if action != "keep":
        warnings += still_readable(old, new, run.schema, output, field)
    warnings += new_troubles(project, old.pipeline, pipeline)
    return Edit(title, project.file, before, after, warnings)


def case_edit(project: Project, run: Run, index: int, name: str) -> Edit:
    """Adds a case that expects what `tailrace test` gets from a sample today."""
    pipeline, file = run.engine.plan.pipeline, cases_file(project.file)
    if not name.strip():
        raise SetupError("the case has no name; say what it shows")
    before = content_of(file)
    opening = _new_cases_file(pipeline)
    head = f"name: {scalar(name)}\n{_inputs(run, index)}"

    def with_case(expected: str) -> tuple[bytes, Cases]:
        case = from_json(f"{head}\n{expected}")
        if before is None:
            content = (opening + case.replace("\n", "\n    ") + "\n").encode()
        else:
            content = append(text := before.decode(), parse(text), "cases", case).encode()
        try:
            return content, load_cases(file, content)
        except PipelineMistakes as found:
            raise DraftMistakes(found, content) from None

    if before is not None:
        load_cases(file, before)  # Its own mistakes come first.
    _, draft = with_case("outputs: []")
    engine = project.case_engine(pipeline, draft)
    results = case_results(engine, draft.cases[-1])
    _check_same_end(run.results[index], results)
    expected = [f"error: {result.failure.error}" for result in results if result.failure][:1]
    if not expected or draft.cases[-1].inputs:
        expected.append(f"outputs: {text_of([_output(sent) for result in results for sent in result.sent])}")
    after, cases = with_case("\n".join(expected))
    if found := differences(engine, cases.cases[-1]):
        raise SetupError(f"the case would not pass ({found[0]}); write it by hand")
    warning = "The case holds the sample as it is. Replace any real personal data before you commit it."
    return Edit(f"Save the case “{name}”", file, before, after, [warning])


def _check_same_end(shown: Result, results: list[Result]) -> None:
    """A case has its own tables, keys and schemas, and must not record a failure that only these cause."""
    if shown.window:
        return
    ended = [result for result in results if not result.window][-1]
    if (failure := ended.failure) and not (shown.failure and shown.failure.error == failure.error):
        raise SetupError(
            f"as a case, the sample would fail in {failure.step} with {failure.error}, unlike here; "
            "write the case by hand"
        )


def _new_cases_file(pipeline: Pipeline) -> str:
    """The text up to the first case."""
    secret = f'hash_secret: "{secrets.token_hex(16)}"  # For these cases only.\n\n'
    return secret * pipeline.needs_secret + "cases:\n  - "


def _inputs(run: Run, index: int) -> str:
    if not run.engine.plan.stateful:
        return f"input: {text_of(_input(run.results[index]))}"
    earlier = [result for result in run.results[: index + 1] if not result.window]
    if len(earlier) > _MOST_CASE_INPUTS:
        raise SetupError(
            f"a case with state needs all the samples before it; choose one of the first {_MOST_CASE_INPUTS}"
        )
    return f"inputs: {text_of([*map(_input, earlier)])}"


def _input(result: Result) -> Value:
    sample = result.sample
    if sample.value is not None and result.before is None:
        raise SetupError("the sample cannot be decoded, and a case holds JSON; choose another")
    message = _output(Shown(str(sample.position.topic()), result.key, result.before, sample.headers, 0))
    return message | {"timestamp": sample.timestamp}


def _output(sent: Shown) -> dict[str, Value]:
    value = sent.value and msgspec.Raw(sent.value)
    return {"topic": sent.topic, "key": sent.key, "headers": dict(sent.header_texts), "value": value}
