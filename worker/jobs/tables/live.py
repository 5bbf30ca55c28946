"""Opens a running worker's lookup tables and erasure lists, with threads that follow them, and metrics."""

import threading
import time
from collections.abc import Callable
from functools import partial

from worker.config.spec import Pipeline
from worker.delivery.runtime import Runtime
from worker.jobs.tables.files import FileFollower
from worker.jobs.tables.lists import open_list
from worker.jobs.tables.topics import TopicLoader
from worker.jobs.tables.versions import VersionLoader
from worker.monitoring.logs import log
from worker.monitoring.metrics import Series
from worker.schemas.registry import ReadOnlyRegistry, Registry
from worker.tables.file import FileSource
from worker.tables.lists import ListSource, TopicList
from worker.tables.remote import RemoteTable
from worker.tables.requests import Fault
from worker.tables.table import Table, Tables, TableSource
from worker.tables.topic import TopicSource, TopicTable


class LiveTables(Tables):
    """A worker's tables. Each is loaded when it is first asked for, and followed until `close`."""

    def __init__(
        self,
        runtime: Runtime,
        pipeline: Pipeline,
        registry: Registry | None,
        *,
        checking: bool = False,
        follows_lists: bool = True,
    ) -> None:
        """When `checking`, it tries each server with a key, and does not wait out an outage.

        Unless it `follows_lists`, those of `values_from` stay as they were when they were opened.
        """
        super().__init__(runtime.settings.named_connections())
        self._checking = checking
        self._follows_lists = follows_lists and not checking
        self._runtime = runtime
        self._group = pipeline.group
        self._outputs = {output.topic for output in pipeline.outputs}
        self._registry = registry or ReadOnlyRegistry()
        self._closed = threading.Event()
        self._threads: list[threading.Thread] = []
        metrics = runtime.metrics
        metrics.table_rows.read = self._series(lambda table: table.size())
        metrics.table_age.read = self._series(lambda table: time.monotonic() - table.changed_at)
        metrics.table_stale.read = self._series(lambda table: table.stale)
        metrics.table_hits.read = self._series(lambda table: table.hits)
        metrics.table_misses.read = self._series(lambda table: table.misses)
        metrics.table_errors.read = self._series(lambda table: table.errors)
        metrics.faulty_requests.read = self._faulty_requests

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()
        super().close()

    def _open(self, source: TableSource) -> Table:
        table = self._followed(source)
        # Two lookups may take different columns of one file, and each needs its own series.
        if others := sum(opened.name == source.name for opened in self.opened):
            table.name += f" #{others + 1}"
        if isinstance(table, RemoteTable):
            table.on_fetch = self._runtime.metrics.table_fetch_duration.labels(table.name).observe
            table.on_recovery = partial(log.info, "the server is back", connection=table.source.connection)
            if table.untested:
                log.warning("the lookup is untested", table=table.name, reason=table.untested)
        return table

    def _followed(self, source: TableSource) -> Table:
        if isinstance(source, ListSource):
            is_live = self._follows_lists
            listed, follow = open_list(self._runtime, self._group, source, self._registry, is_live=is_live)
            if follow:
                self._start(listed, follow)
            return listed
        if isinstance(source, FileSource):
            file_follower = FileFollower(source.file)
            file_table = source.open({}, self._runtime.retrier.check)
            log.info("table loaded", table=file_table.name, rows=file_table.size())
            self._start(file_table, lambda closed: file_follower.follow(file_table, closed))
            return file_table
        if isinstance(source, TopicSource):
            topic_table = TopicTable(source, self._registry)
            load = VersionLoader if source.history else TopicLoader
            loader = load(self._runtime, self._group, source.name, topic_table)
            # In one of the pipeline's own outputs, the worker would wait for its own transaction.
            topic_table.catch_up = partial(loader.catch_up, committed_only=source.name in self._outputs)
            self._start(topic_table, loader.follow)
            return topic_table
        table, retrier = super()._open(source), self._runtime.retrier
        try:
            if self._checking:
                retrier.retry(table.check, 3)
            else:
                retrier.wait_for(table.connect)
        except BaseException:
            table.close()
            raise
        return table

    def _start(self, table: Table, follow: Callable[[threading.Event], None]) -> None:
        def run() -> None:
            try:
                follow(self._closed)
            except Exception as error:  # Its text could hold a row.
                table.stale = True
                log.error("the table is no longer followed", table=table.name, error=type(error).__name__)

        self._threads.append(threading.Thread(target=run, name="table", daemon=True))
        self._threads[-1].start()

    def _faulty_requests(self) -> Series:
        lists = [table for table in [*self.opened.values()] if isinstance(table, TopicList)]
        counts = {table.name: table.faulty.counts() for table in lists}
        return [((name, fault.name.lower()), counts[name][fault]) for name in counts for fault in Fault]

    def _series(self, read: Callable[[Table], float]) -> Callable[[], Series]:
        return lambda: [((table.name,), read(table)) for table in [*self.opened.values()]]
