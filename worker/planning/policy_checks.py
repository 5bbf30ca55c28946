"""Holds a plan to a policy, as far as the pipeline file shows."""

from collections.abc import Iterable, Iterator

from worker.config.mistakes import Mistake, PipelineMistakes
from worker.config.outputs import HeaderSelection
from worker.config.spec import Pipeline
from worker.operations.effects import Effects, Verdict
from worker.planning.leaks import Leak, LeakFinder
from worker.planning.made_fields import made_field_problems
from worker.planning.plan import Branch, Plan
from worker.planning.planner import plan
from worker.planning.services import Services
from worker.records.errors import RecordError

CURES = "remove it, or hide it with a treatment, a keyed hash or encryption"


def policy_mistakes(planned: Plan) -> Iterator[Mistake]:
    """The mistakes that no schema can mend."""
    pipeline = planned.pipeline
    policy, letters = pipeline.policy, pipeline.dead_letter
    if letters and letters.include_record and (policy.words or policy.tags):
        problem = f"the policy hides fields, and include_record would copy them to {letters.topic}"
        yield Mistake(letters.line, f"{problem}; remove it, since replay reads each record from the input")
    for branch in planned.branches:
        effects = [operation.effects for operation in branch.chain]
        name, topic = f"output {branch.output.topic!r}", policy.erasure_topic
        if topic and not any(_erases_by(step, topic) for step in effects):
            yield Mistake(
                branch.output.line,
                f"the policy erases the subjects in {topic}, and {name} does not; add the step "
                f"delete_record: {{field: FIELD, values_from: {{topic: {topic}}}}}, without `when`",
            )
        if policy.allow_list and not any(map(_is_allow_list, effects)):
            yield Mistake(
                branch.output.line,
                f"the policy asks for an allow_list, and {name} lies below no `keep`; add the step "
                "field_remover: {keep: {values: [FIELDS]}}, without `when`",
            )


def _erases_by(effects: Effects, topic: str) -> bool:
    table = effects.listed and effects.listed.table
    if table is None or effects.when or effects.stops is not Verdict.DELETED:
        return False
    return not table.source.file and table.source.name == topic


def _is_allow_list(effects: Effects) -> bool:
    return bool(effects.only_removes and effects.removal and effects.removal.keeps)


def named_field_mistakes(planned: Plan) -> Iterator[Mistake]:
    """A mistake for each field that the file names, that has a hidden word, and that leaves."""
    policy = planned.pipeline.policy
    for branch in planned.branches if policy.words else ():
        line, name = branch.output.line, f"output {branch.output.topic!r}"
        try:
            leaks = LeakFinder(branch, is_strict=True).of_named_fields
            problems = [*filter(None, (_hidden_word_problem(leak, planned.pipeline) for leak in leaks))]
            problems = problems or [*dict.fromkeys(made_field_problems(branch, policy))]
        except RecordError as error:
            yield Mistake(
                line, f"the steps of {name} cannot be followed, to hold them to the policy: {error}"
            )
            continue
        yield from (Mistake(line, f"{name} {problem}; {CURES}") for problem in problems)
        headers = branch.output.headers
        for header in headers.keep if isinstance(headers, HeaderSelection) and headers.keep != "all" else ():
            if word := policy.word_on(("_kafka", "headers", header)):
                yield Mistake(
                    line, f"{name} keeps the header {header}, and the policy hides {word!r}; drop it"
                )


def _hidden_word_problem(leak: Leak, pipeline: Pipeline) -> str | None:
    policy = pipeline.policy
    # Only a record shows whether it has the fields that `(any other)` or `(suffix _id)` stands for.
    if any(name.startswith("(") for name in leak.field.names) or policy.exempts(leak.field.names):
        return None
    if word := policy.word_on(_own_names(leak.field.names)):
        return f"lets {leak.source} out in {leak.where}, and the policy hides {word!r}"
    if word := policy.word_on(_own_names(leak.place.names)):
        return f"makes {leak.place} of {leak.source} without hiding it, and the policy hides {word!r}"
    return None


def _own_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """A path without the names of the message's parts, so that the word `key` does not take every key."""
    return names[2:] if names[:1] == ("_kafka",) else names


def check_own_hash_scope(pipeline: Pipeline, others: Iterable[Pipeline]) -> None:
    """Raises PipelineMistakes if the policy forbids it, and the pipeline hashes as one of the others does."""
    if not pipeline.policy.own_hash_scope:
        return
    scopes = _hash_scopes(pipeline)
    mistakes = [
        Mistake(
            line,
            f"{other.file} also hashes {f'in hash_scope {scope!r}' if scope else 'without a hash_scope'}, "
            f"so their outputs can be joined, and the policy asks for own_hash_scope; "
            f"write hash_scope: {pipeline.name}",
        )
        for other in others
        if other.policy.own_hash_scope
        for scope in _hash_scopes(other)
        if (line := scopes.get(scope))
    ]
    if mistakes:
        raise PipelineMistakes(pipeline.file, mistakes)


def _hash_scopes(pipeline: Pipeline) -> dict[str | None, int]:
    """The scope of each output that uses the hash secret, with that output's line."""
    branches = filter(_uses_secret, plan(pipeline, Services()).branches)
    return {branch.output.hash_scope: branch.output.line for branch in branches}


def _uses_secret(branch: Branch) -> bool:
    return any(operation.effects.needs_secret for operation in branch.chain) or any(
        formula.expression.needs_secret for formula in branch.formulas
    )
