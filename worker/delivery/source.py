"""Reads micro-batches as a member of a consumer group, and tracks the position in each assigned partition."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress

from confluent_kafka import Message

from worker.config.spec import Batching
from worker.delivery.holding import Holds
from worker.delivery.interfaces import InputOffsets, MicroBatch
from worker.delivery.runtime import Runtime
from worker.delivery.start_offsets import StartOffsets
from worker.engine.batch import total_length
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.consumer import GroupConsumer, OffsetOutOfRange
from worker.kafka.errors import InDoubt
from worker.kafka.offsets import Commits, Offsets, Partition, by_topic, offsets_of, partition_of
from worker.kafka.producer import in_background
from worker.monitoring.logs import log
from worker.records.errors import ServiceUnavailable, Wait

IDLE_SECONDS = 0.2
HOLDING_SECONDS = 0.05  # Replaces IDLE_SECONDS while a record waits for its row.
LONGEST_ASSIGNMENT_SECONDS = 15
# A commit waits this long to hear that its topics are still the same. It names their ids in any case.
TOPIC_CHECK_SECONDS = 1


class GroupSource:
    """A consumer group's member.

    Partitions change hands only inside `read`, which then rewinds to the last commit.

    Every commit carries `metadata`. `check_commits` sees what the group has stored for the partitions of
    each assignment, and may raise. With an `election_topic`, one member reads all partitions.
    """

    def __init__(
        self,
        runtime: Runtime,
        cluster: Cluster,
        group: str,
        topics: Sequence[str],
        batching: Batching,
        *,
        metadata: Mapping[str, str] | None = None,
        check_commits: Callable[[Commits], None] | None = None,
        topics_come_and_go: bool = False,
        election_topic: str | None = None,
    ) -> None:
        self.commits_unprompted = False  # If so, an empty batch has a membership too.
        self._election_topic = election_topic
        self.topics_come_and_go = topics_come_and_go
        self.group = group
        self.topics = list(topics)
        self._runtime = runtime
        self._retrier = runtime.retrier
        self._cluster = cluster
        self.batching = batching
        self._starts = StartOffsets(
            cluster, runtime.settings.accept_data_loss, metadata, check_commits, topics_come_and_go
        )
        # For each partition that we own, the first place that is not delivered yet.
        self._positions: Commits = {}
        self._committed: Offsets = {}
        # The partitions from which nothing has come yet, not even their end. None before any assignment.
        self._unheard: set[Partition] | None = None
        self._rebalanced = self._has_backlog = self._has_advanced = self._awaits_assignment = False
        self._membership: object = None  # The generation at the first read since the last commit.
        self._topic_check: Future[dict[str, Topic]] | None = None
        self._unchecked: set[str] = set()  # The topics that have been read since the last commit.
        self._holds = Holds(cluster)
        self._consumer = self._new_consumer()

    @property
    def positions(self) -> Offsets:
        """The first undelivered offset of each assigned partition. Other threads may read it."""
        return offsets_of(self._positions)

    def owned(self) -> Commits | None:
        """The committed place in each partition that we own. None while the group is sharing them out."""
        is_unsettled = self._unheard is None or (self._awaits_assignment and not self._positions)
        return None if is_unsettled else self._positions

    @property
    def held(self) -> Collection[Partition]:
        return self._holds.partitions

    def start_new_topics_at(self, offsets: Offsets) -> None:
        """Commits these offsets in the topics where the group has none. Call it before joining."""
        self._retrier.wait_for(lambda: self._starts.prefer(self._consumer, offsets))

    def join(self) -> None:
        if self.topics:
            self._consumer.subscribe(self.topics, self._on_assign, self._on_revoke)

    def switch_to(self, topics: Sequence[str]) -> None:
        """Changes the topics, between transactions.

        It rejoins the group, so nothing fetched earlier is read.
        """
        self.topics = list(topics)
        self.rejoin()

    def read(self, max_records: int) -> MicroBatch:
        if self.held and (finished := self._holds.take_finished()):
            self._consumer.resume(finished)
            self._consumer.seek(finished)
        try:
            batch = self._gather(max_records)
        except OffsetOutOfRange as error:
            self._starts.out_of_range[error.partition] = error.truncated_at
            raise
        has_news = bool(batch.records or batch.ends)
        if has_news and self._membership is None:
            self._membership = self._consumer.membership()
        batch.membership = self._membership
        if self._rebalanced or (has_news and batch.membership is None):
            self._rebalanced = self._has_backlog = False
            self.rewind()
            return MicroBatch(is_rewound=True)
        if batch.records:
            self._has_backlog = self._consumer.is_behind(batch.records[-1])
        if has_news:
            if self._has_advanced:
                self._unchecked, self._has_advanced = set(), False
            self._unchecked.update(by_topic(batch.records, self.topics), (topic for topic, _ in batch.ends))
            self._topic_check = None
            if not (batch.is_full and self.batching.shares_commits):  # Its commit is likely to be next.
                self._check_topics()
        if self.commits_unprompted and batch.membership is None:
            batch.membership = self._consumer.membership()
        batch.has_backlog = self._has_backlog
        self._holds.note_read()
        batch.seconds_waited = self._holds.seconds_waited
        return batch

    def hold(self, records: Sequence[Message], wait: Wait) -> None:
        self._holds.add(records, wait)
        self._consumer.pause(partition_of(records[0]))

    def offsets_to_commit(self, reached: Commits, membership: object) -> InputOffsets:
        with suppress(ServiceUnavailable, TimeoutError):
            if self._starts.recreated(self._check_topics().result(TOPIC_CHECK_SECONDS)):
                raise InDoubt("an input topic was deleted and created again")
        return InputOffsets(
            self._consumer.as_stored(self._starts.with_metadata(self._new(reached))), membership
        )

    def advance(self, reached: Commits) -> None:
        new = self._new(reached)
        self._committed |= offsets_of(new)
        self._has_advanced, self._membership = True, None
        self._positions = self._positions | new  # Not in place, since other threads read it.
        if self._unheard:
            self._unheard -= reached.keys()

    def has_passed(self, ends: Offsets) -> bool:
        """Whether the whole group, with any other members, has committed up to these offsets."""
        if not self.topics:
            return True
        ours = self.positions
        if self._unheard != set() or any(ours[partition] < ends.get(partition, 0) for partition in ours):
            return False
        others = [partition for partition in ends if partition not in ours and partition[0] in self.topics]
        theirs = offsets_of(self._retrier.wait_for(lambda: self._consumer.committed(others)))
        return all(theirs.get(partition, -1) >= ends[partition] for partition in others)

    def commit(self, offsets: InputOffsets) -> None:
        """Commits outside any transaction."""
        self._consumer.commit(offsets.commits)

    def rewind(self) -> None:
        self._membership = None
        self._consumer.resume(self._holds.take_all())
        self._consumer.seek(self._positions)

    def rejoin(self) -> None:
        self.close()
        self._consumer = self._new_consumer()
        self.join()

    def close(self) -> None:
        self._holds = Holds(self._cluster)
        self._consumer.close()
        self._positions, self._committed, self._unheard, self._topic_check = {}, {}, None, None
        self._unchecked, self._membership = set(), None

    def _new_consumer(self) -> GroupConsumer:
        return self._retrier.wait_for(
            lambda: self._runtime.consumer(
                self._cluster,
                self.group,
                self.topics,
                spreads=self.topics_come_and_go,
                election_topic=self._election_topic,
            )
        )

    def _check_topics(self) -> Future[dict[str, Topic]]:
        """Asks for the topics' ids between the last read and the commit, to catch a recreated topic."""
        self._topic_check = self._topic_check or in_background(self._cluster.topics, list(self._unchecked))
        return self._topic_check

    def _new(self, reached: Commits) -> Commits:
        """The places that have moved, or that a participant has marked."""
        return {
            partition: at
            for partition, at in reached.items()
            if at.offset > self._committed.get(partition, -1) or at.metadata
        }

    def _gather(self, max_records: int) -> MicroBatch:
        """Waits for one message, then until the batch is full or has waited long enough."""
        now, room = self._retrier.clock.monotonic, self.batching.max_bytes
        records, ends = self._consumer.read(1, room, HOLDING_SECONDS if self.held else IDLE_SECONDS)
        room -= total_length(records)
        deadline = now() + self.batching.max_wait_ms / 1000
        while (records or ends) and not self._rebalanced and room > 0 and len(records) < max_records:
            seconds = max(0, deadline - now())
            more, more_ends = self._consumer.read(max_records - len(records), room, seconds)
            room -= total_length(more)
            records += more
            ends |= more_ends
            if not seconds:
                break
        commits = {} if self._rebalanced else self._consumer.with_epochs(ends)
        return MicroBatch(records, records, commits, is_full=room <= 0 or len(records) >= max_records)

    def _on_assign(self, partitions: list[Partition]) -> Commits:
        try:
            starts, committed = self._retrier.wait_for(
                lambda: self._starts.find(self._consumer, self._consumer.readable(partitions)),
                LONGEST_ASSIGNMENT_SECONDS,
            )
        except ServiceUnavailable:
            # The whole group waits for this, and only a new client is sure to forget a stale leader.
            raise InDoubt("the offsets of the assigned partitions could not be had") from None
        self._positions = self._positions | starts
        self._committed |= committed
        self._unheard = (self._unheard or set()) | starts.keys()
        self._rebalanced, self._awaits_assignment = True, False
        self._runtime.metrics.rebalances.inc()
        log.info("partitions assigned", partitions=[f"{topic}/{number}" for topic, number in self._positions])
        return starts

    def _on_revoke(self, partitions: list[Partition]) -> None:
        self._consumer.resume(self._holds.take_all())  # A pause would outlast the next assignment.
        gone = set(partitions)
        self._positions = {
            partition: at for partition, at in self._positions.items() if partition not in gone
        }
        self._committed = {
            partition: offset for partition, offset in self._committed.items() if partition not in gone
        }
        if self._unheard:
            self._unheard -= gone
        self._rebalanced = self._awaits_assignment = True
