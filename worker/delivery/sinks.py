"""The sinks that write to Kafka: in transactions for exactly once, or without them for at least once."""

import math
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from worker.delivery.interfaces import InputOffsets
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.source import GroupSource
from worker.engine.batch import Emitted
from worker.kafka.cluster import DISTANT_SECONDS, Cluster
from worker.kafka.errors import Aborted, CannotContinue, Fenced, InDoubt, MessageRefused
from worker.kafka.offsets import Offsets
from worker.kafka.producer import LONGEST_CALL_SECONDS, MessageWriter
from worker.records.errors import ServiceRefused, ServiceUnavailable

# A commit takes about five round trips. From far away, a transaction lasts several times as long.
ROUND_TRIPS_IN_A_TRANSACTION = 25


class KafkaSink:
    """The base of both sinks. `limits` has each topic that is written, and is read again at every `open`."""

    _writer: MessageWriter | None = None

    def __init__(self, runtime: Runtime, cluster: Cluster, limits: Mapping[str, Limits]) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._number = cluster.clients.number
        self.limits: dict[str, Limits] = {}
        self.set_limits(limits)

    def set_limits(self, limits: Mapping[str, Limits]) -> None:
        """Adds topics, or replaces their limits. Call `open` afterwards."""
        number = self._number
        ceiling = min(number("message.max.bytes", 10**9), number("queue.buffering.max.kbytes") << 10)
        self.limits |= {
            topic: replace(topic_limits, max_bytes=min(topic_limits.max_bytes, ceiling))
            for topic, topic_limits in limits.items()
        }

    @property
    def message_sizes(self) -> tuple[int, int]:
        """The lowest and the highest limit on a message's size among the topics."""
        sizes = [limits.max_bytes for limits in self.limits.values()] or [Limits.max_bytes]
        return min(sizes), max(sizes)

    @property
    def commit_interval(self) -> float:
        round_trip = self._cluster.round_trip()
        interval = min(round_trip * ROUND_TRIPS_IN_A_TRANSACTION, self._longest_interval)
        return interval if round_trip > DISTANT_SECONDS else 0

    @property
    def _longest_interval(self) -> float:
        return self._number("transaction.timeout.ms") / 4000

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    def _replace_writer(self, properties: Mapping[str, object], track_offsets: bool = False) -> MessageWriter:
        KafkaSink.close(self)
        sizes = self.message_sizes
        # A broker holds a whole batch to the limit of one message, and librdkafka does not split one.
        sizing = {
            "batch.size": min(self._number("batch.size"), *sizes),
            "message.max.bytes": max(1_000, *sizes),
        }
        if (round_trip := self._cluster.round_trip()) > DISTANT_SECONDS:
            # A partition takes one batch a round trip, and a commit must not time out behind the queue.
            drained = int(sizing["batch.size"] * self._longest_interval / round_trip)
            most = self._number("queue.buffering.max.kbytes")
            sizing["queue.buffering.max.kbytes"] = min(most, max(drained, 2 * max(sizes)) // 1024 + 1)
        self._writer = MessageWriter(self._cluster, {**properties, **sizing}, track_offsets)
        return self._writer

    @property
    def _open_writer(self) -> MessageWriter:
        assert self._writer
        return self._writer


class TransactionalSink(KafkaSink):
    """A sink that writes exactly once, with the messages and the offsets in one Kafka transaction."""

    def __init__(
        self,
        runtime: Runtime,
        cluster: Cluster,
        limits: Mapping[str, Limits],
        transactional_id: str,
        *,
        timeout_seconds: int | None = None,
        track_offsets: bool = False,
    ) -> None:
        super().__init__(runtime, cluster, limits)
        self._id = transactional_id
        self._timeout_ms = (timeout_seconds or 0) * 1000 or self._number("transaction.timeout.ms")
        self._track_offsets = track_offsets
        self._now = runtime.retrier.clock.monotonic
        self._began: float | None = None
        self._seconds_to_open = math.inf
        self._early_fencings: deque[float] = deque(maxlen=3)

    def open(self, seconds: float = math.inf) -> None:
        """Fences the id's last holder, and settles its transaction. Waits `seconds` for the brokers."""
        self._began, self._seconds_to_open = None, seconds
        properties = {"transactional.id": self._id, "transaction.timeout.ms": self._timeout_ms}
        self._runtime.retrier.wait_for(
            lambda: self._replace_writer(properties, self._track_offsets).init_transactions(), seconds
        )

    def send(self, emitted: Emitted, partitions: Sequence[int] | None = None) -> None:
        with self._in_transaction() as writer:
            writer.send(emitted, partitions)

    def barrier(self) -> None:
        """Does nothing, since a transaction stores all of its messages or none."""

    def flush(self) -> Offsets:
        """Waits for the messages sent so far and, with `track_offsets`, returns their end offsets."""
        with self._in_transaction() as writer:
            return writer.flush()

    def commit(self, offsets: InputOffsets | None = None) -> None:
        with self._in_transaction() as writer:
            if offsets:
                self._retry(lambda: writer.send_offsets(offsets.commits, offsets.membership))
            try:
                self._retry(writer.commit)
            except Aborted as error:
                # A commit whose answer was lost may yet land, even on this producer's next transaction.
                raise InDoubt(str(error)) from None
        self._began = None

    def abort(self) -> None:
        if self._began is not None:
            try:
                self._retry(self._open_writer.abort)
            except (Aborted, MessageRefused) as error:
                raise InDoubt(str(error)) from None
            self._began = None

    def poll(self) -> None:
        with self._aborting_on_error():
            self._open_writer.poll()

    def close(self) -> None:
        if self._began is not None:
            # Left open, it would hold up readers until it timed out.
            with suppress(InDoubt, Aborted, MessageRefused, ServiceUnavailable, ServiceRefused):
                self._open_writer.abort(2)
            self._began = None
        super().close()

    @contextmanager
    def _in_transaction(self) -> Iterator[MessageWriter]:
        with self._aborting_on_error():
            if self._began is None:
                self._began = self._now()
                self._open_writer.begin()
            yield self._open_writer

    @contextmanager
    def _aborting_on_error(self) -> Iterator[None]:
        try:
            yield
        except Aborted:
            self.abort()
            raise
        except MessageRefused:
            self.abort()
            # The client has counted the refused messages, so the broker would find a gap in its next ones.
            self.open(self._seconds_to_open)
            raise
        except ServiceUnavailable as error:
            raise InDoubt(str(error)) from None
        except Fenced:
            self._note_fencing()
            raise

    def _retry(self, call: Callable[[], None]) -> None:
        """Retries a call, then raises InDoubt.

        That is safe, since the next producer first fences this one.
        """
        try:
            self._runtime.retrier.retry(call, LONGEST_CALL_SECONDS, interval=0.05)
        except ServiceUnavailable as error:
            raise InDoubt(str(error)) from None

    def _note_fencing(self) -> None:
        """Stops the worker if it is fenced again and again before any timeout: another worker has its id."""
        now = self._now()
        if now - (self._began or now) < self._timeout_ms / 1000:
            self._early_fencings.append(now)
        recent = [moment for moment in self._early_fencings if now - moment < 60]
        if self._runtime.settings.instance_id and len(recent) == self._early_fencings.maxlen:
            raise CannotContinue(
                f"another live worker has the transactional id {self._id}; "
                "give each its own TAILRACE_INSTANCE_ID"
            )


class AtLeastOnceSink(KafkaSink):
    """A sink without transactions. The source commits its offsets after the brokers have every message."""

    def __init__(
        self, runtime: Runtime, cluster: Cluster, limits: Mapping[str, Limits], source: GroupSource
    ) -> None:
        super().__init__(runtime, cluster, limits)
        self._source = source

    def open(self) -> None:
        properties = {"message.timeout.ms": self._number("message.timeout.ms", 30_000)}
        self._runtime.retrier.wait_for(lambda: self._replace_writer(properties))

    def send(self, emitted: Emitted, partitions: Sequence[int] | None = None) -> None:
        with self._reopening_on_refusal():
            self._open_writer.send(emitted, partitions)

    def commit(self, offsets: InputOffsets | None = None) -> None:
        self.abort()
        if offsets:
            self._source.commit(offsets)

    def abort(self) -> None:
        """Waits for what was sent, which cannot be taken back, so that it cannot overtake its repeat."""
        self.barrier()

    def barrier(self) -> None:
        with self._reopening_on_refusal():
            self._open_writer.flush()

    def poll(self) -> None:
        self._open_writer.poll()

    @contextmanager
    def _reopening_on_refusal(self) -> Iterator[None]:
        try:
            yield
        except MessageRefused:
            self.open()
            raise
        except (Aborted, ServiceUnavailable) as error:
            raise InDoubt(str(error)) from None


def sink_for(
    runtime: Runtime, limits: Mapping[str, Limits], source: GroupSource
) -> TransactionalSink | AtLeastOnceSink:
    """The sink that keeps the guarantee that the settings ask for."""
    if runtime.settings.guarantee == "at-least-once":
        return AtLeastOnceSink(runtime, runtime.output_cluster, limits, source)
    return TransactionalSink(runtime, runtime.output_cluster, limits, worker_id(runtime, source.group))


def worker_id(runtime: Runtime, group: str) -> str:
    """A worker's transactional id. Without an instance id, it is random."""
    return f"{group}:{runtime.settings.instance_id or uuid.uuid4().hex}"
