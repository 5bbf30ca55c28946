"""Reads a table's topic to its end, and then follows it."""

import threading
import time

from confluent_kafka import OFFSET_BEGINNING, KafkaException, Message

from worker.delivery.context import Context
from worker.engine.batch import Headers
from worker.formats import json
from worker.formats.avro.sql_types import possible_types
from worker.formats.avro.wire import VALUE_SCHEMA_HEADER, WriterSchemas, locate, prefix_for
from worker.formats.keys import decode_key
from worker.jobs.tables.keeper import Keeper
from worker.kafka.cluster import Cluster
from worker.kafka.messages import read_headers
from worker.kafka.offsets import Offsets, to_kafka
from worker.kafka.scanning import reader, sip
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable
from worker.records.values import Record
from worker.schemas.registry import Registry
from worker.tables.files.layout import BadRow
from worker.tables.files.objects import selector, typer
from worker.tables.files.row_types import specimen
from worker.tables.table import Rows, Table, TopicSource

PARTITION_LOOK_SECONDS = 10


class TopicKeeper(Keeper):
    def __init__(
        self, context: Context, source: TopicSource, group: str, registry: Registry, closed: threading.Event
    ) -> None:
        super().__init__(closed)
        self._source = source
        self._cluster = Cluster(context.clients)
        self._registry = registry
        self._schemas = WriterSchemas(registry)
        self._typed, self._selected = typer(source.layout), selector(source.layout)
        self._schema_names: set[bytes] = set()
        self._positions: Offsets = {}
        self._unapplied: list[tuple[Message, Headers]] = []
        self._reached: Offsets = {}
        self._consumer = reader(context, group)
        self.table = Table(source.name, Rows(source.layout, source.layout.types))

        context.patiently(self._assign_new_partitions)
        ends = context.patiently(lambda: self._cluster.ends(self._positions))
        if source.format == "avro":
            latest = context.patiently(lambda: registry.latest(f"{source.name}-value"))
            if latest is not None:
                context.patiently(lambda: self._note_schema(prefix_for(latest)))
        while any(self._positions[each] < end for each, end in ends.items()):
            context.pause(0)
            context.patiently(self._read_some)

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
            self._consumer.incremental_assign(to_kafka(dict.fromkeys(new, OFFSET_BEGINNING)))
            self._positions |= dict.fromkeys(new, 0)

    def _read_some(self) -> None:
        """After an outage of the registry it goes on with the message that it had come to."""
        if not self._unapplied:
            records, self._reached = sip(self._consumer, 0.1)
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
        key = decode_key(raw_key, headers, self._source.key_format, self._schemas)
        try:
            if data is None:
                rows.remove(key)
            elif self._source.format == "json":
                rows.put(key, self._selected(self._typed(json.decode_record(data))))
            else:
                rows.put(key, self._selected(self._typed(self._avro_row(data, headers))), as_json=False)
        except (RecordError, BadRow):
            rows.remove(key)  # What it was meant to replace may be wrong by now, or erased.
            raise

    def _avro_row(self, data: bytes, headers: Headers) -> Record:
        row = self._schemas.read(data, headers, VALUE_SCHEMA_HEADER)
        if not isinstance(row, dict):
            raise BadRow("the value is Avro, but not a record")
        self._note_schema(locate(data, headers, VALUE_SCHEMA_HEADER)[0])
        return row

    def _note_schema(self, name: bytes) -> None:
        if name not in self._schema_names:
            for kind in possible_types(self._schemas.named(name)[0]):
                if isinstance(row := specimen(kind), dict):
                    self.table.rows.specimens.append(self._selected(row))
            self._schema_names.add(name)
