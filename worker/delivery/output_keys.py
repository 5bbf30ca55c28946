"""Gives a selective output a tombstone only for a key that it holds, so that it never shows who else exists.

Three things say whether an output holds a key:

1. What this worker has sent in its open transaction. An abort forgets that.
2. The output's committed records, which the worker follows, whoever wrote them.
3. The records behind anyone's open transaction. They may yet count, so each is taken as held.

Before a batch's first tombstone, 2 and 3 are read up to the output's end. If that fails, the tombstone is
written: a missed erasure is the worse fault.
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import repeat

from confluent_kafka import Message

from worker.delivery.key_set import KeySet
from worker.delivery.runtime import Runtime
from worker.delivery.waiting import Waiter
from worker.engine.batch import Emitted
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Offsets
from worker.kafka.reader import PartitionReader
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import ServiceUnavailable

# For all of a worker's outputs together. They take about 170 MiB.
MAX_KEYS = 20_000_000
# A transaction may be open meanwhile, and must not time out.
CATCH_UP_SECONDS = 3
FOLLOW_SECONDS = 1


class OutputKeys:
    """The keys of one compacted output. `open_reader` is told whether to read committed records only."""

    def __init__(
        self,
        cluster: Cluster,
        waiter: Waiter,
        topic: str,
        open_reader: Callable[[bool], PartitionReader],
        max_keys: int = MAX_KEYS,
    ) -> None:
        self._cluster = cluster
        self._waiter = waiter
        self._topic = topic
        self._max_keys = max_keys
        self._committed_reader, self._uncommitted_reader = open_reader(True), open_reader(False)
        self._topic_id: str | None = None
        self._positions: Offsets = {}
        self._sent: dict[bytes | None, bool] = {}
        self._committed, self._uncommitted = KeySet(), KeySet()
        self._has_caught_up = self._is_sure = self._is_full = False
        self._warnings = RateLimit(1)

    def load(self) -> None:
        """Reads the whole output, however long that takes."""
        self._waiter.wait_for(lambda: self._catch_up(math.inf))
        log.info("output keys loaded", topic=self._topic, keys=len(self._committed))

    def follow(self) -> None:
        """Takes in what has arrived. Call it after reading a batch, and before filtering its results."""
        self._has_caught_up = False
        deadline = self._waiter.clock.monotonic() + FOLLOW_SECONDS
        while not self._is_full and self._waiter.clock.monotonic() < deadline:
            records, reached = self._committed_reader.read(0)
            self._note_committed(records)
            self._positions |= reached
            if not reached:
                break

    def filter(self, emitted: Emitted) -> Emitted:
        """Without the tombstones of keys that the output does not hold. The rest is taken as sent."""
        sent = self._sent
        if None not in emitted.values:
            sent.update(zip(emitted.keys, repeat(True)))
            return emitted
        kept = []
        for key, value in zip(emitted.keys, emitted.values, strict=True):
            has_value = value is not None
            kept.append(has_value or (sent[key] if key in sent else self._may_hold(key)))
            if kept[-1]:
                sent[key] = has_value
        return emitted.only(kept)

    def end_transaction(self) -> None:
        """If it was committed, its messages are read back like anyone's."""
        self._sent = {}
        self._has_caught_up = False

    def close(self) -> None:
        self._committed_reader.close()
        self._uncommitted_reader.close()

    def _may_hold(self, key: bytes | None) -> bool:
        if not self._has_caught_up:
            self._has_caught_up, self._is_sure = True, False
            try:
                self._catch_up(CATCH_UP_SECONDS)
                self._is_sure = not self._is_full
            except ServiceUnavailable as outage:
                if self._warnings.take():
                    log.warning("writing every tombstone for now", topic=self._topic, reason=str(outage))
        return key is not None and (not self._is_sure or key in self._committed or key in self._uncommitted)

    def _catch_up(self, seconds: float) -> None:
        if self._is_full:
            return
        deadline = self._waiter.clock.monotonic() + seconds
        self._assign_new_partitions()
        ends = self._cluster.ends(self._positions, committed_only=False)
        stable_ends = self._cluster.ends(self._positions)
        for records in self._read(self._committed_reader, self._positions, stable_ends, deadline):
            self._note_committed(records)

        self._uncommitted = KeySet()
        if starts := {each: at for each, at in self._positions.items() if at < ends[each]}:
            self._uncommitted_reader.assign(starts)
            try:
                for records in self._read(self._uncommitted_reader, starts, ends, deadline):
                    for record in records:
                        if record.value() is not None and (key := record.key()) is not None:
                            self._uncommitted.put(key, 0, True)
            finally:
                self._uncommitted_reader.unassign()

    def _assign_new_partitions(self) -> None:
        if not (topic := self._cluster.topics([self._topic]).get(self._topic)):
            raise ServiceUnavailable(f"topic {self._topic} does not exist")
        topic.require("Read")
        if topic.id != self._topic_id:
            self._committed_reader.unassign()
            self._topic_id, self._positions, self._committed = topic.id, {}, KeySet()
        if starts := self._cluster.beginnings(
            each for each in topic.partitions if each not in self._positions
        ):
            self._committed_reader.assign(starts)
            self._positions |= starts

    def _read(
        self, reader: PartitionReader, positions: Offsets, ends: Offsets, deadline: float
    ) -> Iterator[list[Message]]:
        """Moves `positions` on until they have come to `ends`."""

        def read_some() -> tuple[list[Message], Offsets]:
            records, reached = reader.read(0.005)
            if not reached:
                raise ServiceUnavailable(f"topic {self._topic} cannot be read to its end")
            return records, reached

        while not self._is_full and any(at < ends[each] for each, at in positions.items()):
            if (seconds := deadline - self._waiter.clock.monotonic()) <= 0:
                raise ServiceUnavailable(f"topic {self._topic} grows faster than it can be read")
            if seconds == math.inf:
                self._waiter.check()
            records, reached = self._waiter.retry(read_some, min(seconds, 10), interval=0)
            yield records
            positions |= reached

    def _note_committed(self, records: list[Message]) -> None:
        put = self._committed.put
        for record in records:
            if (key := record.key()) is not None:
                put(key, record.partition() or 0, record.value() is not None)
        if len(self._committed) > self._max_keys:
            log.warning("too many keys to follow, so every tombstone is written", topic=self._topic)
            self._is_full, self._committed = True, KeySet()
            self._committed_reader.unassign()


@contextmanager
def follow_keys(runtime: Runtime, group: str, topics: Collection[str]) -> Iterator[dict[str, OutputKeys]]:
    """Loads the keys of these outputs. They can be followed for as long as the block lasts."""
    cluster, waiter, loaded = runtime.output_cluster, runtime.waiter, {}

    def open_reader(topic: str, committed_only: bool) -> PartitionReader:
        return waiter.wait_for(
            lambda: PartitionReader(cluster, group, [topic], committed_only=committed_only)
        )

    with ExitStack() as closers:
        for topic in topics:
            keys = OutputKeys(cluster, waiter, topic, partial(open_reader, topic), MAX_KEYS // len(topics))
            loaded[topic] = closers.enter_context(closing(keys))
            keys.load()
        yield loaded
