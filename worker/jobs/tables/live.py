"""A worker's tables, with their threads and metrics."""

import threading
import time
from collections.abc import Callable

from worker.delivery.runtime import Runtime
from worker.jobs.tables.files import FileKeeper
from worker.jobs.tables.keeper import Keeper
from worker.jobs.tables.topics import TopicKeeper
from worker.monitoring.logs import log
from worker.monitoring.metrics import Series
from worker.schemas.registry import ReadOnlyRegistry, Registry
from worker.tables.table import FileSource, Table, Tables, TopicSource


class LiveTables(Tables):
    """A table is loaded when it is first asked for, and followed until this is closed."""

    def __init__(self, runtime: Runtime, group: str, registry: Registry | None) -> None:
        super().__init__()
        self._runtime = runtime
        self._group = group
        self._registry = registry or ReadOnlyRegistry()
        self._closed = threading.Event()
        self._keepers: list[Keeper] = []
        self._threads: list[threading.Thread] = []
        metrics = runtime.metrics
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
        keeper: Keeper
        if isinstance(source, FileSource):
            keeper = FileKeeper(self._runtime, source, self._closed)
        else:
            keeper = TopicKeeper(self._runtime, source, self._group, self._registry, self._closed)
        # Two lookups may take different columns of one file, and each needs its own series.
        if namesakes := sum(each.table.name.partition(" #")[0] == source.name for each in self._keepers):
            keeper.table.name += f" #{namesakes + 1}"
        log.info("table loaded", table=keeper.table.name, rows=len(keeper.table.rows.by_key))
        self._keepers.append(keeper)
        self._threads.append(threading.Thread(target=keeper.follow, name="table", daemon=True))
        self._threads[-1].start()
        return keeper.table

    def _series(self, read: Callable[[Keeper], float]) -> Callable[[], Series]:
        return lambda: [((keeper.table.name,), read(keeper)) for keeper in self._keepers]
