"""Whose keys a plan's delete rules destroy, and where its outputs hold ciphertexts."""

from collections.abc import Iterator

from worker.planning.plan import Branch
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


def ciphertext_places(branch: Branch, case_sensitive: bool) -> list[FieldPath]:
    """The output's fields that are ciphertexts."""
    return [
        place
        for operation, _, _ in encryptors(branch)
        for field in operation.effects.writes
        for place in plain_places(field, branch.chain[branch.chain.index(operation) + 1 :], case_sensitive)
    ]
