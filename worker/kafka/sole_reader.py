"""A consumer group in which one member reads every partition, and the others stand by.

The members subscribe to another topic, and whoever gets its first partition reads the input with a second
client. Kafka lets a member commit any offsets, and refuses them once the member has lost its place.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from confluent_kafka import OFFSET_END, Message, TopicPartition

from worker.kafka.cluster import Cluster
from worker.kafka.errors import InDoubt
from worker.kafka.offset_topics import LOOK_SECONDS, SecondClusterConsumer
from worker.kafka.offsets import Commit, Commits, Offsets, Partition, commits_to_kafka
from worker.records.errors import ServiceUnavailable


class SoleReader(SecondClusterConsumer):
    """`outputs` has the group and the topic that elects the reader. It may be the cluster of the inputs."""

    def __init__(
        self, inputs: Cluster, outputs: Cluster, group: str, topics: Sequence[str], election_topic: str
    ) -> None:
        super().__init__(inputs, outputs, group, topics)
        self._topics = topics
        self._election_topic = election_topic
        self._to_pause: list[Partition] = []

    def subscribe(
        self,
        topics: Sequence[str],
        on_assign: Callable[[list[Partition]], Commits],
        on_revoke: Callable[[list[Partition]], None],
    ) -> None:
        deciding = (self._election_topic, 0)

        def assign(assigned: list[Partition]) -> Commits:
            try:
                partitions = self._all_partitions() if deciding in assigned else []
            except ServiceUnavailable:
                raise InDoubt("the input's partitions could not be had") from None
            starts = on_assign(partitions)
            self._reader.incremental_assign(commits_to_kafka(starts))
            self._reading |= starts.keys()
            self._to_pause += assigned
            return dict.fromkeys(assigned, Commit(OFFSET_END))

        def revoke(revoked: list[Partition]) -> None:
            lost = list(self._reading) if deciding in revoked else []
            on_revoke(lost)
            self._reader.incremental_unassign([TopicPartition(*partition) for partition in lost])
            self._reading.difference_update(lost)
            self._to_pause = [partition for partition in self._to_pause if partition not in revoked]

        self._member.subscribe([self._election_topic], assign, revoke)
        self._is_subscribed = True

    def read(self, max_records: int, max_bytes: int, seconds: float) -> tuple[list[Message], Offsets]:
        while self._to_pause:
            self._member.pause(self._to_pause.pop())
        if self._reading and time.monotonic() - self._looked_at > LOOK_SECONDS:
            with suppress(ServiceUnavailable):
                if not self._reading.issuperset(self._all_partitions()):
                    raise InDoubt("partitions were added to the input")
            self._looked_at = time.monotonic()
        return super().read(max_records, max_bytes, seconds)

    def as_stored(self, commits: Commits) -> Commits:
        return commits if self._inputs is self._outputs else super().as_stored(commits)

    def committed(self, partitions: Iterable[Partition]) -> Commits:
        if self._inputs is self._outputs:
            return self._member.committed(partitions)
        return super().committed(partitions)

    def _all_partitions(self) -> list[Partition]:
        topics = self._inputs.topics(self._topics)
        if missing := [name for name in self._topics if name not in topics]:
            raise ServiceUnavailable(f"topic {missing[0]} does not exist")
        return [partition for topic in topics.values() for partition in topic.partitions]
