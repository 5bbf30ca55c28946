"""Wraps a consumer in a consumer group.

It raises the worker's own errors, and retries nothing.

It also asks for the group's offsets, since the admin client crashes on that while a coordinator is away.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse
from typing import Any, cast

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaError, KafkaException, Message, TopicPartition

from worker.kafka.cluster import TIMEOUT_SECONDS, Cluster
from worker.kafka.errors import OUT_OF_RANGE, Aborted, InDoubt, cause, raise_if_lasting
from worker.kafka.fetcher import fetcher_for
from worker.kafka.offsets import (
    Commit,
    Commits,
    Offsets,
    Partition,
    commits_from_kafka,
    commits_to_kafka,
    offset_of,
    offsets_of,
    partition_name,
    partition_of,
    to_kafka,
)
from worker.kafka.reader import consume
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import ServiceUnavailable

# The client reports a truncated log with the code of any other bad offset.
_TRUNCATION = re.compile(r"truncation detected.*broker end offset is (\d+)")


class OffsetOutOfRange(InDoubt):
    """The broker does not have the next offset. `truncated_at` is set if the log has lost its tail."""

    def __init__(self, partition: Partition, truncated_at: int | None) -> None:
        super().__init__(f"the next offset of {partition_name(partition)} is not in the topic")
        self.partition = partition
        self.truncated_at = truncated_at


class GroupConsumer:
    """A group's consumer. Until it subscribes, it can read and set the offsets without being a member."""

    def __init__(
        self, cluster: Cluster, group: str, topics: Sequence[str] = (), *, spreads: bool = False
    ) -> None:
        """With `spreads`, many small topics are shared out evenly, and do not all go to the first member."""
        self._clients = cluster.clients
        tuning: dict[str, Any] = dict(cluster.fetch_properties(topics)) if topics else {}
        # A fetcher replaces its client now and then, which a member could not do without a rebalance.
        self._fetcher = fetcher_for(cluster, group, dict(tuning))
        if self._fetcher:
            tuning["max.partition.fetch.bytes"] = 1
        if spreads and not self._clients.rebalances_incrementally:
            tuning["partition.assignment.strategy"] = "roundrobin,range"
        self._consumer = cluster.clients.consumer(group, tuning)
        self._reader = self._fetcher or self._consumer
        self._uses_group = True
        self._is_subscribed = False
        self._warnings = RateLimit(1)

    def subscribe(
        self,
        topics: Sequence[str],
        on_assign: Callable[[list[Partition]], Commits],
        on_revoke: Callable[[list[Partition]], None],
    ) -> None:
        """Joins the group.

        Both callbacks run inside `read`. `on_assign` says where to start, and `on_revoke` also gets the
        partitions that are lost.
        """
        consumer, is_incremental = self._consumer, self._clients.rebalances_incrementally

        def assign(_: object, places: list[TopicPartition]) -> None:
            if not self._is_subscribed:
                return  # The client hands over a pending assignment while it closes, and answers no question.
            starts = commits_to_kafka(
                on_assign([(topic_partition.topic, topic_partition.partition) for topic_partition in places])
            )
            take = consumer.incremental_assign if is_incremental else consumer.assign
            if self._fetcher:
                self._fetcher.incremental_assign(starts)
                take([TopicPartition(place.topic, place.partition, OFFSET_END) for place in places])
                consumer.pause(places)
            else:
                take(starts)

        def revoke(_: object, places: list[TopicPartition]) -> None:
            on_revoke([(topic_partition.topic, topic_partition.partition) for topic_partition in places])
            if self._fetcher:
                self._fetcher.incremental_unassign(places)

        consumer.subscribe(list(topics), on_assign=assign, on_revoke=revoke)
        self._is_subscribed = True

    def readable(self, assigned: list[Partition]) -> list[Partition]:
        return assigned

    def read(self, max_records: int, max_bytes: int, seconds: float) -> tuple[list[Message], Offsets]:
        """Returns some records, and the end offset of each partition that has been read to its end."""
        with _raising(InDoubt):
            messages = self._errors_of_member() if self._fetcher else []
            messages += consume(self._reader, max_records, max_bytes, seconds)
        events, ends = list(filter(Message.error, messages)), {}
        for event in events:
            error = cast(KafkaError, event.error())
            if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED and not self._uses_group:
                continue
            raise_if_lasting(error)
            if error.code() == KafkaError._PARTITION_EOF:
                ends[partition_of(event)] = offset_of(event)
            elif error.code() in OUT_OF_RANGE:
                truncation = _TRUNCATION.search(error.str())
                raise OffsetOutOfRange(partition_of(event), int(truncation[1]) if truncation else None)
            elif error.fatal() or error.code() == KafkaError._FATAL:
                raise InDoubt(error.str())
            elif self._warnings.take():
                log.warning("the consumer reports an error, and will try again", reason=error.str())
        return list(filterfalse(Message.error, messages)) if events else messages, ends

    def membership(self) -> object | None:
        """Returns the group metadata for a transaction.

        It is None if the member was thrown out of the group, since brokers would not check that.
        """
        with _raising(InDoubt):
            membership = self._consumer.consumer_group_metadata()
            return membership if self._consumer.memberid() else None

    def with_epochs(self, offsets: Offsets) -> Commits:
        """Makes commits of offsets, with the leader epoch wherever the consumer stands at that offset."""
        with _raising(InDoubt):
            positions = commits_from_kafka(self._reader.position(to_kafka(offsets))) if offsets else {}
        known = {partition: at for partition, at in positions.items() if at.offset == offsets[partition]}
        return {partition: Commit(offset) for partition, offset in offsets.items()} | known

    def is_behind(self, record: Message) -> bool:
        """Whether the last fetch showed more after this record than a transaction's marker."""
        with _raising(InDoubt):
            ends = self._reader.get_watermark_offsets(TopicPartition(*partition_of(record)), cached=True)
        return ends[1] > offset_of(record) + 2

    def seek(self, positions: Commits) -> None:
        """Moves to these positions. The client checks each leader epoch with the broker before reading."""
        with _raising(InDoubt):
            for place in commits_to_kafka(positions):
                self._reader.seek(place)

    def pause(self, partition: Partition) -> None:
        """Stops reading a partition, and drops what has been fetched of it."""
        with _raising(InDoubt):
            self._reader.pause([TopicPartition(*partition)])

    def resume(self, partitions: Collection[Partition]) -> None:
        """Lets paused partitions be read again. `seek` then says from where."""
        with _raising(InDoubt):
            if partitions:
                self._reader.resume([TopicPartition(*partition) for partition in partitions])

    def committed(self, partitions: Iterable[Partition]) -> Commits:
        """Returns the group's offsets. The broker answers once the last owner's transaction has ended."""
        places = [TopicPartition(*partition) for partition in partitions]
        with self._asking():
            return _checked(self._consumer.committed(places, TIMEOUT_SECONDS)) if places else {}

    def as_stored(self, commits: Commits) -> Commits:
        """Returns the commits under the topic names that the group stores them by."""
        return commits

    def commit(self, stored: Commits) -> None:
        """Commits offsets as a member of the group, outside any transaction."""
        with _raising(Aborted):
            _checked(self._consumer.commit(offsets=commits_to_kafka(stored), asynchronous=False))

    def commit_if_idle(self, commits: Commits) -> bool:
        """Commits without being a member. Returns False if the group has members, as only they may."""
        with self._asking():
            try:
                _checked(self._consumer.commit(offsets=commits_to_kafka(commits), asynchronous=False))
            except KafkaException as exception:
                if cause(exception).code() == KafkaError.UNKNOWN_MEMBER_ID:
                    return False
                raise
        return True

    def beginnings(self, partitions: Iterable[Partition]) -> Offsets:
        return self._look_up(partitions, OFFSET_BEGINNING)

    def ends(self, partitions: Iterable[Partition]) -> Offsets:
        return self._look_up(partitions, OFFSET_END)

    def close(self) -> None:
        self._is_subscribed = False
        try:
            self._consumer.close()
        finally:
            if self._fetcher:
                self._fetcher.close()

    def _errors_of_member(self) -> list[Message]:
        """Polls a member whose partitions are paused, which lets it take part in rebalances."""
        events = self._consumer.consume(100, 0)
        return [
            event
            for event in events
            if (error := event.error()) and error.code() != KafkaError._PARTITION_EOF
        ]

    def _look_up(self, partitions: Iterable[Partition], which: int) -> Offsets:
        places = to_kafka(dict.fromkeys(partitions, which))
        with self._asking():
            found = _checked(self._consumer.offsets_for_times(places, TIMEOUT_SECONDS)) if places else {}
        if len(found) < len(places):
            raise ServiceUnavailable("the offsets are not known yet: a partition has no leader")
        return offsets_of(found)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with _raising(lambda reason: ServiceUnavailable(f"the offsets are not known yet: {reason}")):
                yield
        except ServiceUnavailable:
            # Without permission for the group a question only times out. The reason is in the queue.
            for event in (
                () if self._is_subscribed or not self._uses_group else self._consumer.consume(100, 0)
            ):
                if error := event.error():
                    raise_if_lasting(error)
            raise


@contextmanager
def _raising(kind: Callable[[str], Exception]) -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        raise_if_lasting(cause(exception))
        raise kind(cause(exception).str()) from None


def _checked(places: list[TopicPartition]) -> Commits:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return commits_from_kafka(places)
