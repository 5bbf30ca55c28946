"""The types for partitions, offsets and commits, and their conversion to and from the Kafka client's."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias, cast

import msgspec
from confluent_kafka import Message, TopicPartition

Partition: TypeAlias = tuple[str, int]
Offsets: TypeAlias = dict[Partition, int]


class Commit(NamedTuple):
    """What a consumer group stores for one partition."""

    offset: int
    # The epoch of the leader that wrote the record before `offset`. It lets a broker detect a truncated log.
    leader_epoch: int | None = None
    # Stored as a JSON object. Metadata of any other form reads as empty.
    metadata: Mapping[str, str] = {}


Commits: TypeAlias = dict[Partition, Commit]


def commits_to_kafka(commits: Commits) -> list[TopicPartition]:
    return [
        TopicPartition(*partition, offset, _encode(metadata), -1 if epoch is None else epoch)
        for partition, (offset, epoch, metadata) in commits.items()
    ]


def commits_from_kafka(places: Iterable[TopicPartition]) -> Commits:
    """Converts the client's offsets to commits, and leaves out the partitions that have no offset."""
    return {
        (place.topic, place.partition): Commit(place.offset, place.leader_epoch, _decode(place.metadata))
        for place in places
        if place.offset >= 0
    }


def _encode(metadata: Mapping[str, str]) -> str:
    return msgspec.json.encode(dict(metadata), order="sorted").decode() if metadata else ""


def _decode(metadata: str | None) -> dict[str, str]:
    try:
        return msgspec.json.decode(metadata or "{}", type=dict[str, str])
    except msgspec.DecodeError:
        return {}


def offsets_of(commits: Commits) -> Offsets:
    return {partition: commit.offset for partition, commit in commits.items()}


def to_kafka(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(topic, number, offset) for (topic, number), offset in offsets.items()]


def partition_name(partition: Partition) -> str:
    return "{} partition {}".format(*partition)


def partition_of(message: Message) -> Partition:
    return cast(Partition, (message.topic(), message.partition()))


def offset_of(message: Message) -> int:
    return cast(int, message.offset())


def by_topic(messages: Sequence[Message], among: Sequence[str] = ()) -> dict[str, Sequence[Message]]:
    """Groups messages by topic. `among` names the topics that they can be from, if that is known."""
    if len(among) == 1 and messages:
        return {among[0]: messages}
    topics: dict[Any, Any] = {}
    for topic, run in groupby(messages, Message.topic):
        topics.setdefault(topic, []).extend(run)
    return topics


def offsets_after(messages: Sequence[Message]) -> Offsets:
    return offsets_of(commits_after(messages))


def commits_after(messages: Sequence[Message], among: Sequence[str] = ()) -> Commits:
    """Returns, for each partition, the commit that follows the last of the messages."""
    return {
        partition_of(last): Commit(offset_of(last) + 1, last.leader_epoch())
        for same_topic in by_topic(messages, among).values()
        for last in dict(zip(map(Message.partition, same_topic), same_topic, strict=True)).values()
    }
