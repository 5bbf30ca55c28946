"""Pauses a partition at a record that waits for its lookup row, while the worker goes on with the others.

The partition is paused, and is read again from that record once the wait is over. So a held record takes no
memory and no transaction, and passes through the whole pipeline afresh, erasure lists included.
"""

import time
from bisect import bisect_right
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple, cast

from confluent_kafka import KafkaException, Message

from worker.engine.batch import Origin
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Commit, Commits, Offsets, Partition, offset_of, offsets_after, partition_of
from worker.kafka.producer import in_background
from worker.records.errors import ServiceRefused, ServiceUnavailable, Wait

# The broker is asked what has arrived behind held records at this interval, or this often in a long wait.
ARRIVAL_SECONDS = 0.2
ARRIVAL_QUESTIONS = 100


class _Hold(NamedTuple):
    """A partition's first record that is not delivered, and when its wait ends."""

    place: Commit
    wait: Wait
    deadline: float


class Holds:
    """The partitions that are held, and since when their records have been waiting."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._holds: dict[Partition, _Hold] = {}
        # For each partition, some of the ends that it has had, each with the time when that was first seen.
        self._arrivals: dict[Partition, list[tuple[int, float]]] = {}
        self._ends: Future[Offsets] | None = None
        self._asked_at = self._read_at = 0.0

    @property
    def partitions(self) -> Collection[Partition]:
        return self._holds.keys()

    def note_read(self) -> None:
        """A batch has been read. Its waits are measured now, before any table is asked for its rows."""
        self._read_at = time.time()

    def seconds_waited(self, origin: Origin, timestamp: int) -> float:
        """For how long a record of the latest batch has been known, or has existed by its timestamp."""
        arrivals = self._arrivals.get(cast(Partition, (origin.topic(), origin.partition())), [])
        index = bisect_right(arrivals, cast(int, origin.offset()), key=itemgetter(0))
        since = arrivals[index][1] if index < len(arrivals) else self._read_at
        return self._read_at - (since if timestamp < 0 else min(since, timestamp / 1000))

    def add(self, records: Sequence[Message], wait: Wait) -> None:
        """Holds the first of one partition's records, and the others behind it."""
        partition, offset = partition_of(records[0]), offset_of(records[0])
        place = Commit(offset, records[0].leader_epoch())
        self._holds[partition] = _Hold(place, wait, self._read_at + wait.seconds)
        self._arrivals[partition] = [seen for seen in self._arrivals.get(partition, []) if seen[0] > offset]
        self._note_arrivals(offsets_after(records), self._read_at)

    def take_finished(self) -> Commits:
        """Ends the holds whose row has come or whose time is up, and says where to read on."""
        self._watch_arrivals()
        finished = [
            partition
            for partition, hold in self._holds.items()
            if time.time() >= hold.deadline or hold.wait.is_over()
        ]
        return {partition: self._holds.pop(partition).place for partition in finished}

    def take_all(self) -> list[Partition]:
        """Ends every hold. A record that is read again goes on with the wait that it has begun."""
        partitions, self._holds = list(self._holds), {}
        return partitions

    def _watch_arrivals(self) -> None:
        """Notes when records arrive in paused partitions. Their waits begin then, or waits would add up."""
        now = time.time()
        if self._ends is None:
            shortest = min(hold.wait.seconds for hold in self._holds.values())
            if now - self._asked_at > max(ARRIVAL_SECONDS, shortest / ARRIVAL_QUESTIONS):
                self._ends, self._asked_at = in_background(self._cluster.ends, list(self._holds)), now
        elif self._ends.done():
            answer, self._ends = self._ends, None
            with suppress(ServiceUnavailable, ServiceRefused, KafkaException):  # The consumer reports these.
                self._note_arrivals(answer.result(), now)

    def _note_arrivals(self, ends: Offsets, now: float) -> None:
        for partition, end in ends.items():
            arrivals = self._arrivals[partition]
            if not arrivals or end > arrivals[-1][0]:
                arrivals.append((end, now))
