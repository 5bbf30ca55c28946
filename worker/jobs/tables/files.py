"""Reads a table's file again when it changes."""

import threading
import time

from worker.delivery.runtime import Runtime
from worker.jobs.tables.keeper import Keeper
from worker.kafka.errors import StopRequested
from worker.monitoring.logs import log
from worker.tables.layout import TableError
from worker.tables.table import FileSource, Table

FILE_LOOK_SECONDS = 1


class FileKeeper(Keeper):
    def __init__(self, runtime: Runtime, source: FileSource, closed: threading.Event) -> None:
        super().__init__(closed)
        self._source = source
        self._loaded = self._version()
        self.table = Table(source.name, source.load(lambda: runtime.waiter.check()))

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
