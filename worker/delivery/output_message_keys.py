"""Tracks the message keys of compacted outputs below a condition, so that no tombstone shows a new key.

Three things say whether an output holds a key:

1. What this worker has sent in its open transaction. An abort forgets that.
2. The output's committed records, which the worker follows, whoever wrote them.
3. The records behind anyone's open transaction. They may yet count, so each is taken as held.

Before a batch's first tombstone, 2 and 3 are read up to the output's end. If that fails, the batch
waits as in any outage: leaving the tombstone out could miss an erasure, and writing it could show a key.
"""

import math
from collections.abc import Callable, Collection
from itertools import repeat

from confluent_kafka import Message

from worker.delivery.checkpoint import Participant
from worker.delivery.follower import CATCH_UP_SECONDS, TopicFollower, partitions_behind
from worker.delivery.message_key_set import KeySet
from worker.delivery.retrying import Retrier
from worker.delivery.runtime import Runtime
from worker.engine.batch import Emitted, Outcome
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.errors import CannotContinue
from worker.kafka.offsets import Offsets
from worker.kafka.reader import PartitionReader
from worker.monitoring.logs import log
from worker.records.errors import ServiceUnavailable

FOLLOW_SECONDS = 1


class OutputKeys(Participant):
    """Takes out the tombstones of keys that a selective output (compacted, below a condition) does not hold.

    The second argument of `open_reader` says whether to read committed records only.
    """

    def __init__(
        self,
        cluster: Cluster,
        retrier: Retrier,
        open_reader: Callable[[Collection[str], bool], PartitionReader],
        max_keys: int,
    ) -> None:
        self._cluster = cluster
        self._retrier = retrier
        self._open_reader = open_reader
        self._max_keys = max_keys
        self._followers: list[TopicFollower] = []
        # One set holds the keys of all topics, each behind its topic's prefix.
        self._prefixes: dict[str | None, bytes] = {}
        self._topics: list[str] = []
        self._sent: dict[str, dict[bytes | None, bool]] = {}
        self._committed, self._uncommitted = KeySet(), KeySet()
        self._has_caught_up = False

    def load(self, topics: Collection[str]) -> None:
        """Follows these outputs from now on. It reads the new ones whole, however long that takes."""
        if sorted(topics) == self._topics:
            return
        if not self._followers:
            self._followers = [
                TopicFollower(self._cluster, self._retrier, self._open_reader(topics, committed_only))
                for committed_only in (True, False)
            ]
            self._committed_follower, self._uncommitted_follower = self._followers
        self._topics, self._prefixes = sorted(topics), {topic: f"{topic} ".encode() for topic in topics}
        self._retrier.wait_for(lambda: self._catch_up(math.inf))
        log.info("output keys loaded", topics=self._topics, keys=len(self._committed))

    def start_batch(self) -> None:
        """Takes in the outputs' messages that have arrived."""
        self._has_caught_up = False
        deadline = self._retrier.clock.monotonic() + FOLLOW_SECONDS
        while self._topics and self._retrier.clock.monotonic() < deadline:
            if not (records := self._committed_follower.read(0)):
                break
            self._note_committed(records)

    def take_results(self, outcome: Outcome) -> None:
        outcome.emitted = list(map(self._filter, outcome.emitted))

    def committed(self) -> None:
        """Forgets what the transaction sent, since committed messages are read back like anyone else's."""
        self._sent, self._has_caught_up = {}, False

    aborted = committed

    def _filter(self, emitted: Emitted) -> Emitted:
        """Leaves out the tombstones of keys that the output does not hold, and notes the rest as sent."""
        if not (prefix := self._prefixes.get(emitted.topic)):
            return emitted
        sent = self._sent.setdefault(emitted.topic, {})
        if None not in emitted.values:
            sent.update(zip(emitted.keys, repeat(True)))
            return emitted
        kept = []
        for key, value in zip(emitted.keys, emitted.values, strict=True):
            has_value = value is not None
            kept.append(
                has_value
                or (sent[key] if key in sent else self._may_hold(None if key is None else prefix + key))
            )
            if kept[-1]:
                sent[key] = has_value
        return emitted.only(kept)

    def close(self) -> None:
        for follower in self._followers:
            follower.close()

    def _may_hold(self, key: bytes | None) -> bool:
        if not self._has_caught_up:
            self._catch_up(CATCH_UP_SECONDS)
            self._has_caught_up = True
        return key is not None and (key in self._committed or key in self._uncommitted)

    def _catch_up(self, seconds: float) -> None:
        deadline = self._retrier.clock.monotonic() + seconds
        follower = self._committed_follower
        if follower.follow(self._readable_topics()):
            self._committed = KeySet()
        ends = self._cluster.ends(follower.positions, committed_only=False)
        for records in follower.read_to(self._cluster.ends(follower.positions), seconds):
            self._note_committed(records)
        self._read_uncommitted(ends, deadline - self._retrier.clock.monotonic())

    def _read_uncommitted(self, ends: Offsets, seconds: float) -> None:
        """Reads what lies between the first open transaction and `ends`."""
        self._uncommitted, follower = KeySet(), self._uncommitted_follower
        positions = self._committed_follower.positions
        if not (hidden := partitions_behind(positions, ends)):
            return
        follower.start_at({partition: positions[partition] for partition in hidden})
        try:
            for records in follower.read_to({partition: ends[partition] for partition in hidden}, seconds):
                for record in records:
                    if record.value() is not None and (key := record.key()) is not None:
                        self._uncommitted.put(self._prefixes[record.topic()] + key, 0, True)
        finally:
            follower.forget()

    def _readable_topics(self) -> list[Topic]:
        topics = self._cluster.topics(self._topics)
        for name in self._topics:
            if name not in topics:
                raise ServiceUnavailable(f"topic {name} does not exist")
            topics[name].require("Read")
        return list(topics.values())

    def _note_committed(self, records: list[Message]) -> None:
        put, prefixes = self._committed.put, self._prefixes
        for record in records:
            if (key := record.key()) is not None:
                put(prefixes[record.topic()] + key, record.partition() or 0, record.value() is not None)
        if len(self._committed) > self._max_keys:
            raise CannotContinue(
                f"the compacted outputs below a condition ({', '.join(self._topics)}) hold more than "
                f"{self._max_keys:,} keys, too many to tell which of them a tombstone may show; raise "
                "TAILRACE_MAX_OUTPUT_KEYS, and give the worker 9 MiB more for each million"
            )


def output_keys_for(runtime: Runtime, group: str) -> OutputKeys:
    cluster, retrier = runtime.output_cluster, runtime.retrier

    def open_reader(topics: Collection[str], committed_only: bool) -> PartitionReader:
        return retrier.wait_for(
            lambda: PartitionReader(cluster, group, topics, committed_only=committed_only)
        )

    return OutputKeys(cluster, retrier, open_reader, runtime.settings.max_output_keys)
