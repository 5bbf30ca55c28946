"""Sums up a purge's result for each subject to be erased. A receipt names a subject only by its pseudonym."""

import hmac
import os
from collections import Counter
from dataclasses import dataclass, field

import msgspec

from worker.config.includes import read_pipeline
from worker.config.settings import Settings
from worker.planning.output_delete_rules import delete_rules
from worker.planning.plan import Plan
from worker.sql.digest import keyed_digest

# From the best to the worst. A subject gets the worst that it has in any topic.
RESULTS = NOTHING_FOUND, AGGREGATED, ERASED, AWAITING_COMPACTION, TO_ERASE, UNKNOWN, NOT_ERASED = (
    "nothing found",
    "aggregated",
    "erased",
    "awaiting compaction",
    "to be erased",
    "unknown",
    "not erased",
)


@dataclass(slots=True)
class SubjectRecords:
    """One subject's matching records in one topic."""

    count: int = 0
    keys: set[tuple[int, bytes]] = field(default_factory=set)  # Partitions and message keys.
    has_unerasable: bool = False


class SubjectReceipt(msgspec.Struct):
    pseudonym: str
    records: int
    result: str


class SubjectResults:
    """Gathers each subject's record count and worst result over all topics."""

    def __init__(self, settings: Settings, plan: Plan) -> None:
        self._plan = plan
        self._rules = list(dict.fromkeys(rule for branch in plan.branches for rule in delete_rules(branch)))
        self._secret = settings.secret(required=False)
        self._records: Counter[str] = Counter()
        self._results: dict[str, str] = {}
        self.at_best = NOTHING_FOUND

    def cap(self, result: str) -> None:
        """Lets no subject's result be better than this one."""
        self.at_best = max(self.at_best, result, key=RESULTS.index)

    def add(self, subject: str, records: int, result: str) -> None:
        self._records[subject] += records
        self._results[subject] = max(result, self._results.get(subject, result), key=RESULTS.index)

    def receipts(self) -> list[SubjectReceipt]:
        """Returns a receipt for each subject, under a pseudonym.

        Without a hash secret, a digest of an id could be guessed, so a random secret is used and not kept.
        """
        digest, at_best = keyed_digest(self._secret or os.urandom(32)), self.at_best
        return [
            SubjectReceipt(
                str(digest(text)),
                self._records[text],
                max(self._results.get(text, at_best), at_best, key=RESULTS.index),
            )
            for text in self._subjects()
        ]

    def digests(self) -> tuple[str | None, str | None]:
        """Returns the digests of the pipeline's files, and of its delete rules with their values.

        Both may hold ids, which a plain digest would let anyone guess, so there are none without a secret.
        """
        if not self._secret:
            return None, None
        rules = sorted({rule.text for rule in self._rules})
        values = [
            sorted(delete_rule.effects.listed.texts)
            for delete_rule in self._rules
            if delete_rule.effects.listed
        ]
        pipeline = self._plan.pipeline
        files = [pipeline.file, *read_pipeline(pipeline.file, pipeline.environment).included]
        parts = b"\0".join(file.read_bytes() for file in files), ascii([rules, sorted(values)]).encode()
        file, listed = (hmac.digest(self._secret, b"\xffreceipt" + part, "sha256") for part in parts)
        return file.hex(), listed.hex()

    def _subjects(self) -> list[str]:
        lists = [rule.effects.listed for rule in self._rules]
        return sorted({text for listed in lists if listed for text in listed.texts})
