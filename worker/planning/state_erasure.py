"""What a purge, which never runs state, can say about an output below a step with state."""

from collections.abc import Iterator, Sequence

from worker.operations.aggregating import Aggregating
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.operations.stateful import Remembering, is_message_key
from worker.planning.field_flow import Place, group_places, needed_for, places_after, traced_back
from worker.planning.plan import Branch


def is_aggregated_away(rule: Operation, branch: Branch) -> bool:
    """Whether an aggregate below a delete rule names no subject, neither in `by` nor in `fields`."""
    chain, position = branch.chain, branch.chain.index(rule)
    subject = traced_back(rule.effects.reads, chain[:position])
    for index, aggregate in enumerate(chain):
        if index > position and isinstance(aggregate, Aggregating):
            shown = [*aggregate.by]
            shown += [
                value for call, values in aggregate.calls.values() if not call.is_count for value in values
            ]
            reads = [path for formula in shown for path in formula.reads]
            shown += [
                formula for step in needed_for(reads, chain[:index]) for formula in step.effects.formulas
            ]
            has_field = any(
                path.overlaps(field) for path in traced_back(reads, chain[:index]) for field in subject
            )
            # A key is too often the subject's id, whatever the rule compares.
            if not (has_field or any(formula.metadata & {"key", "headers"} for formula in shown)):
                return True
    return False


def key_places(rule: Operation, branch: Branch, case_sensitive: bool) -> list[Place]:
    """For a rule on the message's key: the published fields into which an aggregate's `by` has put it."""
    chain, listed = branch.chain, rule.effects.listed
    below = chain[chain.index(rule) :]
    aggregate = next((step for step in below if isinstance(step, Aggregating)), None)
    if not (aggregate and listed and listed.is_of_key):
        return []
    return [
        Place(later.path, place.digest or later.digest)
        for place in group_places(Place(listed.field), aggregate, case_sensitive)
        for later in places_after(place.path, chain[chain.index(aggregate) + 1 :], case_sensitive)
        if branch.publishes(later.path) and not (place.digest and later.digest)
    ]


def steps_that_mix_subjects(rule: Operation, branch: Branch, case_sensitive: bool) -> Iterator[Operation]:
    """Each `previous` that may have published one subject's values in a record of another."""
    chain = branch.chain
    for index, step in enumerate(chain):
        if isinstance(step, Remembering) and step.shows_earlier_records:
            is_by_subject = any(
                _is_subject(formula, rule, chain[:index], case_sensitive) for formula in step.by
            )
            if not is_by_subject and _is_published(step, chain[index + 1 :], case_sensitive):
                yield step


def _is_subject(formula: Formula, rule: Operation, above: Sequence[Operation], case_sensitive: bool) -> bool:
    if not (listed := rule.effects.listed):
        return False
    if listed.is_of_key:
        return is_message_key(formula)
    between = above[above.index(rule) :] if rule in above else []
    places = places_after(listed.field, between, case_sensitive)
    return any(formula.is_just(place.path, case_sensitive) for place in places)


def _is_published(step: Operation, below: Sequence[Operation], case_sensitive: bool) -> bool:
    [into] = step.effects.writes
    for operation in below:
        if isinstance(operation, Aggregating):
            shown = [
                value for call, values in operation.calls.values() if call.gives_a_member for value in values
            ]
            return any(into.overlaps(path) for formula in (*operation.by, *shown) for path in formula.reads)
        if operation.effects.targets and any(map(into.overlaps, operation.effects.sources)):
            return True
        if operation.effects.discards(into, case_sensitive):
            return False
    return True
