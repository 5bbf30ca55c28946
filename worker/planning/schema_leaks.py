"""Refuses an input schema that has a field which must stay hidden, and which the pipeline would let out."""

from collections.abc import Iterator
from typing import NamedTuple

from worker.config.spec import Pipeline
from worker.planning.leaks import LeakFinder
from worker.planning.lineage import KEY
from worker.planning.outline import NamedFields
from worker.planning.plan import Plan
from worker.planning.planner import plan
from worker.planning.policy_checks import CURES, named_field_mistakes
from worker.planning.services import Services
from worker.planning.tagged_fields import selected_fields, tag_selections
from worker.records.errors import SetupError
from worker.records.paths import FieldPath
from worker.schemas.model import Schema
from worker.schemas.tags import PERSONAL_TAGS, tagged_values, value_paths


class _Hidden(NamedTuple):
    path: FieldPath
    why: str
    by_policy: bool  # If not, `audit.allow` may let it out.
    is_in_key: bool = False


def guards_tags(planned: Plan) -> bool:
    """Whether a tagged field can stop the pipeline. A purge publishes no field."""
    pipeline = planned.pipeline
    return not pipeline.is_for_purge and (bool(pipeline.policy.tags) or planned.hides_anything)


def check_tags(planned: Plan, value: Schema | None, key: Schema | None) -> None:
    """Raises SetupError if a field of these schemas would leave unhidden in spite of its tag."""
    pipeline = planned.pipeline
    personal = PERSONAL_TAGS if planned.hides_anything else frozenset()
    # Below the deepest field that a step names, a type that holds itself has nothing new.
    depth = max((len(path.names) for path in NamedFields(planned.branches).of_input), default=0)
    hidden = []
    for root, schema in (((), value), (KEY.parts, key)):
        for field in tagged_values(schema, personal | pipeline.policy.tags, depth) if schema else ():
            path = FieldPath(root + field.path.parts)
            if field.tag in pipeline.policy.tags and not pipeline.policy.exempts(path.names):
                hidden.append(_Hidden(path, f"the policy hides its tag {field.tag}", True, bool(root)))
            elif field.tag in personal and not _is_allowed(pipeline, path):
                hidden.append(_Hidden(path, f"its schema tags it {field.tag}", False, bool(root)))
    if hidden:
        _refuse(pipeline, list(_problems(_plan_for(planned, value), hidden)))


def check_words(planned: Plan, value: Schema) -> None:
    """Raises SetupError if a field of a schema would leave unhidden in spite of a word in its name."""
    policy = planned.pipeline.policy
    if not policy.words:
        return
    planned = _plan_for(planned, value)
    hidden = [
        _Hidden(path, f"the policy hides {word!r}", True)
        for path in value_paths(value)
        if (word := policy.word_on(path.names))
    ]
    named = [mistake.text for mistake in named_field_mistakes(planned)]
    _refuse(planned.pipeline, list(_problems(planned, hidden)) or named)


def _plan_for(planned: Plan, value: Schema | None) -> Plan:
    pipeline = planned.pipeline
    if value is None or not tag_selections(pipeline):
        return planned
    return plan(pipeline, Services(tagged=selected_fields(pipeline, [value])))


def _is_allowed(pipeline: Pipeline, path: FieldPath) -> bool:
    return pipeline.audit is not None and any(map(path.lies_in, pipeline.audit.allow))


def _problems(planned: Plan, hidden: list[_Hidden]) -> Iterator[str]:
    pipeline, letters = planned.pipeline, planned.pipeline.dead_letter
    for branch in planned.branches:
        finders = {is_strict: LeakFinder(branch, is_strict=is_strict) for is_strict in (False, True)}
        for path, why, by_policy, is_in_key in hidden:
            field = FieldPath(path.names)
            cures = CURES if by_policy else f"{CURES}, or add audit: {{allow: [{field}]}}"
            finder = finders[by_policy]
            for leak in finder.of_message(path) if is_in_key else finder.of(path):
                if by_policy or not _is_allowed(pipeline, leak.place):
                    problem = f"output {branch.output.topic!r} lets {field} out in {leak.where}"
                    yield f"{problem}, and {why}; {cures}"
    if letters and letters.include_record and hidden:
        field, why = FieldPath(hidden[0].path.names), hidden[0].why
        yield f"include_record would copy {field} to {letters.topic}, and {why}; remove include_record"


def _refuse(pipeline: Pipeline, problems: list[str]) -> None:
    if problems:
        raise SetupError("\n".join(f"{pipeline.file}: {problem}" for problem in dict.fromkeys(problems)))
