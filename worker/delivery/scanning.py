"""Reads partitions from one offset to another, outside any consumer group."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from itertools import filterfalse
from typing import TypeAlias

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from worker.delivery.runtime import Runtime
from worker.kafka.errors import raise_if_lasting
from worker.kafka.offsets import Offsets, Partition, offset_of, offsets_after, partition_of, to_kafka
from worker.records.errors import ServiceUnavailable

SIP_RECORDS = 1_000
PATIENCE_SECONDS = 30
# Reading on this far takes about as long as asking for another offset.
WORTH_A_SEEK = 20_000

# Is told how many offsets have been read, and how many there are.
Progress: TypeAlias = Callable[[int, int], None]


def reader(runtime: Runtime, group: str, *, committed_only: bool = True) -> Consumer:
    """It joins no group and commits nothing. It starts at the earliest record if its offset is gone."""
    isolation = "read_committed" if committed_only else "read_uncommitted"
    return runtime.clients.consumer(group, {"isolation.level": isolation, "auto.offset.reset": "earliest"})


def sip(consumer: Consumer, seconds: float) -> tuple[list[Message], Offsets]:
    """Some records, and the offsets that were reached."""
    messages = consumer.consume(SIP_RECORDS, seconds)
    records = list(filterfalse(Message.error, messages))
    reached = offsets_after(records)
    for event in filter(Message.error, messages) if len(records) < len(messages) else ():
        error = event.error()
        assert error is not None
        raise_if_lasting(error)
        if error.code() == KafkaError._PARTITION_EOF:
            partition = partition_of(event)
            reached[partition] = max(offset_of(event), reached.get(partition, 0))
    return records, reached


def scan(
    runtime: Runtime,
    group: str,
    starts: Offsets,
    ends: Offsets,
    *,
    committed_only: bool = True,
    progress: Progress | None = None,
) -> Iterator[list[Message]]:
    """All that lies from `starts` to before `ends`, in order within each partition."""
    unfinished = {each: start for each, start in starts.items() if start < ends[each]}
    if not unfinished:
        return
    with closing(reader(runtime, group, committed_only=committed_only)) as consumer:
        consumer.assign(to_kafka(unfinished))
        heard, size = time.monotonic(), sum(ends[each] - start for each, start in unfinished.items())
        while unfinished:
            runtime.pause(0)
            records, reached = sip(consumer, 0.02)
            if not reached and time.monotonic() - heard > PATIENCE_SECONDS:
                raise ServiceUnavailable(f"Kafka has stopped answering: {runtime.clients.complaint}")
            if done := [each for each, offset in reached.items() if offset >= ends[each]]:
                records = [each for each in records if offset_of(each) < ends[partition_of(each)]]
                consumer.pause([TopicPartition(*each) for each in done])
            unfinished = {each: reached.get(each, at) for each, at in unfinished.items() if each not in done}
            if progress:
                progress(size - sum(ends[each] - at for each, at in unfinished.items()), size)
            if records:
                yield records
            if reached:
                heard = time.monotonic()


def records_at(
    runtime: Runtime, group: str, wanted: Mapping[Partition, set[int]]
) -> dict[tuple[str, int, int], Message]:
    """Those of the records that the log still holds."""
    found = {}
    waiting = {each: sorted(offsets, reverse=True) for each, offsets in wanted.items()}
    while waiting := {each: offsets for each, offsets in waiting.items() if offsets}:
        starts = {each: offsets[-1] for each, offsets in waiting.items()}
        ends = {each: start + 1 for each, start in starts.items()}
        for each, offsets in waiting.items():
            while offsets and offsets[-1] < ends[each] + WORTH_A_SEEK:
                ends[each] = offsets.pop() + 1
        for records in scan(runtime, group, starts, ends):
            for record in records:
                if offset_of(record) in wanted[partition_of(record)]:
                    found[(*partition_of(record), offset_of(record))] = record
    return found
