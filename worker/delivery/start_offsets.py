"""Where to start in a partition: at the group's offset, unless records were lost there.

A consumer asks these questions, since the admin client crashes on them while a coordinator is away.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from worker.delivery.runtime import Answer, Runtime
from worker.kafka.cluster import retried
from worker.kafka.errors import CannotContinue, cause, raise_if_lasting
from worker.kafka.offsets import Offsets, Partition, from_kafka, partition_name, to_kafka
from worker.monitoring.logs import log
from worker.records.errors import ServiceUnavailable

ASK_SECONDS = 4


class StartOffsets:
    def __init__(self, runtime: Runtime) -> None:
        self._accepts_loss = runtime.settings.accept_data_loss
        self._preferred: Offsets = {}
        # Where a broker has refused our offset. Only that shows an offset to be past the end: the end
        # that we can ask for stops short at any open transaction.
        self.out_of_range: set[Partition] = set()

    def prefer(self, consumer: Consumer, offsets: Offsets) -> None:
        """Commits these offsets in the topics where the group has none.

        From then on a partition without an offset is a new one, and is read from its beginning.
        """
        known = {topic for topic, _ in self.committed(consumer, offsets)}
        self._preferred = {each: offset for each, offset in offsets.items() if each[0] not in known}
        with _asking():
            try:
                if self._preferred:
                    checked(consumer.commit(offsets=to_kafka(self._preferred), asynchronous=False))
            except KafkaException as exception:
                if cause(exception).code() != KafkaError.UNKNOWN_MEMBER_ID:  # Only members may, if any exist.
                    raise

    def committed(self, consumer: Consumer, partitions: Iterable[Partition]) -> Offsets:
        """The broker holds this answer back until the last owner's transaction has ended."""
        places = [TopicPartition(*each) for each in partitions]
        with _asking():
            return checked(consumer.committed(places, ASK_SECONDS)) if places else {}

    def find(self, consumer: Consumer, partitions: list[Partition]) -> tuple[Offsets, Offsets]:
        """Each partition's start, and those of the starts that are committed."""
        committed = self.committed(consumer, partitions)
        beginnings = _look_up(consumer, partitions, OFFSET_BEGINNING)
        ends = _look_up(consumer, self.out_of_range.intersection(partitions), OFFSET_END)
        losses = {}
        for partition, offset in committed.items():
            if offset < (first := beginnings[partition]):
                losses[partition] = f"{first - offset} offsets ({offset} to {first - 1}) were deleted unread"
            elif offset > ends.get(partition, offset):
                losses[partition] = f"it ends at {ends[partition]}, before the committed offset {offset}"
        self.out_of_range -= ends.keys()
        if losses:
            self._accept(losses)
        sound = {each: offset for each, offset in committed.items() if each not in losses}
        preferred = {
            each: max(offset, beginnings[each])
            for each, offset in self._preferred.items()
            if each in beginnings and each not in committed
        }
        return beginnings | preferred | sound, sound

    def _accept(self, losses: dict[Partition, str]) -> None:
        what = "; ".join(f"{partition_name(partition)}: {loss}" for partition, loss in losses.items())
        if not self._accepts_loss:
            raise CannotContinue(
                f"data loss in {what}. To go on from the earliest record that is left, "
                "run once with --accept-data-loss or TAILRACE_ACCEPT_DATA_LOSS=true"
            )
        log.warning("data loss accepted", loss=what)


def before_joining(consumer: Consumer, ask: Callable[[], Answer]) -> Answer:
    """Without permission for the group a question only times out. The reason is in the consumer's queue."""
    try:
        return ask()
    except ServiceUnavailable:
        for event in consumer.consume(100, 0):
            if error := event.error():
                raise_if_lasting(error)
        raise


def checked(places: list[TopicPartition]) -> Offsets:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return from_kafka(places)


def _look_up(consumer: Consumer, partitions: Iterable[Partition], which: int) -> Offsets:
    places = to_kafka(dict.fromkeys(partitions, which))
    with _asking():
        found = checked(consumer.offsets_for_times(places, ASK_SECONDS)) if places else {}
    if len(found) < len(places):
        raise ServiceUnavailable("the offsets are not known yet: a partition has no leader")
    return found


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        raise_if_lasting(cause(exception))
        raise ServiceUnavailable(f"the offsets are not known yet: {cause(exception).str()}") from None


def group_starts(runtime: Runtime, group: str, partitions: list[Partition]) -> Offsets:
    """Where the group would start, without joining it."""
    with closing(runtime.clients.consumer(group)) as consumer:
        find = partial(StartOffsets(runtime).find, consumer, partitions)
        return retried(lambda: before_joining(consumer, find))[0]
