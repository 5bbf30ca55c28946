"""Reads topics in one cluster while their consumer group and offsets are in another.

A transaction can commit offsets only to a group of its own cluster, and only for topics that exist there.
So each input topic has an empty stand-in there, with as many partitions. The group shares those out and
stores the input's offsets under them, while a second client reads the same partitions of the input.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256

from confluent_kafka import OFFSET_END, Message, TopicPartition

from worker.config.topic_names import OFFSET_TOPIC_PREFIX
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.consumer import GroupConsumer
from worker.kafka.errors import InDoubt
from worker.kafka.offsets import Commit, Commits, Offsets, Partition, commits_to_kafka
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, ServiceUnavailable

LONGEST_NAME = 249
LOOK_SECONDS = 5


def offset_topic(topic: str) -> str:
    """Names the topic that an input topic's offsets are stored under. The name must never change."""
    name = OFFSET_TOPIC_PREFIX + topic
    return name if len(name) <= LONGEST_NAME else f"{name[:232]}-{sha256(topic.encode()).hexdigest()[:16]}"


def provide_offset_topics(
    cluster: Cluster, inputs: Mapping[str, Topic], *, validate_only: bool = False
) -> None:
    """Creates the offset topics that are missing, and adds partitions to any that has too few."""
    wanted = {offset_topic(name): topic.partition_count for name, topic in inputs.items()}
    found = cluster.topics(wanted)
    for topic in found.values():
        topic.require("Read")
    short = [name for name in wanted if name not in found or found[name].partition_count < wanted[name]]
    for name in short:
        try:
            if name in found:
                cluster.add_partitions(name, wanted[name], validate_only=validate_only)
            else:
                cluster.create(name, wanted[name], {}, validate_only=validate_only)
        except ServiceRefused as refusal:
            raise ServiceRefused(
                f"{refusal}. The offsets are stored under that topic of the second cluster: give it "
                f"{wanted[name]} partitions, or grant Create and Alter on {OFFSET_TOPIC_PREFIX}*"
            ) from None
        if not validate_only:
            log.info("a topic for the offsets is ready", topic=name, partitions=wanted[name])
    if short and not validate_only:
        cluster.wait_until_known({name: wanted[name] for name in short})


class SecondClusterConsumer(GroupConsumer):
    """A consumer whose inherited client reads the input, while `_member` is in the other cluster's group."""

    def __init__(
        self,
        inputs: Cluster,
        outputs: Cluster,
        group: str,
        topics: Sequence[str] = (),
        *,
        spreads: bool = False,
    ) -> None:
        self._inputs, self._outputs = inputs, outputs
        super().__init__(inputs, group, topics)
        self._member = GroupConsumer(outputs, group, spreads=spreads)
        self._uses_group = False
        self._reading: set[Partition] = set()
        # Partitions that are assigned, but that the input lacks: an offset topic cannot shrink, and other
        # pipelines may share it.
        self._spare: set[Partition] = set()
        self._looked_at = time.monotonic()

    def subscribe(
        self,
        topics: Sequence[str],
        on_assign: Callable[[list[Partition]], Commits],
        on_revoke: Callable[[list[Partition]], None],
    ) -> None:
        names = {offset_topic(topic): topic for topic in topics}

        def assign(offset_topics: list[Partition]) -> Commits:
            partitions = [(names[name], number) for name, number in offset_topics]
            starts = on_assign(partitions)
            self._reader.incremental_assign(commits_to_kafka(starts))
            self._reading |= starts.keys()
            self._spare |= set(partitions) - starts.keys()
            return dict.fromkeys(offset_topics, Commit(OFFSET_END))

        def revoke(offset_topics: list[Partition]) -> None:
            partitions = {(names[name], number) for name, number in offset_topics}
            on_revoke(list(partitions))
            self._reader.incremental_unassign(
                [TopicPartition(*partition) for partition in partitions & self._reading]
            )
            self._reading -= partitions
            self._spare -= partitions

        self._member.subscribe(list(names), assign, revoke)
        self._is_subscribed = True

    def readable(self, assigned: list[Partition]) -> list[Partition]:
        return _existing(self._inputs, assigned)

    def read(self, max_records: int, max_bytes: int, seconds: float) -> tuple[list[Message], Offsets]:
        self._member.read(1_000, max_bytes, 0)
        if self._spare and time.monotonic() - self._looked_at > LOOK_SECONDS:
            with suppress(ServiceUnavailable):
                if self.readable(list(self._spare)):
                    raise InDoubt("partitions were added to the input")
            self._looked_at = time.monotonic()
        return super().read(max_records, max_bytes, seconds)

    def membership(self) -> object | None:
        return self._member.membership()

    def as_stored(self, commits: Commits) -> Commits:
        return {(offset_topic(topic), number): commit for (topic, number), commit in commits.items()}

    def committed(self, partitions: Iterable[Partition]) -> Commits:
        places = {(offset_topic(topic), number): (topic, number) for topic, number in partitions}
        stored = self._member.committed(_existing(self._outputs, list(places)))
        return {places[partition]: commit for partition, commit in stored.items()}

    def commit(self, stored: Commits) -> None:
        self._member.commit(stored)

    def commit_if_idle(self, commits: Commits) -> bool:
        return self._member.commit_if_idle(self.as_stored(commits))

    def close(self) -> None:
        self._member.close()
        super().close()


def _existing(cluster: Cluster, partitions: list[Partition]) -> list[Partition]:
    topics = cluster.topics(name for name, _ in partitions)
    return [
        (name, number)
        for name, number in partitions
        if name in topics and number < topics[name].partition_count
    ]
