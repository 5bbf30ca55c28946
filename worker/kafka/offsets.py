"""Places in topics."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TypeAlias, cast

from confluent_kafka import Message, TopicPartition

Partition: TypeAlias = tuple[str, int]
Offsets: TypeAlias = dict[Partition, int]


def to_kafka(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(topic, number, offset) for (topic, number), offset in offsets.items()]


def from_kafka(places: Iterable[TopicPartition]) -> Offsets:
    """Leaves out the partitions that have no offset."""
    return {(place.topic, place.partition): place.offset for place in places if place.offset >= 0}


def partition_name(partition: Partition) -> str:
    return "{} partition {}".format(*partition)


def partition_of(message: Message) -> Partition:
    return cast(Partition, (message.topic(), message.partition()))


def offset_of(message: Message) -> int:
    return cast(int, message.offset())


def by_topic(messages: Sequence[Message], among: Sequence[str] = ()) -> dict[str, Sequence[Message]]:
    """`among` names the topics that they can be from, if that is known."""
    known = among if len(among) == 1 and messages else map(Message.topic, messages)
    topics = cast(set[str], set(known))
    if len(topics) == 1:
        return {topics.pop(): messages}
    return {
        topic: list(compress(messages, map(topic.__eq__, map(Message.topic, messages)))) for topic in topics
    }


def offsets_after(messages: Sequence[Message], among: Sequence[str] = ()) -> Offsets:
    """In each partition, the offset that follows the last of the messages."""
    return {
        partition_of(last): offset_of(last) + 1
        for same_topic in by_topic(messages, among).values()
        for last in dict(zip(map(Message.partition, same_topic), same_topic, strict=True)).values()
    }
