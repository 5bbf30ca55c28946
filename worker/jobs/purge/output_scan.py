"""Reads an output's log, and keeps what the delete rules match in it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from confluent_kafka import Message

from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress, scan
from worker.engine.batch import Batch, Headers
from worker.engine.engine import Engine
from worker.engine.scope import MessageScope
from worker.formats.catalog import FORMATS
from worker.formats.framing import KEY_SCHEMA_HEADER
from worker.jobs.purge.input_index import InputIndex, Verdict
from worker.jobs.purge.old_partitions import stray_copies, strays_among
from worker.kafka.cluster import Cluster
from worker.kafka.messages import as_batch, read_headers
from worker.kafka.offsets import Offsets, partition_of
from worker.planning.published import delete_rules, published_test
from worker.records.errors import RecordError


@dataclass(slots=True)
class Match:
    """A key that has matched in one partition. Compaction looks no further than a partition."""

    is_latest: bool
    headers: Headers  # What a reader needs to decode the key.
    tombstones_written: int = 0


class Survey:
    def __init__(
        self, runtime: Runtime, cluster: Cluster, engine: Engine, index: InputIndex, topic: str
    ) -> None:
        self.topic = topic
        self._runtime = runtime
        self._cluster = cluster
        self._engine = engine
        self._index = index
        pipeline = engine.plan.pipeline
        branch, *others = [each for each in engine.plan.branches if each.output.topic == topic]
        # Where outputs share a topic, a record does not show which of them wrote it.
        ways = [None] if others else [published_test(rule, branch, pipeline) for rule in delete_rules(branch)]
        self._tests = [way.test for way in ways if way]
        self._is_exact = all(way and way.is_exact for way in ways)
        self._needs_input = None in ways
        self.methods = {way.method if way else "input" for way in ways}
        self._reads_headers = FORMATS[str(branch.output.format)].uses_registry or engine.codecs.reads_headers
        self._reads_headers |= any("headers" in formula.metadata for formula in engine.plan.formulas)

        # Everything before these offsets has been judged.
        self.positions: Offsets = {}
        self.matches: dict[tuple[int, bytes], Match] = {}
        self._matched_keys: set[bytes] = set()
        self._doubts: set[tuple[int, bytes]] = set()
        self.has_strays = False
        self.scanned = self.keyless = self._unknown = 0
        self.versions: Counter[int] = Counter()  # That match, by partition.
        self.busy_partitions: set[int] = set()  # Others have written to them since the first reading.

    def advance(self, progress: ScanProgress | None = None) -> None:
        """Reads on to where committed records end now."""
        partitions = self._runtime.waiter.retry(lambda: self._cluster.topics([self.topic]))[
            self.topic
        ].partitions
        starts = self._runtime.waiter.retry(lambda: self._cluster.beginnings(partitions)) | self.positions
        ends = self._runtime.waiter.retry(lambda: self._cluster.ends(partitions))
        self._index.expire()
        group = self._engine.plan.pipeline.group
        for records in scan(self._cluster, self._runtime.waiter, group, starts, ends, progress=progress):
            self._take(records)
            self.has_strays = self.has_strays or any(strays_among(records, len(partitions)))
        self.positions = ends

    @property
    def unjudged(self) -> int:
        return self._unknown + len(self._doubts)

    def due(self) -> dict[tuple[int, bytes], Match]:
        """The keys whose latest version matches."""
        return {place: match for place, match in self.matches.items() if match.is_latest}

    def _take(self, records: list[Message]) -> None:
        batch = as_batch(records, read_headers(records)[0] if self._reads_headers else [None] * len(records))
        verdicts = self._runtime.waiter.retry(partial(self._judge, records, batch))
        self.scanned += len(records) - batch.values.count(None)
        self._unknown += verdicts.count(Verdict.UNKNOWN)
        if self.positions:
            self.busy_partitions.update(partition_of(each)[1] for each in records if each.value() is not None)
        known, clean = self._matched_keys, Verdict.CLEAN
        for row, (key, verdict) in enumerate(zip(batch.keys, verdicts, strict=True)):
            if verdict is not clean or key in known:
                self._note(records[row], key, batch.headers[row], verdict)

    def _note(self, record: Message, key: bytes | None, headers: Headers, verdict: Verdict) -> None:
        partition = partition_of(record)[1]
        if verdict in (Verdict.MATCHES, Verdict.MAY_BE_REPLACED):
            self.versions[partition] += 1
        if key is None:
            self.keyless += verdict is Verdict.MATCHES
            return
        self._doubts.discard((partition, key))
        if verdict is Verdict.MAY_BE_REPLACED:
            self._doubts.add((partition, key))  # Until the valid version turns up after it.
            self._matched_keys.add(key)
        if verdict is Verdict.MATCHES:
            self._mark(partition, key, headers)
        elif match := self.matches.get((partition, key)):
            match.is_latest = False

    def _mark(self, partition: int, key: bytes, headers: Headers) -> None:
        naming = [each for each in headers or () if each[0] == KEY_SCHEMA_HEADER]
        self.matches.setdefault((partition, key), Match(True, naming or None)).is_latest = True
        self._matched_keys.add(key)

    def find_strays(self) -> None:
        """Marks the copies of deleted keys that were left behind when partitions were added."""
        group = self._engine.plan.pipeline.group
        starts = self._runtime.waiter.retry(lambda: self._cluster.beginnings(self.positions))
        read = partial(scan, self._cluster, self._runtime.waiter, group, starts, self.positions)
        for (partition, key), copy in stray_copies(read, len(starts), self.due().keys()).items():
            self.versions[partition] += 0 if (partition, key) in self.matches else copy.versions
            if copy.is_latest:
                self._mark(partition, key, copy.headers)

    def _judge(self, records: list[Message], batch: Batch) -> list[Verdict]:
        verdicts = []
        for row, data in enumerate(batch.values):
            verdict = Verdict.CLEAN
            if data is not None:
                scope = MessageScope(batch, row, self._engine.codecs.untyped)
                verdict = self._by_itself(data, batch.headers[row], scope) if self._tests else Verdict.UNKNOWN
                if verdict is Verdict.UNKNOWN or not self._is_exact:
                    verdict = self._by_input(records[row], verdict)
            verdicts.append(verdict)
        return verdicts

    def _by_input(self, record: Message, own: Verdict) -> Verdict:
        verdict = self._index.by_version(record)
        if own is not Verdict.UNKNOWN and verdict in (Verdict.UNKNOWN, Verdict.MAY_BE_REPLACED, own):
            return own
        self.methods.add("input")
        return self._index.by_key(record) if verdict is Verdict.UNKNOWN else verdict

    def _by_itself(self, data: bytes, headers: Headers, scope: MessageScope) -> Verdict:
        is_sure = not self._needs_input
        try:
            record = self._engine.codecs.read_output(self.topic, data, headers)
        except RecordError:
            return Verdict.UNKNOWN
        if not isinstance(record, dict):
            return Verdict.UNKNOWN
        for test in self._tests:
            try:
                if matches := test(record, scope):
                    return Verdict.MATCHES
            except RecordError:
                matches = None
            is_sure = is_sure and matches is not None
        return Verdict.CLEAN if is_sure else Verdict.UNKNOWN
