"""Finds the records that a deleted key left in its old partition when partitions were added to the topic."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

from confluent_kafka import Message, murmur2

from worker.engine.batch import Headers
from worker.kafka.messages import read_headers
from worker.kafka.offsets import partition_of


@dataclass
class LeftBehind:
    """The records of a deleted key in a partition where it no longer belongs."""

    headers: Headers
    records: int = 0
    is_latest: bool = False  # Whether one is the key's latest there, which compaction would keep.


def has_moved(record: Message, partitions: int) -> bool:
    """Whether the record's key belongs in another partition today."""
    return (key := record.key()) is not None and murmur2(key, partitions) != record.partition()


def left_behind(
    read: Callable[[], Iterable[list[Message]]], partitions: int, matching: Container[tuple[int, bytes]]
) -> dict[tuple[int, bytes], LeftBehind]:
    """Finds the records that no tombstone in a key's new partition reaches, by old partition and key.

    It reads the topic twice, so that it need remember only the deleted keys.
    """

    def keyed(*, moved: bool) -> Iterator[tuple[int, bytes, Message]]:
        for records in read():
            for record in records:
                if (key := record.key()) is not None and has_moved(record, partitions) == moved:
                    yield partition_of(record)[1], key, record

    deleted_at = {}
    for partition, key, record in keyed(moved=False):
        if record.value() is None or (partition, key) in matching:
            deleted_at[key] = record.timestamp()[1]
        else:
            deleted_at.pop(key, None)
    found: dict[tuple[int, bytes], LeftBehind] = {}
    for partition, key, record in keyed(moved=True) if deleted_at else ():
        if key in deleted_at:
            left = found.setdefault((partition, key), LeftBehind(read_headers([record])[0][0]))
            left.is_latest = record.value() is not None and record.timestamp()[1] <= deleted_at[key]
            left.records += left.is_latest
    return found
