"""Samples a consumer's backlog, to measure how much memory a fetched byte takes once decompressed."""

import random
import time
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
from confluent_kafka import Message, TopicPartition

from worker.kafka.cluster import TIMEOUT_SECONDS, Cluster
from worker.kafka.offsets import Offsets, Partition
from worker.kafka.producer import in_background

MAX_SAMPLES = 32
SAMPLES_AT_ONCE = 8
SAMPLE_SECONDS = 10
# About the memory that the client takes for a message, beside its bytes.
MESSAGE_BYTES = 300
# With these, a consumer fetches one batch at a time, and often says what it has received.
_SAMPLING = {"max.partition.fetch.bytes": 1, "queued.min.messages": 1, "statistics.interval.ms": 20}


class _Connection(msgspec.Struct):
    source: str
    rxbytes: int


class _Statistics(msgspec.Struct):
    """What librdkafka has received: bytes on each connection, and messages once decompressed."""

    brokers: dict[str, _Connection]
    rxmsgs: int
    rxmsg_bytes: int

    @property
    def wire_bytes(self) -> int:
        """The bytes received, apart from those on the connection to the group's coordinator."""
        return sum(broker.rxbytes for broker in self.brokers.values() if broker.source != "logical")


def worst_expansion(cluster: Cluster, group: str, starts: Offsets, properties: Mapping[str, Any]) -> float:
    """The most bytes of memory for a fetched byte, among samples from `starts` to the partitions' ends.

    It is 0 if there is nothing to read. Raises ServiceUnavailable or KafkaException if a broker is away.
    """
    places, worst = sampled_places(starts, cluster.ends(starts)), 0.0
    sample = partial(_expansion_at, cluster, group, properties)
    for first in range(0, len(places), SAMPLES_AT_ONCE):
        running = [in_background(sample, *place) for place in places[first : first + SAMPLES_AT_ONCE]]
        worst = max(worst, *(future.result() for future in running))
    return worst


def sampled_places(starts: Offsets, ends: Offsets) -> list[tuple[Partition, int]]:
    """Picks offsets to sample: each backlog's start, its end and two between, up to MAX_SAMPLES in all."""
    places = [
        (rank, random.random(), partition, max(start, offset))
        for partition, start in starts.items()
        if start < (end := ends[partition])
        # The very last offset may be a transaction's marker.
        for rank, offset in enumerate((start, end - 2, (start + end) // 2, end - 5_000))
    ]
    return list(dict.fromkeys(place[2:] for place in sorted(places)))[:MAX_SAMPLES]


def _expansion_at(
    cluster: Cluster, group: str, properties: Mapping[str, Any], partition: Partition, offset: int
) -> float:
    reports: list[_Statistics] = []

    def on_statistics(text: str) -> None:
        reports.append(msgspec.json.decode(text, type=_Statistics))

    deadline = time.monotonic() + SAMPLE_SECONDS
    with closing(
        cluster.clients.consumer(group, {}, {**properties, **_SAMPLING, "stats_cb": on_statistics})
    ) as consumer:

        def next_report() -> bool:
            """Reads on until a report comes. Returns True if the partition has ended, or has an error."""
            count, has_ended = len(reports), False
            while len(reports) == count and time.monotonic() < deadline:
                has_ended |= any(map(Message.error, consumer.consume(1_000, 0.005)))
            return has_ended

        # This connects to the partition's leader, so that the handshake is not taken for records.
        consumer.get_watermark_offsets(TopicPartition(*partition), TIMEOUT_SECONDS)
        consumer.consume(1, 0)
        next_report()
        del reports[:-1]
        consumer.assign([TopicPartition(*partition, offset)])
        # The first batch counts only from the offset on, so a second one is read too.
        while len({report.rxmsgs for report in reports}) < 3 and time.monotonic() < deadline:
            if next_report():
                next_report()
                break
    first, last = reports[0], reports[-1]
    return (last.rxmsg_bytes + MESSAGE_BYTES * last.rxmsgs) / max(1, last.wire_bytes - first.wire_bytes)
