"""The producer's side of the loop, with transactions and without."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import repeat
from typing import Any, NoReturn

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.source import Source
from worker.engine.batch import Emitted
from worker.kafka.errors import (
    MESSAGE_REFUSALS,
    Aborted,
    CannotContinue,
    InDoubt,
    MessageRefused,
    cause,
    raise_if_lasting,
)
from worker.kafka.offsets import Offsets, to_kafka
from worker.records.errors import ServiceUnavailable

BY_KEY = -1
LONGEST_CALL_SECONDS = 8
_FENCINGS = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}


class Sink(ABC):
    """Sending and committing raise MessageRefused, Aborted or InDoubt, after which it must be reopened."""

    _producer: Producer

    def __init__(self, runtime: Runtime, limits: Mapping[str, Limits]) -> None:
        self._runtime = runtime
        number = runtime.clients.number
        ceiling = min(number("message.max.bytes", 10**9), number("queue.buffering.max.kbytes") << 10)
        self.limits = {
            topic: replace(each, max_bytes=min(each.max_bytes, ceiling)) for topic, each in limits.items()
        }
        sizes = [each.max_bytes for each in self.limits.values()]
        # A broker holds a whole batch to the limit of one message, and librdkafka does not split one.
        self._sizing = {
            "batch.size": min(number("batch.size"), *sizes),
            "message.max.bytes": max(1_000, *sizes),
        }

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def commit(self, offsets: Offsets, source: Source) -> None:
        """Makes what was sent, and the offsets of the records that it came from, final."""

    @abstractmethod
    def _give_up(self, error: KafkaError) -> NoReturn: ...

    def send(self, emitted: Emitted) -> None:
        columns = [emitted.values, emitted.keys, emitted.timestamps, emitted.headers]
        with self._guarded():
            while True:
                values, keys, timestamps, headers = columns
                accepted: list[None] = []
                produce: Callable[..., None] = self._producer.produce
                to, no_callbacks = repeat(emitted.topic), (repeat(None), repeat(None))
                try:
                    accepted += map(
                        produce, to, values, keys, repeat(BY_KEY), *no_callbacks, timestamps, headers
                    )
                    break
                except BufferError:
                    columns = [column[len(accepted) :] for column in columns]
                    self._producer.flush(1)
            self._producer.poll(0)

    def tend(self) -> None:
        """Lets the client report while there is nothing to send."""
        with self._guarded():
            self._producer.poll(0)

    def reopen(self) -> None:
        self._discard()
        self.open()

    def close(self) -> None:
        self._discard()

    def _discard(self) -> None:
        with suppress(KafkaException):
            self._producer.purge()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            self._give_up(cause(exception))


class TransactionalSink(Sink):
    """Exactly once: messages and offsets are one Kafka transaction."""

    def __init__(self, runtime: Runtime, limits: Mapping[str, Limits], group: str) -> None:
        super().__init__(runtime, limits)
        self._id = runtime.clients.transactional_id(group)
        self._began: float | None = None
        self._committing = False
        self._early_fencings: deque[float] = deque(maxlen=3)

    def open(self) -> None:
        self._began, self._committing = None, False
        self._runtime.patiently(self._take_over)

    def send(self, emitted: Emitted) -> None:
        self._begin()
        super().send(emitted)

    def commit(self, offsets: Offsets, source: Source) -> None:
        self._begin()
        with self._guarded():
            self._insist(self._producer.send_offsets_to_transaction, to_kafka(offsets), source.membership)
            self._committing = True
            self._insist(self._producer.commit_transaction)
        self._began, self._committing = None, False

    def close(self) -> None:
        if self._began is not None:
            # Left open, it would hold up readers until it timed out.
            wait([_on_a_thread(self._producer.abort_transaction)], 2)
        super().close()

    def _take_over(self) -> None:
        """Fences whoever had this id before, and ends the transaction that they left open."""
        self._producer = self._runtime.clients.producer({"transactional.id": self._id, **self._sizing})
        try:
            _on_a_thread(self._producer.init_transactions, 5).result(LONGEST_CALL_SECONDS)
        except TimeoutError:
            raise ServiceUnavailable("transactions are not available: no answer") from None
        except KafkaException as exception:
            raise_if_lasting(cause(exception))
            with suppress(KafkaException):
                self._producer.poll(0)
            raise ServiceUnavailable(f"transactions are not available: {cause(exception).str()}") from None

    def _begin(self) -> None:
        if self._began is None:
            self._began = time.monotonic()
            with self._guarded():
                self._producer.begin_transaction()

    def _insist(self, call: Callable[..., None], *arguments: Any) -> None:
        """Giving up is safe, since the next producer fences this one before anything else happens."""
        deadline = time.monotonic() + LONGEST_CALL_SECONDS
        while (seconds := deadline - time.monotonic()) > 0:
            try:
                return _on_a_thread(call, *arguments).result(seconds)
            except TimeoutError:
                break
            except KafkaException as exception:
                if not cause(exception).retriable():
                    raise
            self._runtime.pause(0.05)
        raise InDoubt(f"the transaction has had no answer for {LONGEST_CALL_SECONDS} s")

    def _give_up(self, error: KafkaError) -> NoReturn:
        if error.code() in (KafkaError._STATE, KafkaError._FATAL):
            error = self._underlying(error)
        raise_if_lasting(error)
        refused = error.code() in MESSAGE_REFUSALS
        if error.code() in _FENCINGS and error.fatal():
            self._note_fencing()
        # A commit whose answer was lost may yet land, even on this producer's next transaction.
        if not refused and (self._committing or not error.txn_requires_abort()):
            raise InDoubt(error.str())
        try:
            self._insist(self._producer.abort_transaction)
        except KafkaException as exception:
            raise InDoubt(cause(exception).str()) from None
        self._began, self._committing = None, False
        raise MessageRefused(error.name()) if refused else Aborted(error.str())

    def _underlying(self, error: KafkaError) -> KafkaError:
        """`produce` says only that the transaction is spoiled. A transactional call says why."""
        try:
            self._producer.begin_transaction()
        except KafkaException as exception:
            return cause(exception)
        return error

    def _note_fencing(self) -> None:
        """A transaction that is fenced before it could time out was fenced by a namesake."""
        now = time.monotonic()
        if now - (self._began or now) < self._runtime.clients.number("transaction.timeout.ms") / 1000:
            self._early_fencings.append(now)
        recent = [moment for moment in self._early_fencings if now - moment < 60]
        if self._runtime.settings.instance_id and len(recent) == self._early_fencings.maxlen:
            raise CannotContinue(
                f"another live worker has the transactional id {self._id}; "
                "give each its own TAILRACE_INSTANCE_ID"
            )


def _on_a_thread(call: Callable[..., None], *arguments: Any) -> Future[None]:
    """When a coordinator's broker restarts, the client can lose a request and wait past any timeout."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            call(*arguments)
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    threading.Thread(target=run, name="transaction", daemon=True).start()
    return outcome


class PlainSink(Sink):
    """At least once: offsets are committed after the brokers have every message."""

    def open(self) -> None:
        errors: list[KafkaError] = []

        def on_failure(error: KafkaError, message: Message) -> None:
            errors.append(error)

        self._errors = errors
        patience = {"message.timeout.ms": self._runtime.clients.number("message.timeout.ms", 30_000)}
        self._producer = self._runtime.clients.producer(
            {"on_delivery": on_failure, **patience, **self._sizing}
        )

    def commit(self, offsets: Offsets, source: Source) -> None:
        with self._guarded():
            self._producer.flush()
        if self._errors:
            self._give_up(self._errors[0])
        source.commit(offsets)

    def _give_up(self, error: KafkaError) -> NoReturn:
        raise_if_lasting(error)
        if error.code() not in MESSAGE_REFUSALS:
            raise InDoubt(error.str())
        self.reopen()
        raise MessageRefused(error.name())


def sink_for(runtime: Runtime, limits: Mapping[str, Limits], group: str) -> Sink:
    if runtime.settings.guarantee == "exactly-once":
        return TransactionalSink(runtime, limits, group)
    return PlainSink(runtime, limits)
