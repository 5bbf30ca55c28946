"""Reads a table's topic to its end, and then follows it."""

import threading
import time

from confluent_kafka import OFFSET_BEGINNING, KafkaException, Message

from worker.delivery.runtime import Runtime
from worker.engine.batch import Headers
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.formats.keys import read_key
from worker.jobs.tables.keeper import Keeper
from worker.kafka.messages import read_headers
from worker.kafka.offsets import Offsets
from worker.kafka.reader import Reader
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable
from worker.schemas.model import Schema
from worker.schemas.registry import Registry
from worker.tables.files.json_rows import selector, typer
from worker.tables.layout import BadRow
from worker.tables.row_types import specimen
from worker.tables.table import Rows, Table, TopicSource

PARTITION_LOOK_SECONDS = 10


class TopicKeeper(Keeper):
    def __init__(
        self, runtime: Runtime, source: TopicSource, group: str, registry: Registry, closed: threading.Event
    ) -> None:
        super().__init__(closed)
        self._source = source
        self._cluster = runtime.input_cluster
        self._values = FORMATS[source.format].reader(FormatOptions("value", (source.name,), registry))
        self._keys = KEY_FORMATS[source.key_format].reader(FormatOptions("key", (source.name,), registry))
        self._typed, self._selected = typer(source.layout), selector(source.layout)
        self._schemas: set[Schema] = set()
        self._positions: Offsets = {}
        self._unapplied: list[tuple[Message, Headers]] = []
        self._reached: Offsets = {}
        self._consumer = runtime.waiter.wait_for(lambda: Reader(self._cluster, group, [source.name]))
        self.table = Table(source.name, Rows(source.layout, source.layout.types))

        runtime.waiter.wait_for(self._assign_new_partitions)
        ends = runtime.waiter.wait_for(lambda: self._cluster.ends(self._positions))
        for schema in runtime.waiter.wait_for(self._values.latest_schemas):
            self._note_schema(schema)
        while any(self._positions[each] < end for each, end in ends.items()):
            runtime.waiter.check()
            runtime.waiter.wait_for(self._read_some)

    def follow(self) -> None:
        looked_at, is_reachable = time.monotonic(), True
        while not self._closed.is_set():
            try:
                if time.monotonic() - looked_at > PARTITION_LOOK_SECONDS:
                    looked_at, is_reachable = time.monotonic(), False
                    self._assign_new_partitions()
                    is_reachable = True
                self._read_some()
                self.stale = not is_reachable
            except (ServiceUnavailable, ServiceRefused, KafkaException) as error:
                self.stale = True
                self._warn("the table cannot be kept up to date", reason=str(error))
                self._closed.wait(1)
        self._consumer.close()

    def _assign_new_partitions(self) -> None:
        name = self._source.name
        if not (topic := self._cluster.topics([name]).get(name)):
            raise ServiceRefused(f"the lookup's topic {name} does not exist; create it, or correct its name")
        topic.require("Read")
        if new := [each for each in topic.partitions if each not in self._positions]:
            self._consumer.assign(dict.fromkeys(new, OFFSET_BEGINNING))
            self._positions |= dict.fromkeys(new, 0)

    def _read_some(self) -> None:
        """After an outage of the registry it goes on with the message that it had come to."""
        if not self._unapplied:
            records, self._reached = self._consumer.read(0.1)
            self._unapplied = [*zip(records, read_headers(records)[0], strict=True)][::-1]
        while self._unapplied:
            message, headers = self._unapplied[-1]
            try:
                self._apply(message, headers)
            except (RecordError, BadRow) as error:
                self.errors += 1
                place = {"partition": message.partition(), "offset": message.offset()}
                self._warn(
                    "a table's message is unreadable, so its key has no row", reason=str(error), **place
                )
            self._unapplied.pop()
            self.changed_at = time.monotonic()
        self._positions |= self._reached

    def _apply(self, message: Message, headers: Headers) -> None:
        rows, raw_key, data = self.table.rows, message.key(), message.value()
        if raw_key is None:
            raise BadRow("the message has no key")
        key = read_key(self._keys, raw_key, headers)
        try:
            if data is None:
                rows.remove(key)
                return
            row, schema = self._values.read(data, headers)
            if not isinstance(row, dict):
                raise FORMATS[self._source.format].not_a_record()
            self._note_schema(schema)
            rows.put(key, self._selected(self._typed(row)), as_json=schema is None)
        except (RecordError, BadRow):
            rows.remove(key)  # What it was meant to replace may be wrong by now, or erased.
            raise

    def _note_schema(self, schema: Schema | None) -> None:
        if schema and schema not in self._schemas:
            for kind in possible_types(schema):
                if isinstance(row := specimen(kind), dict):
                    self.table.rows.specimens.append(self._selected(row))
            self._schemas.add(schema)
