"""Whose keys a plan's delete rules destroy, and where its outputs hold ciphertexts."""

from collections.abc import Iterator
from typing import NamedTuple

from worker.planning.plan import Branch, Plan
from worker.planning.published import delete_rules, plain_places
from worker.processors.effects import ValueList
from worker.processors.operation import Operation
from worker.records.paths import FieldPath


def encryptors(branch: Branch) -> Iterator[tuple[Operation, str, FieldPath]]:
    """Each operation that encrypts, with its key topic and its subject."""
    for operation in branch.chain:
        if (use := operation.effects.keys) and (subject := operation.effects.subject):
            yield operation, use.topic, subject


def subject_rules(branch: Branch, topic: str, case_sensitive: bool) -> dict[Operation, ValueList]:
    """The exact rules on the very value by which this branch chooses a key of the topic."""
    chain, found = branch.chain, dict[Operation, ValueList]()
    for rule in delete_rules(branch):
        if not ((listed := rule.effects.listed) and listed.is_exact):
            continue
        for operation, keys, subject in encryptors(branch):
            # The field may have been renamed between the two, whichever comes first.
            (start, first), (end, second) = sorted(
                [(chain.index(rule), listed.field), (chain.index(operation), subject)],
                key=lambda each: each[0],
            )
            places = plain_places(first, chain[start:end], case_sensitive)
            if keys == topic and second.folded(case_sensitive) in [
                each.folded(case_sensitive) for each in places
            ]:
                found[rule] = listed
    return found


class ErasedSubjects(NamedTuple):
    """Those whose keys in one topic are to be destroyed."""

    texts: set[str]
    are_all_listed: bool = False  # If not, an output's rule names a subject whose key stays.
    why_none: str | None = None


def erased_subjects(plan: Plan, topic: str) -> ErasedSubjects:
    """A key serves every output that encrypts with it, so all of them must erase its subject."""
    common: set[str] | None = None
    most = 0
    for branch in plan.branches:
        if not (subjects := [path for _, keys, path in encryptors(branch) if keys == topic]):
            continue
        if not (rules := subject_rules(branch, topic, plan.pipeline.case_sensitive)):
            problem = f"output {branch.output.topic} has no exact rule on its subject"
            cure = f"as in delete_record: {{field: {subjects[0]}, value: …}}"
            return ErasedSubjects(set(), why_none=f"{problem}, {cure}")
        named = {text for listed in rules.values() for text in listed.texts}
        common, most = named if common is None else common & named, max(most, len(named))
    return ErasedSubjects(common or set(), len(common or ()) == most)


def ciphertext_places(branch: Branch, case_sensitive: bool) -> list[FieldPath]:
    """The output's fields that are ciphertexts."""
    return [
        place
        for operation, _, _ in encryptors(branch)
        for field in operation.effects.writes
        for place in plain_places(field, branch.chain[branch.chain.index(operation) + 1 :], case_sensitive)
    ]
