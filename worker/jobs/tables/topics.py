"""Loads a topic into a lookup table or an erasure list, and keeps that up to date."""

import math
import threading
import time
from collections import deque
from contextlib import closing
from typing import NamedTuple, Protocol

from confluent_kafka import KafkaException, Message

from worker.delivery.follower import CATCH_UP_SECONDS, TopicFollower, current_ends, partitions_behind
from worker.delivery.runtime import Runtime
from worker.formats.base import Headers
from worker.kafka.cluster import Topic
from worker.kafka.messages import read_headers
from worker.kafka.offsets import Offsets
from worker.kafka.reader import PartitionReader
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable
from worker.tables.layout import BadRow

LOOK_SECONDS = 5


class TopicStore(Protocol):
    """A lookup table or an erasure list that is filled from a topic's messages."""

    name: str
    stale: bool
    errors: int

    def size(self) -> int: ...

    def begin_load(self) -> None:
        """Begins a load from the topic's start. What is stored stays in use until `end_load`."""

    def end_load(self) -> None: ...

    def apply(self, key: bytes | None, value: bytes | None, headers: Headers, /) -> None:
        """Stores one message. Raises RecordError or BadRow if it is unreadable."""


class _Loaded(NamedTuple):
    """The store holds every message of this topic before these offsets."""

    topic: Topic
    positions: Offsets


class TopicLoader:
    """Applies a topic's messages to a store. Making one fills the store, and waits for Kafka if it must."""

    _topic: Topic
    _loaded: _Loaded

    def __init__(self, runtime: Runtime, group: str, name: str, store: TopicStore) -> None:
        cluster, retrier = runtime.input_cluster, runtime.retrier
        self._cluster, self._retrier, self._name, self._store = cluster, retrier, name, store
        self._warnings = RateLimit(1)
        self._load_ends: Offsets | None = None  # Where the load that is under way ends.
        self._unapplied: deque[tuple[Message, Headers]] = deque()
        self._looked_at = time.monotonic()
        reader = retrier.wait_for(lambda: PartitionReader(cluster, group, [name]))
        self._follower = TopicFollower(cluster, retrier, reader)
        retrier.wait_for(self._look_at_topic)
        while self._load_ends is not None:
            retrier.check()
            retrier.wait_for(self._read_some)

    def catch_up(self, *, committed_only: bool = False) -> None:
        """Returns once the store holds all that has been written so far, or raises ServiceUnavailable.

        A committed message may lie behind an open transaction, so it waits for those unless `committed_only`.
        """
        try:
            topic, ends = current_ends(self._cluster, self._topic, committed_only=committed_only)
        except ServiceRefused as error:
            raise ServiceUnavailable(str(error)) from None
        if not topic:
            raise ServiceUnavailable(f"topic {self._name} does not exist any more")
        if topic != self._topic:
            self._looked_at = -math.inf

        def check() -> None:
            loaded = self._loaded
            if loaded.topic.id != topic.id or partitions_behind(loaded.positions, ends):
                raise ServiceUnavailable(f"topic {self._name} has not been read to its end yet")

        self._retrier.retry(check, CATCH_UP_SECONDS, interval=0.002)

    def close(self) -> None:
        self._follower.close()

    def follow(self, closed: threading.Event) -> None:
        with closing(self):
            while not closed.is_set():
                try:
                    if time.monotonic() - self._looked_at > LOOK_SECONDS:
                        self._look_at_topic()
                        self._looked_at = time.monotonic()
                    self._read_some()
                    self._store.stale = self._load_ends is not None
                except (ServiceUnavailable, ServiceRefused, KafkaException) as error:
                    self._store.stale = True
                    self._warn("the table cannot be kept up to date", reason=str(error))
                    closed.wait(1)

    def _look_at_topic(self) -> None:
        """Takes on new partitions, and loads afresh if the topic was deleted and made again."""
        if not (topic := self._cluster.topics([self._name]).get(self._name)):
            raise ServiceRefused(f"topic {self._name} does not exist; create it, or correct its name")
        topic.require("Read")
        if not self._follower.positions or topic.id != self._topic.id:
            self._begin_load(topic)
        self._follower.follow([topic])
        self._topic = topic

    def _begin_load(self, topic: Topic) -> None:
        ends = self._cluster.ends(topic.partitions)
        self._store.begin_load()
        self._unapplied.clear()
        self._follower.forget()
        self._load_ends = ends

    def _read_some(self) -> None:
        """Applies the next messages.

        After an outage of the registry, it goes on with the one it had come to.
        """
        if not self._unapplied:
            records = self._follower.read(0.1)
            self._unapplied += zip(records, read_headers(records)[0], strict=True)
        while self._unapplied:
            message, headers = self._unapplied[0]
            try:
                self._apply(message, headers)
            except (RecordError, BadRow) as error:
                self._store.errors += 1
                place = {"partition": message.partition(), "offset": message.offset()}
                self._warn("a table's message is unreadable", reason=str(error), **place)
            self._unapplied.popleft()
        positions = self._follower.positions
        if self._load_ends and not partitions_behind(positions, self._load_ends):
            self._store.end_load()
            self._load_ends = None
            log.info("table loaded", table=self._store.name, rows=self._store.size())
        if self._load_ends is None:
            self._loaded = _Loaded(self._topic, positions)

    def _apply(self, message: Message, headers: Headers) -> None:
        self._store.apply(message.key(), message.value(), headers)

    def _warn(self, event: str, **details: object) -> None:
        if self._warnings.take():
            log.warning(event, table=self._store.name, **details)
