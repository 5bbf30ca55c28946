"""Keeps the tables of lookups up to date, each from a thread of its own."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from confluent_kafka import OFFSET_BEGINNING, KafkaException, Message

from worker.formats import json
from worker.formats.avro.registry import Registry, RehearsalRegistry
from worker.formats.avro.sql_types import possible_types
from worker.formats.avro.wire import VALUE_SCHEMA_HEADER, WriterSchemas, locate, prefix_for
from worker.formats.keys import decode_key
from worker.formats.tables.layout import BadRow, TableError
from worker.formats.tables.objects import selector, typer
from worker.formats.tables.row_types import specimen
from worker.monitoring.logs import Allowance, log
from worker.monitoring.metrics import Series
from worker.pipeline.batch import Headers
from worker.processors.tables import FileSource, Rows, Table, Tables, TopicSource
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable
from worker.records.values import Record
from worker.runtime.cluster import Cluster
from worker.runtime.context import Context
from worker.runtime.errors import StopRequested
from worker.runtime.intake import read_headers
from worker.runtime.offsets import Offsets, to_kafka
from worker.runtime.scanning import reader, sip

FILE_LOOK_SECONDS = 1
PARTITION_LOOK_SECONDS = 10


class _Keeper(ABC):
    table: Table

    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        self._lines = Allowance(1)
        self.changed_at = time.monotonic()
        self.stale = False
        self.errors = 0

    @abstractmethod
    def follow(self) -> None: ...

    def _warn(self, event: str, **details: object) -> None:
        if self._lines.take():
            log.warning(event, table=self.table.name, **details)


class _FileKeeper(_Keeper):
    def __init__(self, context: Context, source: FileSource, closed: threading.Event) -> None:
        super().__init__(closed)
        self._source = source
        self._loaded = self._version()
        self.table = Table(source.name, source.load(lambda: context.pause(0)))

    def _version(self) -> tuple[int, ...] | None:
        """Through any links, so that Kubernetes' swap of one is seen."""
        try:
            status = self._source.file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def follow(self) -> None:
        seen = self._loaded
        while not self._closed.wait(FILE_LOOK_SECONDS):
            # A file that is still being written must not be taken for a shorter table.
            seen, before = self._version(), seen
            if seen == before != self._loaded:
                self._reload(seen)

    def _reload(self, version: tuple[int, ...] | None) -> None:
        try:
            rows = self._source.load(self._stop_if_closed)
        except StopRequested:
            return
        except TableError as error:
            self._loaded, self.stale = version, True
            self.errors += 1
            log.warning("the table keeps its old rows", table=self.table.name, reason=str(error))
            return
        if self._version() == version:
            self.table.rows, self._loaded, self.stale, self.changed_at = (
                rows,
                version,
                False,
                time.monotonic(),
            )
            log.info("table reloaded", table=self.table.name, rows=len(rows.by_key))

    def _stop_if_closed(self) -> None:
        if self._closed.is_set():
            raise StopRequested


class _TopicKeeper(_Keeper):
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


class LiveTables(Tables):
    """A table is loaded when it is first asked for, and followed until this is closed."""

    def __init__(self, context: Context, group: str, registry: Registry | None) -> None:
        super().__init__()
        self._context = context
        self._group = group
        self._registry = registry or RehearsalRegistry()
        self._closed = threading.Event()
        self._keepers: list[_Keeper] = []
        self._threads: list[threading.Thread] = []
        metrics = context.metrics
        metrics.table_rows.read = self._series(lambda keeper: len(keeper.table.rows.by_key))
        metrics.table_age.read = self._series(lambda keeper: time.monotonic() - keeper.changed_at)
        metrics.table_stale.read = self._series(lambda keeper: keeper.stale)
        metrics.table_hits.read = self._series(lambda keeper: keeper.table.hits)
        metrics.table_misses.read = self._series(lambda keeper: keeper.table.misses)
        metrics.table_errors.read = self._series(lambda keeper: keeper.errors)

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def _open(self, source: FileSource | TopicSource) -> Table:
        keeper: _Keeper
        if isinstance(source, FileSource):
            keeper = _FileKeeper(self._context, source, self._closed)
        else:
            keeper = _TopicKeeper(self._context, source, self._group, self._registry, self._closed)
        # Two lookups may take different columns of one file, and each needs its own series.
        if namesakes := sum(each.table.name.partition(" #")[0] == source.name for each in self._keepers):
            keeper.table.name += f" #{namesakes + 1}"
        log.info("table loaded", table=keeper.table.name, rows=len(keeper.table.rows.by_key))
        self._keepers.append(keeper)
        self._threads.append(threading.Thread(target=keeper.follow, name="table", daemon=True))
        self._threads[-1].start()
        return keeper.table

    def _series(self, read: Callable[[_Keeper], float]) -> Callable[[], Series]:
        return lambda: [((keeper.table.name,), read(keeper)) for keeper in self._keepers]
