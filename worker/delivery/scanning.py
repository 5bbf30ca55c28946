"""Reads partitions from one offset to another, outside any consumer group."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import TypeAlias

from confluent_kafka import Message

from worker.delivery.retrying import Retrier
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Offsets, Partition, offset_of, partition_of
from worker.kafka.reader import PartitionReader
from worker.records.errors import ServiceUnavailable

SILENCE_SECONDS = 30
# Reading on this far takes about as long as asking for another offset.
WORTH_A_SEEK = 20_000

# A callback that is told how many offsets have been read, and how many there are.
ScanProgress: TypeAlias = Callable[[int, int], None]


def scan(
    cluster: Cluster,
    retrier: Retrier,
    group: str,
    starts: Offsets,
    ends: Offsets,
    *,
    committed_only: bool = True,
    progress: ScanProgress | None = None,
) -> Iterator[list[Message]]:
    """Yields the records from `starts` to before `ends`, in order within each partition."""
    unfinished = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if not unfinished:
        return
    topics = {topic for topic, _ in unfinished}
    reader = retrier.retry(lambda: PartitionReader(cluster, group, topics, committed_only=committed_only))

    def read_some() -> tuple[list[Message], Offsets]:
        retrier.check()
        records, reached = reader.read(0.02)
        if not reached:
            raise ServiceUnavailable(f"Kafka has stopped answering: {cluster.clients.last_error}")
        return records, reached

    with closing(reader):
        reader.assign(unfinished)
        size = sum(ends[partition] - start for partition, start in unfinished.items())
        while unfinished:
            records, reached = retrier.retry(read_some, SILENCE_SECONDS, interval=0)
            if done := [partition for partition, offset in reached.items() if offset >= ends[partition]]:
                records = [record for record in records if offset_of(record) < ends[partition_of(record)]]
                reader.pause(done)
            unfinished = {
                partition: reached.get(partition, at)
                for partition, at in unfinished.items()
                if partition not in done
            }
            if progress:
                progress(size - sum(ends[partition] - at for partition, at in unfinished.items()), size)
            if records:
                yield records


class Scanner:
    """Scans topics several times, each time on from where it stopped, as `purge` and `replay` do."""

    def __init__(self, cluster: Cluster, retrier: Retrier, group: str) -> None:
        self._cluster, self._retrier = cluster, retrier
        self.scan = partial(scan, cluster, retrier, group)
        # All that lies between `starts` and `positions` has been read.
        self.starts: Offsets = {}
        self.positions: Offsets = {}

    def bounds(self, partitions: Collection[Partition]) -> tuple[Offsets, Offsets]:
        """The partitions' beginnings, and their ends for a reader of committed records."""
        cluster = self._cluster
        return self._retrier.retry(lambda: (cluster.beginnings(partitions), cluster.ends(partitions)))

    def read_on(
        self, partitions: Collection[Partition], progress: ScanProgress | None = None
    ) -> Iterator[list[Message]]:
        """The committed records that no earlier call has given."""
        beginnings, ends = self.bounds(partitions)
        self.starts = beginnings | self.starts
        unread = {partition: self.positions.get(partition, first) for partition, first in beginnings.items()}
        yield from self.scan(unread, ends, progress=progress)
        self.positions = ends

    def forget(self) -> None:
        self.starts, self.positions = {}, {}


def records_at(
    cluster: Cluster, retrier: Retrier, group: str, wanted: Mapping[Partition, set[int]]
) -> dict[tuple[str, int, int], Message]:
    """Fetches the records at the wanted offsets, as far as the log still holds them."""
    found = {}
    waiting = {partition: sorted(offsets, reverse=True) for partition, offsets in wanted.items()}
    while waiting := {partition: offsets for partition, offsets in waiting.items() if offsets}:
        starts = {partition: offsets[-1] for partition, offsets in waiting.items()}
        ends = {partition: start + 1 for partition, start in starts.items()}
        for partition, offsets in waiting.items():
            while offsets and offsets[-1] < ends[partition] + WORTH_A_SEEK:
                ends[partition] = offsets.pop() + 1
        for records in scan(cluster, retrier, group, starts, ends):
            for record in records:
                if offset_of(record) in wanted[partition_of(record)]:
                    found[(*partition_of(record), offset_of(record))] = record
    return found
