"""The consumer group's side of the loop: which partitions are ours, and where we are in each."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from worker.config.spec import Batching
from worker.delivery.runtime import Runtime
from worker.delivery.start_offsets import StartOffsets, before_joining, checked
from worker.kafka.errors import OUT_OF_RANGE, Aborted, InDoubt, cause, raise_if_lasting
from worker.kafka.offsets import Offsets, Partition, offset_of, partition_name, partition_of, to_kafka
from worker.monitoring.logs import RateLimit, log

IDLE_SECONDS = 0.2
# A batch is gathered in sips, between which its bytes are counted.
SIP_SECONDS = 0.02
SIP_RECORDS = 1_000
LONGEST_ASSIGNMENT_SECONDS = 15


@dataclass
class Reading:
    """A micro-batch."""

    records: list[Message]
    # For each record, the message to commit once it is delivered. In a replay, that is its dead letter.
    receipts: list[Message]
    # How far partitions were read beyond their last record, past transaction markers and aborted records.
    ends: Offsets


class Source:
    """Partitions change hands only inside `read`, when no transaction is open."""

    first_batch_records = 1_000

    def __init__(self, runtime: Runtime, group: str, topics: Sequence[str], batching: Batching) -> None:
        self.group = group
        self.topics = list(topics)
        # For each partition that we own, the first offset that is not delivered yet.
        self.positions: Offsets = {}
        # The group's generation as of the last reading. The broker refuses a commit under an older one.
        self.membership: object = None
        self._runtime = runtime
        self._batching = batching
        self._batch_records = min(self.first_batch_records, batching.max_records)
        self._starts = StartOffsets(runtime)
        self._committed: Offsets = {}
        # The partitions from which nothing has come yet, not even their end. None before any assignment.
        self._unheard: set[Partition] | None = None
        self._rebalanced = False
        self._warnings = RateLimit(1)
        self._consumer = runtime.clients.consumer(group)

    def start_new_topics_at(self, offsets: Offsets) -> None:
        """Call it before joining."""
        prefer = partial(self._starts.prefer, self._consumer, offsets)
        self._runtime.patiently(lambda: before_joining(self._consumer, prefer))

    def join(self) -> None:
        self._consumer.subscribe(self.topics, on_assign=self._on_assign, on_revoke=self._on_revoke)

    def read(self) -> Reading:
        try:
            messages = self._gather()
            self.membership = self._consumer.consumer_group_metadata()
        except KafkaException as exception:
            raise_if_lasting(cause(exception))
            raise InDoubt(cause(exception).str()) from None
        events = list(filter(Message.error, messages))
        ends = self._heed(events)
        # A member that was thrown out has no id, and brokers do not check a commit that has none.
        if self._rebalanced or (messages and not self._consumer.memberid()):
            self._rebalanced = False
            self.rewind()
            return Reading([], [], {})
        records = list(filterfalse(Message.error, messages)) if events else messages
        return Reading(records, records, ends)

    def news(self, offsets: Offsets) -> Offsets:
        """Those of the offsets that are ahead of what is committed."""
        return {each: offset for each, offset in offsets.items() if offset > self._committed.get(each, -1)}

    def advance(self, offsets: Offsets) -> None:
        """Takes note that everything before these offsets is committed."""
        news = self.news(offsets)
        self._committed |= news
        self.positions = self.positions | news  # A new one, since other threads read it.
        if self._unheard:
            self._unheard -= offsets.keys()

    def has_passed(self, ends: Offsets) -> bool:
        """Whether the whole group, with any other members, has committed up to these offsets."""
        ours = self.positions
        if self._unheard != set() or any(ours[each] < ends.get(each, 0) for each in ours):
            return False
        others = [each for each in ends if each not in ours]
        theirs = self._runtime.patiently(lambda: self._starts.committed(self._consumer, others))
        return all(theirs.get(each, -1) >= ends[each] for each in others)

    def commit(self, offsets: Offsets) -> None:
        """Commits outside any transaction."""
        try:
            checked(self._consumer.commit(offsets=to_kafka(offsets), asynchronous=False))
        except KafkaException as exception:
            raise_if_lasting(cause(exception))
            raise Aborted(cause(exception).str()) from None

    def rewind(self) -> None:
        """Reads again whatever is not committed."""
        try:
            for place in to_kafka(self.positions):
                self._consumer.seek(place)
        except KafkaException as exception:
            raise InDoubt(cause(exception).str()) from None

    def rejoin(self) -> None:
        """Forgets every position, and so has to ask the broker."""
        self.close()
        self._consumer = self._runtime.clients.consumer(self.group)
        self.join()

    def close(self) -> None:
        self._consumer.close()
        self.positions, self._committed, self._unheard = {}, {}, None

    def resize(self, records: int, *, in_time: bool) -> None:
        """Doubles the most records of a batch after one that went well, and otherwise halves them."""
        if records:
            wanted = self._batch_records * 2 if in_time else records // 2
            self._batch_records = max(1, min(wanted, self._batching.max_records))

    def _gather(self) -> list[Message]:
        """Waits for one message, then until the batch is full or has waited long enough."""
        messages = self._consumer.consume(1, IDLE_SECONDS)
        deadline = time.monotonic() + self._batching.max_wait_ms / 1000
        size = sum(map(len, messages))
        while messages and not self._rebalanced:
            seconds = deadline - time.monotonic()
            by_size = (self._batching.max_bytes - size) * len(messages) // (size + 1)
            # Sips start small, in case the first records are no guide to the size of the rest.
            room = min(self._batch_records - len(messages), by_size, 100 * len(messages), SIP_RECORDS)
            if room <= 0 or seconds <= 0:
                break
            sip = self._consumer.consume(room, min(seconds, SIP_SECONDS))
            size += sum(map(len, sip))
            messages += sip
        return messages

    def _heed(self, events: Iterable[Message]) -> Offsets:
        """Acts on the client's errors, and gives the ends of partitions that it has reached."""
        ends = {}
        for event in events:
            error, partition = event.error(), partition_of(event)
            assert error is not None
            raise_if_lasting(error)
            if error.code() == KafkaError._PARTITION_EOF:
                ends[partition] = offset_of(event)
            elif error.code() in OUT_OF_RANGE:
                self._starts.out_of_range.add(partition)
                raise InDoubt(f"the next offset of {partition_name(partition)} is not in the topic")
            elif error.fatal() or error.code() == KafkaError._FATAL:
                raise InDoubt(error.str())
            elif self._warnings.take():
                log.warning("the consumer reports an error, and will try again", reason=error.str())
        return ends

    def _on_assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        partitions = [(place.topic, place.partition) for place in places]
        deadline = time.monotonic() + LONGEST_ASSIGNMENT_SECONDS

        def find() -> tuple[Offsets, Offsets]:
            # The whole group waits for this, and only a new client is sure to forget a stale leader.
            if time.monotonic() > deadline:
                self._runtime.health.clear("waiting")
                raise InDoubt("the offsets of the assigned partitions could not be had")
            return self._starts.find(consumer, partitions)

        starts, committed = self._runtime.patiently(find)
        if self._runtime.clients.rebalances_incrementally:
            consumer.incremental_assign(to_kafka(starts))
        else:
            consumer.assign(to_kafka(starts))
        self.positions = self.positions | starts
        self._committed |= committed
        self._unheard = (self._unheard or set()) | starts.keys()
        self._rebalanced = True
        self._runtime.metrics.rebalances.inc()
        log.info("partitions assigned", partitions=[f"{topic}/{number}" for topic, number in self.positions])

    def _on_revoke(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        """Also called for lost partitions. There is nothing to commit in either case."""
        gone = {(place.topic, place.partition) for place in places}
        self.positions = {each: offset for each, offset in self.positions.items() if each not in gone}
        self._committed = {each: offset for each, offset in self._committed.items() if each not in gone}
        if self._unheard:
            self._unheard -= gone
        self._rebalanced = True
