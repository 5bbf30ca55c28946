"""What the steps with state need to know of the rest of the plan."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from typing import Any

from worker.config.outputs import HeaderSelection, Output
from worker.config.spec import StateNeeds
from worker.formats.message_keys import text_if_utf8
from worker.operations.aggregating import Aggregating
from worker.operations.effects import Verdict
from worker.operations.operation import Operation
from worker.operations.scope import Scope
from worker.operations.stateful import Remembering, StatefulOperation
from worker.planning.plan import Plan
from worker.records.getters import MISSING, getter
from worker.records.values import Record, Value
from worker.state.steps import StepLayout


@dataclass(frozen=True)
class SubjectRule:
    """A delete rule that names subjects by one value, so that it can judge a stored entry by that value."""

    operation: Operation
    field: str
    read: Callable[[Record, Scope], Value]
    erases: Callable[[Value], Any]


@dataclass(frozen=True)
class StateStep:
    """A step with state in its place. "Above" and "below" end at the nearest aggregate."""

    operation: StatefulOperation
    layout: StepLayout
    deletes_above: Sequence[Operation]
    # For each output, the operations that decide whether a record is deleted below the step.
    ways_to_deletes: Sequence[Sequence[Operation]]
    rules_above: Sequence[SubjectRule]
    rules_below: Sequence[SubjectRule]
    rules: Sequence[SubjectRule]  # All that can erase one of its entries.


def state_steps(plan: Plan) -> list[StateStep]:
    """An aggregate comes before the steps that take its results."""
    steps: dict[Operation, StateStep] = {}
    equal = Counter[str]()
    for operation in plan.stateful:
        identity = f"{type(operation).__name__} {operation.place} {operation.definition}"
        equal[identity] += 1
        name = sha256(f"{identity} {equal[identity]}".encode()).hexdigest()[:12]
        steps[operation] = _state_step(plan, operation, name, steps)
    return list(steps.values())


def why_not_partitioned(plan: Plan) -> str | None:
    """None if each partition has a state of its own, so that workers can share them."""
    pipeline = plan.pipeline
    if len(pipeline.input.topics) != 1:
        return "the input is not one topic"
    for operation in plan.stateful:
        if not operation.is_by_key:
            return f"`by` in {operation.step} does not have _kafka.key"
    return "it says `partitioned: false`" if pipeline.state.partitioned is False else None


def _state_step(
    plan: Plan, operation: StatefulOperation, name: str, earlier: dict[Operation, StateStep]
) -> StateStep:
    chains = [branch.chain for branch in plan.branches if operation in branch.chain]
    all_above = chains[0][: chains[0].index(operation)]
    above = _until_aggregate(all_above[::-1])
    upstream = all_above[-len(above) - 1] if len(above) < len(all_above) else None
    below = [_until_aggregate(chain[chain.index(operation) + 1 :]) for chain in chains]
    shows_records = isinstance(operation, Remembering) and operation.shows_earlier_records
    aggregate = operation if isinstance(operation, Aggregating) else None

    def rules(operations: Sequence[Operation]) -> list[SubjectRule]:
        found = (_subject_rule(rule, plan.pipeline.case_sensitive) for rule in dict.fromkeys(operations))
        return [rule for rule in found if rule and (shows_records or aggregate)]

    rules_below = [] if aggregate else rules([later for way in below for later in way])
    all_rules = rules(all_above) + rules_below
    layout = StepLayout(
        name,
        operation.step,
        operation.span,
        operation.grace,
        operation.idle,
        aggregate.windows if aggregate else None,
        bool(aggregate and not aggregate.emits_updates),
        earlier[upstream].layout.id if upstream else None,
        tuple(sorted({rule.field for rule in all_rules})),
        aggregate.forget_rolled_back if aggregate and aggregate.shares_containers else None,
    )
    deletes = [rule for rule in above if rule.effects.stops is Verdict.DELETED]
    ways = [] if aggregate else [*dict.fromkeys(filter(None, map(_way_to_deletes, below)))]
    return StateStep(operation, layout, deletes, ways, rules(above), rules_below, all_rules)


def _until_aggregate(operations: Sequence[Operation]) -> list[Operation]:
    return list(takewhile(lambda operation: not isinstance(operation, Aggregating), operations))


def _way_to_deletes(below: Sequence[Operation]) -> tuple[Operation, ...]:
    """It leaves out an output's `when`, which would take the record from `otherwise`."""
    end = max((at for at, rule in enumerate(below, 1) if rule.effects.stops is Verdict.DELETED), default=0)
    return tuple(operation for operation in below[:end] if operation.effects.stops is not Verdict.NOT_WANTED)


def _subject_rule(operation: Operation, case_sensitive: bool) -> SubjectRule | None:
    effects = operation.effects
    if effects.stops is not Verdict.DELETED:
        return None
    if listed := effects.listed:
        parts = listed.field.parts[2:] if listed.is_of_key else listed.field.parts
        field = getter(parts, case_sensitive, strict=False, twins=True)

        def read(record: Record, scope: Scope) -> Value:
            value = field.get(text_if_utf8(scope.metadata(("key",))) if listed.is_of_key else record)
            return None if value is MISSING else value

        return SubjectRule(operation, str(listed.field).lower(), read, listed.matches)
    condition = effects.condition
    if condition and len(condition.expression.references) == 1 and condition.expression.compared_texts():
        name = ".".join(condition.expression.references[0]).lower()
        [argument] = condition.evaluation.arguments
        evaluate = condition.expression.evaluate
        return SubjectRule(
            operation, name, lambda record, scope: argument.of(record, scope, None, None), evaluate
        )
    return None


def state_needs(plan: Plan) -> StateNeeds | None:
    if not plan.stateful:
        return None
    aggregates = [operation for operation in plan.stateful if isinstance(operation, Aggregating)]
    return StateNeeds(
        why_not_partitioned(plan) is None, plan.hides_anything, any(step.threshold for step in aggregates)
    )


def for_results(output: Output) -> Output:
    """An output below an aggregate: nothing of any input message is there to keep."""
    headers = output.headers
    own_headers = isinstance(headers, HeaderSelection) and headers.set
    return output.model_copy(
        update={
            "key": "drop" if output.key == "keep" else output.key,
            "headers": HeaderSelection.model_construct(set=own_headers) if own_headers else "drop",
            "tombstones": "none" if output.tombstones == "none" else "deletes",
        }
    )
