"""Follows topics outside any consumer group: key topics, lookup tables, erasure lists and outputs."""

import math
from collections.abc import Collection, Iterator
from functools import partial

from confluent_kafka import Message

from worker.delivery.retrying import Retrier
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.offsets import Offsets, Partition
from worker.kafka.producer import in_background
from worker.kafka.reader import PartitionReader
from worker.records.errors import ServiceUnavailable

# How long a batch may wait for a topic. The worker's own transaction may be open, and must not time out.
CATCH_UP_SECONDS = 3
SILENCE_SECONDS = 10


class TopicFollower:
    """Reads each message of some topics once, from their beginning, and knows how far it has come."""

    def __init__(self, cluster: Cluster, retrier: Retrier, reader: PartitionReader) -> None:
        self._cluster, self._retrier, self._reader = cluster, retrier, reader
        self._topic_ids: dict[str, str | None] = {}
        # The next offset of each partition. It is replaced and never changed, so other threads may read it.
        self.positions: Offsets = {}

    def follow(self, topics: Collection[Topic]) -> bool:
        """Follows these topics from now on, with any partitions that are new.

        Returns True if it starts over, as it does when a topic was left out, or deleted and made again.
        The caller must then forget what it has read.
        """
        ids = {topic.name: topic.id for topic in topics}
        starts_over = not self._topic_ids.items() <= ids.items()
        known = {} if starts_over else self.positions
        starts = self._cluster.beginnings(
            partition for topic in topics for partition in topic.partitions if partition not in known
        )
        if starts_over:
            self.forget()
        self._topic_ids = ids
        self.start_at(starts)
        return starts_over

    def start_at(self, starts: Offsets) -> None:
        """Adds partitions to those that are read."""
        if starts:
            self._reader.assign(starts)
            self.positions = self.positions | starts

    def forget(self) -> None:
        """Stops reading, and forgets every position."""
        self._reader.unassign()
        self._topic_ids, self.positions = {}, {}

    def read(self, seconds: float) -> list[Message]:
        """The next messages, or none if nothing comes within `seconds`."""
        records, reached = self._reader.read(seconds)
        if reached:
            self.positions = self.positions | reached
        return records

    def read_to(self, ends: Offsets, seconds: float = math.inf) -> Iterator[list[Message]]:
        """The messages up to `ends`, and perhaps later ones. Raises ServiceUnavailable after `seconds`."""
        now = self._retrier.clock.monotonic
        began = moved = now()
        while behind := partitions_behind(self.positions, ends):
            if now() >= min(began + seconds, moved + SILENCE_SECONDS):
                raise ServiceUnavailable(f"topic {behind[0][0]} has not been read to its end yet")
            if seconds == math.inf:  # A short wait may be inside a transaction, which a stop lets finish.
                self._retrier.check()
            before = self.positions
            if records := self.read(0.002):
                yield records
            if self.positions is not before:
                moved = now()

    def close(self) -> None:
        self._reader.close()


def partitions_behind(positions: Offsets, ends: Offsets) -> list[Partition]:
    return [partition for partition, end in ends.items() if positions.get(partition, -1) < end]


def current_ends(cluster: Cluster, known: Topic, *, committed_only: bool) -> tuple[Topic | None, Offsets]:
    """Returns a topic as it is now, or None if it is gone, and its ends.

    An unchanged topic costs one round trip.
    """
    ends = in_background(partial(cluster.ends, known.partitions, committed_only=committed_only))
    if (topic := cluster.topics([known.name]).get(known.name)) == known:
        return topic, ends.result()
    return topic, cluster.ends(topic.partitions, committed_only=committed_only) if topic else {}
