"""The mistakes that only a pipeline with state can have."""

from collections.abc import Iterator

from worker.config.topic_names import is_template
from worker.operations.aggregating import Aggregating
from worker.operations.operation import Operation
from worker.operations.options import is_topic_name
from worker.planning.plan import Branch, Plan
from worker.planning.state import StateStep, state_steps, why_not_partitioned


def state_mistakes(plan: Plan) -> Iterator[tuple[Operation, str]]:
    pipeline = plan.pipeline
    for step in state_steps(plan):
        operation = step.operation
        if isinstance(operation, Aggregating) and operation.fails_late_records and not pipeline.dead_letter:
            problem = "late: fail would stop the worker at each late record"
            yield operation, f"{problem}; add dead_letter: {{topic: NAME}}, or write late: drop"
        if step.layout.upstream and any("key" in formula.metadata for formula in operation.by):
            yield operation, "an aggregate's results have no key; in `by`, name one of their fields"
        for branch in plan.branches:
            yield from _hidden_subjects(step, branch)
    for branch in plan.branches:
        if aggregate := branch.aggregate:
            yield from ((aggregate, problem) for problem in _output_mistakes(branch, pipeline.is_for_purge))
    for first in plan.stateful[:1]:
        yield from ((first, problem) for problem in _setting_mistakes(plan))


def _hidden_subjects(step: StateStep, branch: Branch) -> Iterator[tuple[Operation, str]]:
    """Each rule below a `previous` whose field is another one, or is not there yet, at that step."""
    chain = branch.chain
    for rule in (rule.operation for rule in step.rules_below):
        if rule in chain and step.operation in chain:
            between = chain[chain.index(step.operation) + 1 : chain.index(rule)]
            if any(operation.effects.affects(path) for operation in between for path in rule.effects.reads):
                yield (
                    rule,
                    f"{step.operation.step} could show an erased subject in the next record, since the field "
                    f"of {rule.step} may change in between; move this rule above that step",
                )


def _output_mistakes(branch: Branch, is_for_purge: bool) -> Iterator[str]:
    name = f"output {branch.output.topic!r}"
    if is_template(branch.output.topic):
        yield f"{name} is named after the input's topic, which an aggregate's results lack; name one topic"
    if branch.input_reads:
        yield f"{name} reads _input, and an aggregate's result has many; name a field of the result"
    if branch.output.partition == "keep":
        yield f"{name} says partition: keep, and an aggregate's results have none; remove that"
    if branch.compacted and not branch.key and not is_for_purge:
        yield f"{name} is compacted, and an aggregate's results have no key; add key: {{expression: …}}"


def _setting_mistakes(plan: Plan) -> Iterator[str]:
    pipeline, topic = plan.pipeline, plan.pipeline.state_topic
    sections = (*pipeline.outputs, pipeline.dead_letter)
    others = [*pipeline.input.topics, *(section.topic for section in sections if section)]
    others += [
        operation.effects.cipher.keys.topic for operation in plan.operations if operation.effects.cipher
    ]
    if not is_topic_name(topic):
        yield f"the state's topic would be {topic!r}, which is no topic's name; add state: {{topic: NAME}}"
    elif topic in others:
        yield f"{topic!r} also holds other messages; give the state its own, with state: {{topic: NAME}}"
    if pipeline.state.partitioned and (reason := why_not_partitioned(plan)):
        yield f"the state cannot be partitioned, since {reason}; remove `partitioned: true`"
