"""Reads a topic to its end, and then follows it."""

import math
import threading
import time
from collections import deque
from contextlib import closing
from typing import Protocol

from confluent_kafka import OFFSET_BEGINNING, KafkaException, Message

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
    """What is kept of a topic's messages."""

    name: str
    stale: bool
    errors: int

    def size(self) -> int: ...

    def begin_load(self) -> None:
        """The topic is read from its start. What is stored stays in use until `end_load`."""

    def end_load(self) -> None: ...

    def apply(self, key: bytes | None, value: bytes | None, headers: Headers, /) -> None:
        """Raises RecordError or BadRow for a message that is unreadable."""


class TopicFollower:
    """Making one fills the store, and waits for Kafka if it must."""

    def __init__(self, runtime: Runtime, group: str, topic: str, store: TopicStore) -> None:
        self._cluster, self._topic, self._store = runtime.input_cluster, topic, store
        self._warnings = RateLimit(1)
        self._topic_id: object = None
        self._positions: Offsets = {}
        self._load_ends: Offsets | None = None  # Where the load that is under way ends.
        self._unapplied: deque[tuple[Message, Headers]] = deque()
        self._reached: Offsets = {}
        self._looked_at = time.monotonic()
        self._reader = runtime.waiter.wait_for(lambda: PartitionReader(self._cluster, group, [topic]))
        runtime.waiter.wait_for(self._look_at_topic)
        while self._load_ends is not None:
            runtime.waiter.check()
            runtime.waiter.wait_for(self._read_some)

    @property
    def positions(self) -> Offsets:
        return self._positions.copy()

    def has_read(self, topic: Topic, ends: Offsets) -> bool:
        """Any thread may ask."""
        if topic.id != self._topic_id or not ends.keys() <= (positions := self.positions).keys():
            self._looked_at = -math.inf
            return False
        return all(positions[each] >= end for each, end in ends.items())

    def close(self) -> None:
        self._reader.close()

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
        """Takes on new partitions, and starts over if the topic was deleted and made again."""
        name = self._topic
        if not (topic := self._cluster.topics([name]).get(name)):
            raise ServiceRefused(f"topic {name} does not exist; create it, or correct its name")
        topic.require("Read")
        if not self._positions or topic.id != self._topic_id:
            ends = self._cluster.ends(topic.partitions)
            self._store.begin_load()
            self._reader.unassign()
            self._unapplied.clear()
            self._positions, self._load_ends, self._topic_id = {}, ends, topic.id
        if new := [each for each in topic.partitions if each not in self._positions]:
            self._reader.assign(dict.fromkeys(new, OFFSET_BEGINNING))
            self._positions |= dict.fromkeys(new, 0)

    def _read_some(self) -> None:
        """After an outage of the registry it goes on with the message that it had come to."""
        if not self._unapplied:
            records, self._reached = self._reader.read(0.1)
            self._unapplied += zip(records, read_headers(records)[0], strict=True)
        while self._unapplied:
            message, headers = self._unapplied[0]
            try:
                self._store.apply(message.key(), message.value(), headers)
            except (RecordError, BadRow) as error:
                self._store.errors += 1
                place = {"partition": message.partition(), "offset": message.offset()}
                self._warn("a table's message is unreadable", reason=str(error), **place)
            self._unapplied.popleft()
        self._positions |= self._reached
        if self._load_ends and all(self._positions[each] >= end for each, end in self._load_ends.items()):
            self._store.end_load()
            self._load_ends = None
            log.info("table loaded", table=self._store.name, rows=self._store.size())

    def _warn(self, event: str, **details: object) -> None:
        if self._warnings.take():
            log.warning(event, table=self._store.name, **details)
