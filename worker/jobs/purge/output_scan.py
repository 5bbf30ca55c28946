"""Reads an output topic for a purge, and collects the message keys that the delete rules match."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from confluent_kafka import Message

from worker.delivery.runtime import Runtime
from worker.delivery.scanning import Scanner, ScanProgress
from worker.engine.batch import Batch, Headers
from worker.formats.framing import KEY_SCHEMA_HEADER
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.open_transactions import OpenTransaction, wait_for_open_transactions
from worker.jobs.purge.encryption import EncryptedRecords
from worker.jobs.purge.input_index import RuleResult
from worker.jobs.purge.known_fields import KnownFields
from worker.jobs.purge.matcher import RuleMatcher
from worker.jobs.purge.old_partitions import has_moved, left_behind
from worker.jobs.purge.subjects import SubjectRecords
from worker.kafka.messages import as_batch, read_headers
from worker.kafka.offsets import Partition, offset_of, partition_of

_MATCHING = (RuleResult.MATCHES, RuleResult.MAY_BE_REPLACED)


@dataclass(slots=True)
class MatchedKey:
    """A message key that has matched in one partition. Compaction looks no further than a partition."""

    headers: Headers  # What a reader needs to decode the key.
    is_latest: bool = True  # Whether the key's latest record there matches.
    tombstones_written: int = 0
    erased_before: int = 0  # Its tombstones lie at or after this offset.


# By partition and key.
Matches: TypeAlias = dict[tuple[int, bytes], MatchedKey]


class OutputScan:
    def __init__(
        self,
        runtime: Runtime,
        group: str,
        matcher: RuleMatcher,
        encrypted: EncryptedRecords,
        *,
        is_erasable: bool,
    ) -> None:
        self.topic = matcher.topic
        self.matcher = matcher
        self.encrypted = encrypted
        self._cluster, self._retrier = runtime.output_cluster, runtime.retrier
        self.scanner = Scanner(self._cluster, self._retrier, group)
        self.is_erasable = is_erasable  # Whether tombstones can erase in this topic.
        self.matches: Matches = {}
        self.subjects: defaultdict[str, SubjectRecords] = defaultdict(SubjectRecords)
        # By partition, the offsets of the matching records that nothing erases, and their latest timestamp.
        self.unerasable: dict[int, list[int]] = {}
        self.unerasable_until: dict[int, int] = {}
        # Where the live records that match or cannot be judged show each subject. A record goes by its
        # partition and its key if a newer one can take its place, and otherwise its offset.
        self.still_shown: dict[tuple[int, bytes | int], dict[str, set[str]]] = {}
        self._left: dict[Partition, set[int]] | None = None
        self.matching_records: Counter[int] = Counter()  # By partition.
        self.records_read = self.matching_without_key = 0
        self.busy_partitions: set[int] = set()  # Others have written to them since the first read.
        # If set, it is given each record that is certain to match.
        self.on_match: Callable[[Message, Headers], None] | None = None
        self.records_in_doubt = 0  # Those that may match or not, whether or not a newer one replaces them.
        self._unknown = 0
        self._unreplaced: set[tuple[int, bytes]] = set()  # Waiting for the valid record that may follow.
        self._noted_keys: set[bytes] = set()
        self._has_moved_keys = False

    @property
    def records_not_judged(self) -> int:
        return self._unknown + len(self._unreplaced)

    @property
    def named_subjects(self) -> set[str]:
        """The subjects that the topic's own name shows, which no tombstone can erase."""
        return self.matcher.readable.named_by(self.topic)

    def to_erase(self) -> Matches:
        return {place: match for place, match in self.matches.items() if match.is_latest}

    def blind_spots(self, secret: SecretGuard, known: KnownFields) -> list[str]:
        """Lists why records that seemed clean may match all the same, and adds what it learns to `known`."""
        if not self.records_read:
            return []
        digests = self.matcher.digests
        if self.matcher.has_hashed_subject:
            if self.encrypted.cleared:
                digests.rely_on(0)
            digests.has_match |= self.encrypted.has_found_keys
        return [*self.matcher.blind_spots(known), *digests.doubts(self.topic, secret, known)]

    def read_on(self, progress: ScanProgress | None = None) -> None:
        """Reads to the end of the log.

        If an open transaction hides the end, it reads what it can and raises.
        """
        cluster, retry, hidden = self._cluster, self._retrier.retry, None
        partitions = retry(lambda: cluster.topics([self.topic]))[self.topic].partitions
        try:
            wait_for_open_transactions(cluster, self._retrier, partitions)
        except OpenTransaction as error:
            hidden = error
        self.matcher.input.expire()
        for records in self.scanner.read_on(partitions, progress):
            self._take(records)
            self._has_moved_keys = self._has_moved_keys or any(has_moved(r, len(partitions)) for r in records)
        if hidden:
            raise hidden

    def match_old_partitions(self) -> None:
        """Adds what deleted keys left behind when partitions were added."""
        if self._has_moved_keys:
            starts = self._retrier.retry(lambda: self._cluster.beginnings(self.scanner.positions))
            read = partial(self.scanner.scan, starts, self.scanner.positions)
            for (partition, key), left in left_behind(read, len(starts), self.to_erase()).items():
                self.matching_records[partition] += 0 if (partition, key) in self.matches else left.records
                if left.is_latest:
                    self._match(partition, key, left.headers)

    def left_in_log(self) -> Counter[Partition]:
        """How many matching records the log still holds, those of aborted transactions too."""
        if self._left is None:
            self._left = {}
            for records in self.scanner.scan(
                self.scanner.starts, self.scanner.positions, committed_only=False
            ):
                batch = as_batch(records, read_headers(records)[0])
                findings = self._retrier.retry(partial(self.matcher.findings, records, batch))
                for record, key, finding in zip(records, batch.keys, findings, strict=True):
                    partition, offset = partition_of(record), offset_of(record)
                    match = self.matches.get((partition[1], key or b""))
                    is_erased = match and offset < match.erased_before and record.value() is not None
                    if finding is RuleResult.MATCHES or is_erased or (match and finding in _MATCHING):
                        self._left.setdefault(partition, set()).add(offset)
        else:
            wanted, left = self._left, dict[Partition, set[int]]()
            starts, ends = (
                {topic_partition: min(at) for topic_partition, at in wanted.items()},
                {topic_partition: max(at) + 1 for topic_partition, at in wanted.items()},
            )
            for records in self.scanner.scan(starts, ends, committed_only=False):
                for record in records:
                    if offset_of(record) in wanted[partition_of(record)]:
                        left.setdefault(partition_of(record), set()).add(offset_of(record))
            self._left = left
        return Counter({topic_partition: len(offsets) for topic_partition, offsets in self._left.items()})

    def _take(self, records: list[Message]) -> None:
        batch = as_batch(records, read_headers(records)[0])
        findings = self._retrier.retry(lambda: self.matcher.findings(records, batch))
        encrypted = self.encrypted.review(batch, findings)
        self.records_read += len(records) - batch.values.count(None)
        self._unknown += findings.count(RuleResult.UNKNOWN)
        self.records_in_doubt += findings.count(RuleResult.UNKNOWN) + findings.count(
            RuleResult.MAY_BE_REPLACED
        )
        if self.scanner.positions:
            self.busy_partitions.update(
                partition_of(record)[1] for record in records if record.value() is not None
            )
        for row, (key, finding) in enumerate(zip(batch.keys, findings, strict=True)):
            if finding is not RuleResult.CLEAN or key in self._noted_keys:
                self._note(partition_of(records[row])[1], key, batch.headers[row], finding)
            if finding is RuleResult.MATCHES and self.on_match:
                self.on_match(records[row], batch.headers[row])
            if finding in _MATCHING:
                subjects = self._account_for(records[row], batch, row, encrypted.get(row))
                if finding is RuleResult.MAY_BE_REPLACED or key is None or not self.is_erasable:
                    self._search(records[row], batch, row, subjects)
            elif finding is RuleResult.UNKNOWN:
                self._search(records[row], batch, row, set())

    def _search(self, record: Message, batch: Batch, row: int, subjects: set[str]) -> None:
        """Notes where a record that gets no tombstone shows its subjects or, if unknown, any listed value."""
        if places := self._retrier.retry(lambda: self.matcher.readable.places(batch, row, subjects)):
            key = batch.keys[row] if self.is_erasable else None
            self.still_shown[partition_of(record)[1], offset_of(record) if key is None else key] = places
            if key is not None:
                self._noted_keys.add(key)

    def _account_for(self, record: Message, batch: Batch, row: int, key_owners: set[str] | None) -> set[str]:
        """Counts a matching record, and returns its subjects.

        `key_owners` is None unless destroying encryption keys erases the record.
        """
        partition, key = partition_of(record)[1], batch.keys[row]
        if is_unerasable := key is None if self.is_erasable else key_owners is None:
            self.unerasable.setdefault(partition, []).append(offset_of(record))
            self.unerasable_until[partition] = max(
                batch.timestamps[row], self.unerasable_until.get(partition, 0)
            )
        subjects = self.matcher.subjects(record, batch, row) or key_owners or set()
        for subject in subjects:
            found = self.subjects[subject]
            found.count, found.has_unerasable = found.count + 1, found.has_unerasable or is_unerasable
            if self.is_erasable and key is not None:
                found.keys.add((partition, key))
        return subjects

    def _note(self, partition: int, key: bytes | None, headers: Headers, finding: RuleResult) -> None:
        if finding in _MATCHING:
            self.matching_records[partition] += 1
        if key is None:
            self.matching_without_key += finding is RuleResult.MATCHES
            return
        self._unreplaced.discard((partition, key))
        self.still_shown.pop((partition, key), None)
        if finding is RuleResult.MAY_BE_REPLACED:
            self._unreplaced.add((partition, key))
            self._noted_keys.add(key)
        if finding is RuleResult.MATCHES:
            self._match(partition, key, headers)
        elif match := self.matches.get((partition, key)):
            match.is_latest = False

    def _match(self, partition: int, key: bytes, headers: Headers) -> None:
        schema_headers = [header for header in headers or () if header[0] == KEY_SCHEMA_HEADER]
        self.matches.setdefault((partition, key), MatchedKey(schema_headers or None)).is_latest = True
        self._noted_keys.add(key)
