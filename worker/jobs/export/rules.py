"""Gives a pipeline the delete rules by which an export finds a person. They are never run by a worker."""

from itertools import takewhile

from pydantic import ValidationError

from worker.config.spec import Pipeline
from worker.config.steps import Step
from worker.operations.declaration import Subject
from worker.records.errors import SetupError


def for_export(pipeline: Pipeline, subject: str, field: str | None) -> Pipeline:
    """Finds the subject by `field`, or else by the pipeline's exact rules, or else by its encryptors."""
    shared, own = pipeline.steps, [output.steps for output in pipeline.outputs]
    if field is not None:
        shared = [_rule(field, subject), *_without_rules(shared)]
        own = [*map(_without_rules, own)]
    elif not any(_names_a_person(step) for steps in (shared, *own) for step in steps):
        shared, *own = (_with_rules_on_subjects(steps, subject) for steps in (shared, *own))
    elif not any(map(_names_a_person, shared)):
        # A rule that heads one output's steps sees the same record as any other output does.
        leading = [step for steps in own for step in takewhile(_is_rule, steps) if _names_a_person(step)]
        own = [steps if any(map(_names_a_person, steps)) else [*leading, *steps] for steps in own]
    outputs = [
        output.model_copy(update={"steps": steps})
        for output, steps in zip(pipeline.outputs, own, strict=True)
    ]
    changed = pipeline.model_copy(update={"steps": shared, "outputs": outputs})
    return changed.for_subject(Subject(subject, must_be_listed=False))


def _is_rule(step: Step) -> bool:
    return step.processor.name == "delete_record"


def _names_a_person(step: Step) -> bool:
    return _is_rule(step) and step.options.field is not None and step.options.exact_match


def _without_rules(steps: list[Step]) -> list[Step]:
    return [step for step in steps if not _is_rule(step)]


def _with_rules_on_subjects(steps: list[Step], subject: str) -> list[Step]:
    ruled = []
    for step in steps:
        if step.processor.name == "field_encryptor":
            ruled.append(_rule(str(step.options.subject), subject))
        ruled.append(step)
    return ruled


def _rule(field: str, subject: str) -> Step:
    try:
        return Step.model_validate(
            {"name": "the export", "delete_record": {"field": field, "value": subject}}
        )
    except ValidationError:
        raise SetupError(f"--field {field} is not the path of a field") from None
