"""Wraps a producer, with or without transactions.

It raises the worker's own errors, and retries nothing.

- ServiceUnavailable: the same call may be made again.
- MessageRefused or Aborted: the transaction must be aborted.
- InDoubt: the producer must be replaced.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException, Message

from worker.engine.batch import Emitted
from worker.kafka.cluster import Cluster
from worker.kafka.errors import (
    MESSAGE_REFUSALS,
    Aborted,
    Fenced,
    InDoubt,
    MessageRefused,
    cause,
    raise_if_lasting,
)
from worker.kafka.offsets import Commits, Offsets, commits_to_kafka, offset_of, partition_of
from worker.records.errors import ServiceUnavailable

Result = TypeVar("Result")

INIT_SECONDS = 5
LONGEST_CALL_SECONDS = 8
LONGEST_CLOSE_SECONDS = 2
_FENCINGS = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}


class MessageWriter:
    """Produces messages. With `track_offsets` it notes where they land, which costs a callback for each."""

    def __init__(self, cluster: Cluster, properties: Mapping[str, Any], track_offsets: bool = False) -> None:
        errors: list[KafkaError] = []
        ends: Offsets = {}

        def on_delivery(error: KafkaError | None, message: Message) -> None:
            if error is None:
                ends[partition_of(message)] = offset_of(message) + 1
            elif not errors:
                errors.append(error)

        self._errors, self._ends = errors, ends
        self._is_transactional = "transactional.id" in properties
        if track_offsets or not self._is_transactional:
            reports = {"on_delivery": on_delivery, "delivery.report.only.error": not track_offsets}
            properties = {**properties, **reports}
        self._producer = cluster.clients.producer(properties)

    def send(self, emitted: Emitted, partitions: Sequence[int] | None = None) -> None:
        """Queues the messages, and waits while the queue is full. No Python code runs for each message."""
        columns: list[Sequence[Any]] = [emitted.values, emitted.keys, emitted.timestamps, emitted.headers]
        columns.append(partitions or emitted.all_partitions)
        with self._translated():
            while columns[0]:
                values, keys, timestamps, headers, places = columns
                to, no_callbacks = repeat(emitted.topic), (repeat(None), repeat(None))
                arguments = to, values, keys, places, *no_callbacks, timestamps, headers
                accepted: list[None] = []
                try:
                    accepted += map(self._producer.produce, *arguments)
                except BufferError:
                    self._producer.flush(0.02)
                columns = [column[len(accepted) :] for column in columns]
            self._producer.poll(0)

    def poll(self) -> None:
        """Serves the client's callbacks while there is nothing to send."""
        with self._translated():
            self._producer.poll(0)

    def flush(self) -> Offsets:
        """Waits until the brokers have every message. Gives the offsets after those that it tracked."""
        with self._translated():
            if not self._is_transactional:
                self._producer.flush()
            elif self._producer.flush(LONGEST_CALL_SECONDS):
                # The messages wait for the coordinator's answer, which may be lost as in `_call`.
                raise InDoubt(f"the transaction has had no answer for {LONGEST_CALL_SECONDS} s")
            if self._errors:
                raise KafkaException(self._errors[0])
        return dict(self._ends)

    def init_transactions(self) -> None:
        """Fences any earlier producer with this transactional id, and ends its open transaction."""
        try:
            self._call(lambda: self._producer.init_transactions(INIT_SECONDS))
        except (InDoubt, Aborted, ServiceUnavailable) as error:
            with suppress(KafkaException):
                self._producer.poll(0)
            raise ServiceUnavailable(f"transactions are not available: {error}") from None

    def begin(self) -> None:
        self._errors.clear()
        self._ends.clear()
        with self._translated():
            self._producer.begin_transaction()

    def send_offsets(self, commits: Commits, membership: object) -> None:
        self._call(lambda: self._producer.send_offsets_to_transaction(commits_to_kafka(commits), membership))

    def commit(self) -> None:
        self._call(lambda: self._producer.commit_transaction())

    def abort(self, seconds: float = LONGEST_CALL_SECONDS) -> None:
        self._call(lambda: self._producer.abort_transaction(), seconds)

    def close(self) -> None:
        """Ends the client's threads and connections, so that it cannot come back and fence its successor.

        The client's own `close` waits for the brokers, but it also ends with its last reference. So no
        method keeps the client in a variable, which an error's traceback could hold on to.
        """
        with suppress(KafkaException):
            self._producer.purge()
        last_reference = [self._producer]
        del self._producer
        with suppress(TimeoutError):
            in_background(last_reference.clear).result(LONGEST_CLOSE_SECONDS)

    def _call(self, call: Callable[[], None], seconds: float = LONGEST_CALL_SECONDS) -> None:
        """Makes a transactional call under a timeout of our own.

        When a coordinator's broker restarts, the client can lose a request and wait past any timeout.
        """
        with self._translated():
            try:
                in_background(call).result(seconds)
            except TimeoutError:
                raise InDoubt(f"the transaction has had no answer for {seconds} s") from None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as exception:
            raise _translate(self._underlying(cause(exception))) from None

    def _underlying(self, error: KafkaError) -> KafkaError:
        """Finds why a transaction is spoiled. `produce` does not say, but a transactional call does."""
        if self._is_transactional and error.code() in (KafkaError._STATE, KafkaError._FATAL):
            try:
                self._producer.begin_transaction()
            except KafkaException as exception:
                return cause(exception)
        return error


def _translate(error: KafkaError) -> Exception:
    raise_if_lasting(error)
    if error.code() in MESSAGE_REFUSALS:
        return MessageRefused(error.name())
    if error.code() in _FENCINGS and error.fatal():
        return Fenced(error.str())
    if error.retriable():
        return ServiceUnavailable(error.str())
    return Aborted(error.str()) if error.txn_requires_abort() else InDoubt(error.str())


def in_background(call: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Runs a call on a thread that does not keep the process alive."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka call", daemon=True).start()
    return outcome
