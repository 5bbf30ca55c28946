"""Reads from distant brokers, in the largest fetches that fit in memory once they are decompressed.

The client has one fetch under way to each broker, so only large fetches are quick from far away. But it
decompresses a whole fetch at once, some data grows thousands of times, and a client's fetch size is fixed.
So a fetcher starts with small fetches, samples its backlog, and goes on with a new client that fits it.
"""

import math
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from itertools import filterfalse
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from worker.engine.batch import total_length
from worker.kafka.cluster import NEAR_FETCH_BYTES, Cluster
from worker.kafka.expansion import MESSAGE_BYTES, worst_expansion
from worker.kafka.offsets import Commit, Commits, Partition, commits_after, commits_to_kafka, offsets_of
from worker.kafka.producer import in_background
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, ServiceUnavailable

# No codec can expand a fetch of this size to more than 256 MiB.
SMALL_FETCH_BYTES = 8 << 10
# What the fetches from all brokers should take once decompressed. The samples may miss worse data.
FETCHED_MEMORY_BYTES = 32 << 20
# A fetcher that reads this much within a period samples its backlog. One that reads a quarter of it is idle.
BUSY_BYTES = 32 << 10
PERIOD_SECONDS = 5
RESAMPLING_SECONDS = 30


class Fetcher:
    """Acts as a consumer with assigned partitions, and replaces its client to change the size of fetches."""

    def __init__(
        self, cluster: Cluster, group: str, largest: Mapping[str, int], fixed: Mapping[str, Any]
    ) -> None:
        """`largest` holds the fetch properties for data that does not grow."""
        self._cluster, self._group, self._largest, self._fixed = cluster, group, largest, fixed
        self._positions: Commits = {}  # After the last record that was handed over.
        self._paused: set[Partition] = set()
        self._expansion: Future[float] | None = None
        self._sampled_at = -math.inf
        self._period_began, self._period_bytes = time.monotonic(), 0
        self.fetch_bytes = SMALL_FETCH_BYTES
        self._consumer = self._new_consumer()

    def incremental_assign(self, places: list[TopicPartition]) -> None:
        self._start_small()
        self._consumer.incremental_assign(places)
        self._move_to(places)

    def incremental_unassign(self, places: list[TopicPartition]) -> None:
        """Stops reading these partitions, and ignores any that is not assigned."""
        gone = self._positions.keys() & _partitions(places)
        self._consumer.incremental_unassign([TopicPartition(*partition) for partition in gone])
        for partition in gone:
            del self._positions[partition]

    def pause(self, places: list[TopicPartition]) -> None:
        self._consumer.pause(places)
        self._paused |= _partitions(places)

    def resume(self, places: list[TopicPartition]) -> None:
        self._consumer.resume(places)
        self._paused -= _partitions(places)

    def seek(self, place: TopicPartition) -> None:
        self._consumer.seek(place)
        self._move_to([place])

    def position(self, places: list[TopicPartition]) -> list[TopicPartition]:
        return self._consumer.position(places)

    def get_watermark_offsets(self, place: TopicPartition, *, cached: bool) -> tuple[int, int]:
        return self._consumer.get_watermark_offsets(place, cached=cached)

    def consume(self, count: int, seconds: float) -> list[Message]:
        self._adapt()
        messages = self._consumer.consume(count, seconds)
        if records := list(filterfalse(Message.error, messages)):
            self._positions |= commits_after(records)
            if self._period_bytes < BUSY_BYTES:
                self._period_bytes += total_length(records) + MESSAGE_BYTES * len(records)
        return messages

    def close(self) -> None:
        self._consumer.close()

    def _move_to(self, places: list[TopicPartition]) -> None:
        for place in places:
            self._positions[place.topic, place.partition] = Commit(place.offset, place.leader_epoch)

    def _adapt(self) -> None:
        now = time.monotonic()
        if self._expansion:
            if self._expansion.done():
                self._fit(self._expansion)
        elif self._period_bytes >= BUSY_BYTES and now - self._sampled_at > RESAMPLING_SECONDS:
            starts = offsets_of(
                {name: at for name, at in self._positions.items() if name not in self._paused}
            )
            properties = {**self._largest, **self._fixed}
            self._expansion = in_background(worst_expansion, self._cluster, self._group, starts, properties)
        elif now - self._period_began > PERIOD_SECONDS:
            if self._period_bytes < BUSY_BYTES // 4:
                self._start_small()  # What comes after a pause may be of another kind.
            self._period_began, self._period_bytes = now, 0

    def _fit(self, sampling: Future[float]) -> None:
        self._expansion, self._sampled_at = None, time.monotonic()
        try:
            expansion = sampling.result()
        except (ServiceUnavailable, ServiceRefused, KafkaException):
            expansion = 0  # The consumer meets the same trouble, and reports it.
        if not expansion:
            self._sampled_at -= RESAMPLING_SECONDS - 1  # Nothing was learned, so it soon tries again.
            return
        fetches = max(1, min(self._cluster.broker_count, len(self._positions)))
        fitting = int(FETCHED_MEMORY_BYTES / fetches / expansion)
        size = max(SMALL_FETCH_BYTES, min(fitting, self._largest["fetch.max.bytes"]))
        if not self.fetch_bytes / 2 < size < self.fetch_bytes * 2:
            self._resize(size)

    def _start_small(self) -> None:
        """Goes back to small fetches, and forgets what the samples have shown."""
        self._expansion, self._sampled_at = None, -math.inf
        if self.fetch_bytes > SMALL_FETCH_BYTES:
            self._resize(SMALL_FETCH_BYTES)

    def _resize(self, size: int) -> None:
        """Replaces the client. What the old one had fetched and not handed over is fetched again."""
        log.debug("changing the size of fetches", bytes=size)
        self.fetch_bytes = size
        old, self._consumer = self._consumer, self._new_consumer()
        in_background(old.close)
        self._consumer.incremental_assign(commits_to_kafka(self._positions))
        self._consumer.pause(
            [TopicPartition(*partition) for partition in self._paused & self._positions.keys()]
        )

    def _new_consumer(self) -> Consumer:
        share = min(self.fetch_bytes, self._largest["max.partition.fetch.bytes"])
        sizes = {"fetch.max.bytes": self.fetch_bytes, "max.partition.fetch.bytes": share}
        return self._cluster.clients.consumer(self._group, {**self._largest, **sizes}, self._fixed)


def fetcher_for(
    cluster: Cluster, group: str, fetching: Mapping[str, int], fixed: Mapping[str, Any] = {}
) -> Fetcher | None:
    """Returns a Fetcher, or None if fetches are small anyway or the user has set their size."""
    is_large = fetching.get("fetch.max.bytes", 0) > NEAR_FETCH_BYTES
    if is_large and "fetch.max.bytes" not in cluster.clients.properties:
        return Fetcher(cluster, group, fetching, fixed)
    return None


def _partitions(places: Iterable[TopicPartition]) -> set[Partition]:
    return {(place.topic, place.partition) for place in places}
