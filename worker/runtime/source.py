"""The consumer group's side of the loop: which partitions are ours, and where we are in each."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from worker.monitoring.logs import Allowance, log
from worker.pipeline.spec import Batching
from worker.records.errors import ServiceUnavailable
from worker.runtime.context import Context
from worker.runtime.errors import Aborted, CannotContinue, InDoubt, cause, raise_if_lasting
from worker.runtime.offsets import (
    Offsets,
    Partition,
    from_kafka,
    offset_of,
    partition_name,
    partition_of,
    to_kafka,
)

IDLE_SECONDS = 0.2
# A batch is gathered in sips, between which its bytes are counted.
SIP_SECONDS = 0.02
FIRST_BATCH_RECORDS = 1_000
ASK_SECONDS = 4

_OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE, KafkaError._LOG_TRUNCATION}
_WORTH_WAITING_FOR = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._WAIT_COORD,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
}


@dataclass
class Reading:
    """A micro-batch."""

    records: list[Message]
    # For each record, the message that is committed once it is delivered. In a replay, that is its dead letter.
    receipts: list[Message]
    # How far partitions were read beyond their last record, past transaction markers and aborted records.
    ends: Offsets


class Source:
    """Partitions change hands only inside `read`, when no transaction is open."""

    def __init__(self, context: Context, group: str, topics: Sequence[str], batching: Batching) -> None:
        self.group = group
        # For each partition that we own, the first offset that is not delivered yet.
        self.positions: Offsets = {}
        # The group's generation as of the last reading. The broker refuses a commit under an older one.
        self.membership: object = None
        self._context = context
        self.topics = list(topics)
        self._batching = batching
        self._batch_records = min(FIRST_BATCH_RECORDS, batching.max_records)
        self._committed: Offsets = {}
        self._out_of_range: set[Partition] = set()
        self._rebalanced = False
        self._warnings = Allowance(1)
        self._consumer = context.clients.consumer(group)

    def join(self) -> None:
        self._consumer.subscribe(self.topics, on_assign=self._on_assign, on_revoke=self._on_revoke)

    def read(self) -> Reading:
        try:
            messages = self._gather()
            self.membership = self._consumer.consumer_group_metadata()
        except KafkaException as exception:
            raise_if_lasting(cause(exception))
            raise InDoubt(cause(exception).str()) from None
        ends = self._heed(filter(Message.error, messages))
        # A member that was thrown out has no id, and brokers do not check a commit that has none.
        if self._rebalanced or (messages and not self._consumer.memberid()):
            self._rebalanced = False
            self.rewind()
            return Reading([], [], {})
        records = list(filterfalse(Message.error, messages))
        return Reading(records, records, ends)

    def news(self, offsets: Offsets) -> Offsets:
        """Those of the offsets that are ahead of what is committed."""
        return {each: offset for each, offset in offsets.items() if offset > self._committed.get(each, -1)}

    def advance(self, offsets: Offsets) -> None:
        """Takes note of a commit."""
        self._committed |= offsets
        self.positions = self.positions | offsets

    def commit(self, offsets: Offsets) -> None:
        """Commits outside any transaction."""
        try:
            _checked(self._consumer.commit(offsets=to_kafka(offsets), asynchronous=False))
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
        self._consumer = self._context.clients.consumer(self.group)
        self.join()

    def close(self) -> None:
        self._consumer.close()
        self.positions, self._committed = {}, {}

    def resize(self, records: int, *, in_time: bool) -> None:
        """Doubles the most records of a batch after one that went well, and halves them after one that did not."""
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
            room = min(self._batch_records - len(messages), by_size, 100 * len(messages))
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
            elif error.code() in _OUT_OF_RANGE:
                self._out_of_range.add(partition)
                raise InDoubt(f"the next offset of {partition_name(partition)} is not in the topic")
            elif error.fatal() or error.code() == KafkaError._FATAL:
                raise InDoubt(error.str())
            elif self._warnings.take():
                log.warning("the consumer reports an error, and will try again", reason=error.str())
        return ends

    def _on_assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        partitions = [(place.topic, place.partition) for place in places]
        starts = self._context.patiently(lambda: self._starts(consumer, partitions)) if partitions else {}
        if self._context.clients.rebalances_incrementally:
            consumer.incremental_assign(to_kafka(starts))
        else:
            consumer.assign(to_kafka(starts))
        self.positions = self.positions | starts
        self._rebalanced = True
        self._context.metrics.rebalances.inc()
        log.info("partitions assigned", partitions=[f"{topic}/{number}" for topic, number in self.positions])

    def _on_revoke(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        """Also called for lost partitions. There is nothing to commit in either case."""
        gone = {(place.topic, place.partition) for place in places}
        self.positions = {each: offset for each, offset in self.positions.items() if each not in gone}
        self._committed = {each: offset for each, offset in self._committed.items() if each not in gone}
        self._rebalanced = True

    def _starts(self, consumer: Consumer, partitions: list[Partition]) -> Offsets:
        def look_up(which: int) -> Offsets:
            return _checked(
                consumer.offsets_for_times(to_kafka(dict.fromkeys(partitions, which)), ASK_SECONDS)
            )

        try:
            # The broker holds this answer back until the last owner's transaction has ended.
            committed = _checked(
                consumer.committed([TopicPartition(*each) for each in partitions], ASK_SECONDS)
            )
            beginnings = look_up(OFFSET_BEGINNING)
            ends = look_up(OFFSET_END) if self._out_of_range else {}
        except KafkaException as exception:
            if cause(exception).code() in _WORTH_WAITING_FOR:
                raise ServiceUnavailable(
                    f"the group's offsets are not known yet: {cause(exception).str()}"
                ) from None
            raise

        losses = {}
        for partition, offset in committed.items():
            if offset < (beginning := beginnings[partition]):
                losses[partition] = (
                    f"{beginning - offset} offsets ({offset} to {beginning - 1}) were deleted unread"
                )
            elif partition in self._out_of_range and offset > ends[partition]:
                losses[partition] = f"it ends at {ends[partition]}, before the committed offset {offset}"
        self._out_of_range.clear()
        if losses:
            self._accept(losses)
        sound = {each: offset for each, offset in committed.items() if each not in losses}
        self._committed |= sound
        return beginnings | sound

    def _accept(self, losses: dict[Partition, str]) -> None:
        what = "; ".join(f"{partition_name(partition)}: {loss}" for partition, loss in losses.items())
        if not self._context.settings.accept_data_loss:
            raise CannotContinue(
                f"data loss in {what}. To go on from the earliest record that is left, "
                "run once with --accept-data-loss or TAILRACE_ACCEPT_DATA_LOSS=true"
            )
        log.warning("data loss accepted", loss=what)


def _checked(places: list[TopicPartition]) -> Offsets:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return from_kafka(places)
