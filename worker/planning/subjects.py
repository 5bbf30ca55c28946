"""Finds whose encryption keys a plan's delete rules destroy, and where its outputs hold ciphertexts."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from worker.operations.effects import FieldSelection, ValueList
from worker.operations.operation import Operation
from worker.planning.field_flow import Place, places_after, plain_places
from worker.planning.output_delete_rules import delete_rules, listed_digests, raw_forms
from worker.planning.plan import Branch, Plan
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.tables.matching import match_key


def encryptors(branch: Branch) -> Iterator[tuple[Operation, str, FieldPath]]:
    """Each operation that encrypts, with its key topic and its subject."""
    for operation in branch.chain:
        if (cipher := operation.effects.cipher) and cipher.subject:
            yield operation, cipher.keys.topic, cipher.subject


class SubjectLink(NamedTuple):
    """An exact rule on the value that chooses a key, or on the value whose `digest` does."""

    rule: Operation
    listed: ValueList
    digest: Callable[[str], Value] | None


def subject_links(branch: Branch, topic: str, case_sensitive: bool) -> Iterator[SubjectLink]:
    """The rules of this branch that name the subjects of keys in the topic."""
    chain = branch.chain

    def forms(path: FieldPath, start: int, field: FieldPath, end: int) -> list[Place]:
        places, wanted = places_after(path, chain[start:end], case_sensitive), field.folded(case_sensitive)
        if any(step.effects.when and step.effects.moves for step in chain[start:end]):
            places = [place for place in places if not place.may_be_missing]
        return [
            place
            for place in places
            if place.path.folded(case_sensitive) == wanted and not place.may_be_replaced
        ]

    for rule in delete_rules(branch):
        if not ((listed := rule.effects.listed) and listed.is_exact) or rule.effects.when:
            continue
        for operation, _, subject in (found for found in encryptors(branch) if found[1] == topic):
            compared, encrypted = chain.index(rule), chain.index(operation)
            # The value is followed from the first of the two, and from each step above them that hashes.
            first = (compared, listed.field) if compared < encrypted else (encrypted, subject)
            hashed = [(at, step.effects.digest) for at, step in enumerate(chain[: first[0]])]
            for start, path in (first, *((at, digest.source) for at, digest in hashed if digest)):
                if any(not place.digest for place in forms(path, start, listed.field, compared)):
                    for place in forms(path, start, subject, encrypted):
                        yield SubjectLink(rule, listed, place.digest)


def subject_rules(branch: Branch, topic: str, case_sensitive: bool) -> dict[Operation, ValueList]:
    """The rules of `subject_links`, with their values."""
    return {link.rule: link.listed for link in subject_links(branch, topic, case_sensitive)}


def hashed_subject_rules(branch: Branch, case_sensitive: bool) -> set[Operation]:
    """The rules whose values choose a key by their digests."""
    return {
        link.rule
        for _, topic, _ in encryptors(branch)
        for link in subject_links(branch, topic, case_sensitive)
        if link.digest
    }


class ErasedSubjects(NamedTuple):
    """The subjects whose encryption keys in one topic are to be destroyed."""

    texts: dict[str, str]  # The listed values, by the texts that their keys were made for.
    are_all_listed: bool = False  # If not, an output's rule names a subject whose key stays.
    why_none: str | None = None


def erased_subjects(plan: Plan, topic: str, previous: Sequence[Plan] = ()) -> ErasedSubjects:
    """Finds the subjects that every output erases, since a key serves all that encrypt with it.

    `previous` holds the plan under each previous hash secret.
    """
    case_sensitive = plan.pipeline.case_sensitive
    common: set[str] | None = None
    most = 0
    for branch in plan.branches:
        if not (subjects := [path for _, keys, path in encryptors(branch) if keys == topic]):
            continue
        if not (rules := subject_rules(branch, topic, case_sensitive)):
            problem = f"output {branch.output.topic} has no exact rule on its subject"
            cure = f"as in delete_record: {{field: {subjects[0]}, value: …}}"
            return ErasedSubjects({}, why_none=f"{problem}, {cure}")
        named = {text for listed in rules.values() for text in listed.texts}
        common, most = named if common is None else common & named, max(most, len(named))
    erased, texts = common or set(), dict[str, str]()
    for branch in (branch for version in (plan, *previous) for branch in version.branches):
        for _, listed, digest in subject_links(branch, topic, case_sensitive):
            forms: Iterable[tuple[Value, str]] = itertools.chain(
                ((text, text) for text in listed.texts), raw_forms(listed, plan.pipeline)
            )
            if digest:
                forms = listed_digests(listed, digest, plan.pipeline).items()
            texts |= {match_key(form): text for form, text in forms if text in erased}
    return ErasedSubjects(texts, len(erased) == most)


def ciphertext_places(branch: Branch, case_sensitive: bool) -> list[FieldPath]:
    """The output's fields that are ciphertexts."""
    return [
        place
        for operation, _, _ in encryptors(branch)
        for field in operation.effects.writes
        for place in plain_places(field, branch.chain[branch.chain.index(operation) + 1 :], case_sensitive)
        if branch.publishes(place)
    ]


def ciphertext_patterns(branch: Branch) -> list[FieldSelection]:
    """The patterns for the names of further fields that are ciphertexts."""
    return [
        operation.effects.rewrites for operation, _, _ in encryptors(branch) if operation.effects.rewrites
    ]


def may_overlook_plain_values(branch: Branch) -> bool:
    """Whether a record with nothing in the ciphertexts' places may still hold what is to be encrypted."""
    for operation, _, _ in encryptors(branch):
        effects, later = operation.effects, branch.chain[branch.chain.index(operation) + 1 :]
        if effects.when or any(
            step.effects.moves if effects.rewrites else step.effects.spread for step in later
        ):
            return True
    return False
