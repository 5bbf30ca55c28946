"""Finds a deleted key's versions in other partitions than its own, which its tombstone does not reach."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import ne

from confluent_kafka import Message, murmur2

from worker.engine.batch import Headers
from worker.kafka.messages import read_headers
from worker.kafka.offsets import partition_of


@dataclass
class Copy:
    headers: Headers
    versions: int = 0
    is_latest: bool = False  # In its partition, so that compaction would keep it for ever.


def strays_among(records: Sequence[Message], partitions: int) -> Iterator[bool]:
    """For each record that has a key, whether that key belongs elsewhere today."""
    keyed = list(filter(Message.key, records))
    homes = map(murmur2, map(Message.key, keyed), repeat(partitions))  # type: ignore[arg-type]
    return map(ne, homes, map(Message.partition, keyed))


def stray_copies(
    read: Callable[[], Iterable[list[Message]]], partitions: int, matching: Container[tuple[int, bytes]]
) -> dict[tuple[int, bytes], Copy]:
    """Reads the topic twice, so that it need remember only the deleted keys."""

    def keyed(*, at_home: bool) -> Iterator[tuple[int, bytes, Message]]:
        for records in read():
            for record in records:
                partition, key = partition_of(record)[1], record.key()
                if key is not None and (murmur2(key, partitions) == partition) == at_home:
                    yield partition, key, record

    deleted_at = {}
    for partition, key, record in keyed(at_home=True):
        if record.value() is None or (partition, key) in matching:
            deleted_at[key] = record.timestamp()[1]
        else:
            deleted_at.pop(key, None)
    copies: dict[tuple[int, bytes], Copy] = {}
    for partition, key, record in keyed(at_home=False) if deleted_at else ():
        if key in deleted_at:
            copy = copies.setdefault((partition, key), Copy(read_headers([record])[0][0]))
            copy.is_latest = record.value() is not None and record.timestamp()[1] <= deleted_at[key]
            copy.versions += copy.is_latest
    return copies
