"""Decides whether a purge may trust a published hash to show that a record is not the subject's.

A digest that equals no listed value's clears its record only if it was taken by a known function, under a
known secret, and of a plain value. None of that shows in the digest.
"""

from collections.abc import Iterator

from worker.jobs.digest_history import DigestHistory
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.purge.fields import values_at
from worker.jobs.purge.input_index import InputIndex
from worker.jobs.purge.known_fields import KnownFields
from worker.operations.operation import Gate
from worker.planning.field_flow import moved_to
from worker.planning.output_delete_rules import records_at_rule
from worker.planning.plan import Branch, Plan
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath


class DigestEvidence:
    """What a purge has learnt of one output's digests, for the delete rules that are tested by a digest."""

    def __init__(
        self,
        index: InputIndex,
        rules: list[tuple[Branch, Gate]],
        history: DigestHistory,
        plans: list[Plan],
        case_sensitive: bool,
    ) -> None:
        self._input, self._rules, self._case_sensitive = index, rules, case_sensitive
        self._history, self._plans = history, plans
        self._oldest: int | None = None  # The timestamp of the oldest record that a digest alone has cleared.
        self.has_match = False  # Whether a listed value's digest was published.
        self.is_reproduced = False  # Whether an input record gives a published digest.

    def rely_on(self, timestamp: int) -> None:
        self._oldest = timestamp if self._oldest is None else min(self._oldest, timestamp)

    def doubts(self, topic: str, secret: SecretGuard, known: KnownFields) -> Iterator[str]:
        ours = f"secret {' '.join(secret.ours)}"
        # Of several secrets, a digest that is found proves only one.
        if secret.ours and not secret.previous and (self.has_match or self.is_reproduced):
            known.add(ours)
        cure = "add that secret to TAILRACE_PREVIOUS_HASH_SECRETS"
        problem = f"{topic} may hold records from under another secret, whose digests a purge cannot find"
        if secret.missing:
            yield f"{problem}; {cure}"
        elif self._oldest is not None and secret.ours and not (secret.is_confirmed or ours in known):
            yield f"{problem}; {cure} or, if there was none, purge again once a worker has committed"
        elif self._lacks_early_secrets(secret):
            yield f"{problem}, since its group once had no fingerprint; {cure} or, if there was none, today's"
        for branch, rule in self._rules:
            if not (listed := rule.effects.listed):
                continue
            names = _names_of(listed.field, branch, rule)
            if not listed.is_of_key and isinstance(listed.field.parts[-1], str):
                yield from self._doubts_of_arrays(branch, rule, listed.field, names, known)
            if not secret.missing and self._had_other_function(branch, names):
                yield (
                    f"{listed.field} was hashed in a way that no step has now, such as with another salt or "
                    "hash_scope; wait for the retention of those records, or delete them"
                )

    def _lacks_early_secrets(self, secret: SecretGuard) -> bool:
        """A previous secret that no fingerprint asks for is the answer to this doubt."""
        if self._oldest is None or not secret.ours or secret.stated - secret.earlier:
            return False
        return self._history.is_unrecorded(self._oldest)

    def _had_other_function(self, branch: Branch, names: set[str]) -> bool:
        return self._oldest is not None and self._history.had_other_function(
            branch.output.topic, names, self._oldest, self._plans
        )

    def _doubts_of_arrays(
        self, branch: Branch, rule: Gate, field: FieldPath, names: set[str], known: KnownFields
    ) -> Iterator[str]:
        array, plain = f"{field} was an array", f"{field} was a plain value"
        if self.has_match:
            known.add(plain)
        if self._oldest is None:
            return
        for record in self._input.records(records_at_rule(rule, branch)):
            for value in values_at(record, field.names, self._case_sensitive):
                if value is not None:
                    known.add(array if isinstance(value, list | dict) else plain)
        if array in known or self._history.was_whole(branch.output.topic, names, self._oldest):
            yield (
                f"{field} was hashed as a whole array, which hides its elements, and the input does not "
                "account for every record; wait for the retention, or delete those records"
            )
        elif plain not in known:
            yield (
                f"{field} may have been hashed as a whole array, which hides its elements; "
                "purge again when the input has a record with that field"
            )


def _names_of(field: FieldPath, branch: Branch, rule: Gate) -> set[str]:
    """The names under which a step may hash a rule's field. A pattern's step has the name `*`."""
    below = branch.chain[branch.chain.index(rule) + 1 :]
    paths = [path for end in range(len(below) + 1) for path in moved_to(field, below[:end])]
    patterns = filter(None, (operation.effects.rewrites for operation in below))
    is_matched = any(selection.may_match(path) for selection in patterns for path in paths)
    return {name for path in paths for name in path.names[-1:]} | ({EVERY_FIELD} if is_matched else set())
