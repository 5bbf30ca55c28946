"""Reads given partitions with a consumer that joins no group and commits nothing."""

from collections.abc import Iterable
from itertools import filterfalse

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from worker.engine.batch import total_length
from worker.kafka.cluster import Cluster
from worker.kafka.errors import raise_if_lasting
from worker.kafka.fetcher import Fetcher, fetcher_for
from worker.kafka.offsets import Offsets, Partition, offset_of, offsets_after, partition_of, to_kafka

MAX_RECORDS = 1_000


class PartitionReader:
    """Reads the partitions that it is given. Where an offset is gone, it starts at the earliest record."""

    def __init__(
        self, cluster: Cluster, group: str, topics: Iterable[str], *, committed_only: bool = True
    ) -> None:
        isolation = "read_committed" if committed_only else "read_uncommitted"
        fixed = {"isolation.level": isolation, "auto.offset.reset": "earliest"}
        fetching = cluster.fetch_properties(topics)
        fetcher = fetcher_for(cluster, group, fetching, fixed)
        self._consumer = fetcher or cluster.clients.consumer(group, fetching, fixed)
        self._reached: Offsets = {}

    def assign(self, starts: Offsets) -> None:
        """Adds partitions to those that it reads."""
        self._consumer.incremental_assign(to_kafka(starts))
        self._reached |= starts

    def unassign(self) -> None:
        """Stops reading all of its partitions."""
        self._consumer.incremental_unassign(to_kafka(self._reached))
        self._reached = {}

    def pause(self, partitions: Iterable[Partition]) -> None:
        self._consumer.pause([TopicPartition(*partition) for partition in partitions])

    def read(self, seconds: float) -> tuple[list[Message], Offsets]:
        """Returns some records, and the new position in each partition where the reader has moved."""
        messages = consume(self._consumer, MAX_RECORDS, 16 << 20, seconds)
        records = list(filterfalse(Message.error, messages))
        reached = offsets_after(records)
        for event in filter(Message.error, messages) if len(records) < len(messages) else ():
            error = event.error()
            assert error is not None
            if error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # This reader does not use the group.
                raise_if_lasting(error)
            if error.code() == KafkaError._PARTITION_EOF:
                partition = partition_of(event)
                reached[partition] = max(offset_of(event), reached.get(partition, 0))
        if not messages:
            # The position passes a transaction's marker at once, while the end is reported a fetch later.
            for place in self._consumer.position(to_kafka(self._reached)):
                if place.offset > max(0, self._reached[place.topic, place.partition]):
                    reached[place.topic, place.partition] = place.offset
        self._reached |= reached
        return records, reached

    def close(self) -> None:
        self._consumer.close()


def consume(consumer: Consumer | Fetcher, max_records: int, max_bytes: int, seconds: float) -> list[Message]:
    """Waits for one message, and adds those that the client has fetched already."""
    messages = consumer.consume(1, seconds)
    size = total_length(messages)
    # The client counts messages and not bytes, so the steps start small, in case the messages are large.
    while (room := min(max_records - len(messages), (max_bytes - size) * len(messages) // (size + 1))) > 0:
        if not (more := consumer.consume(min(room, 30 * len(messages), MAX_RECORDS), 0)):
            break
        size += total_length(more)
        messages += more
    return messages
