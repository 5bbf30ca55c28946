"""Decides whether a purge may trust a published hash to show that a record is not the subject's.

A digest that equals no listed value's clears its record only if it was taken under a known secret, and of a
plain value. Neither shows in the digest.
"""

from collections.abc import Iterator

from worker.jobs.fingerprints import SecretGuard
from worker.jobs.purge.fields import values_at
from worker.jobs.purge.input_index import InputIndex
from worker.jobs.purge.known_fields import KnownFields
from worker.operations.operation import Gate
from worker.planning.output_delete_rules import records_at_rule
from worker.planning.plan import Branch
from worker.records.paths import FieldPath


class DigestEvidence:
    """What a purge has learnt of one output's digests, for the delete rules that are tested by a digest."""

    def __init__(self, index: InputIndex, rules: list[tuple[Branch, Gate]], case_sensitive: bool) -> None:
        self._input, self._rules, self._case_sensitive = index, rules, case_sensitive
        self.is_relied_on = False  # Whether a digest alone has cleared a record.
        self.has_match = False  # Whether a listed value's digest was published.
        self.is_reproduced = False  # Whether an input record gives a published digest.

    def doubts(self, topic: str, secret: SecretGuard, known: KnownFields) -> Iterator[str]:
        ours = f"secret {' '.join(secret.ours)}"
        # Of several secrets, a digest that is found proves only one.
        if secret.ours and not secret.previous and (self.has_match or self.is_reproduced):
            known.add(ours)
        cure = "add that secret to TAILRACE_PREVIOUS_HASH_SECRETS"
        problem = f"{topic} may hold records from under another secret, whose digests a purge cannot find"
        if secret.missing:
            yield f"{problem}; {cure}"
        elif self.is_relied_on and secret.ours and not (secret.is_confirmed or ours in known):
            yield f"{problem}; {cure} or, if there was none, purge again once a worker has committed"
        for branch, rule in self._rules:
            listed = rule.effects.listed
            if listed and not listed.is_of_key and isinstance(listed.field.parts[-1], str):
                yield from self._doubts_of_arrays(branch, rule, listed.field, known)

    def _doubts_of_arrays(
        self, branch: Branch, rule: Gate, field: FieldPath, known: KnownFields
    ) -> Iterator[str]:
        array, plain = f"{field} was an array", f"{field} was a plain value"
        if self.has_match:
            known.add(plain)
        if not self.is_relied_on:
            return
        for record in self._input.records(records_at_rule(rule, branch)):
            for value in values_at(record, field.names, self._case_sensitive):
                if value is not None:
                    known.add(array if isinstance(value, list | dict) else plain)
        if array in known:
            yield (
                f"{field} was hashed as a whole array, which hides its elements, and the input does not "
                "account for every record; wait for the retention, or delete those records"
            )
        elif plain not in known:
            yield (
                f"{field} may have been hashed as a whole array, which hides its elements; "
                "purge again when the input has a record with that field"
            )
