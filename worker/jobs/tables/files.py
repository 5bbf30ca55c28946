"""Watches the file of a lookup table or an erasure list, and reloads it whenever it has changed."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from worker.kafka.errors import StopRequested
from worker.monitoring.logs import log
from worker.tables.layout import TableError

LOOK_SECONDS = 1


class Reloadable(Protocol):
    """A table or list that was read from a file, and can be read again."""

    name: str
    stale: bool
    errors: int

    def size(self) -> int: ...

    def reload(self, pause: Callable[[], None]) -> Callable[[], None]:
        """Reads the file again, and returns a function that puts the new contents in use.

        Raises TableError.
        """


class FileFollower:
    """Reloads a table when its file changes.

    Make it before the file is first read, so that it sees a change during that read.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._loaded = self._version()
        self.problem: str | None = None  # Why the last version could not be read.

    def is_current(self) -> bool:
        """Whether the file is as it was when it was last read, or tried."""
        return self._version() == self._loaded

    def follow(self, table: Reloadable, closed: threading.Event) -> None:
        def stop_if_closed() -> None:
            if closed.is_set():
                raise StopRequested

        seen = self._loaded
        while not closed.wait(LOOK_SECONDS):
            seen, before = self._version(), seen
            if seen != before or seen == self._loaded:
                continue  # A file that is still being written must not be taken for a shorter one.
            try:
                use = table.reload(stop_if_closed)
            except StopRequested:
                return
            except TableError as error:
                table.stale, self.problem, self._loaded = True, str(error), seen
                table.errors += 1
                log.warning("the table keeps its old rows", table=table.name, reason=str(error))
                continue
            if self._version() == seen:
                use()
                table.stale, self.problem, self._loaded = False, None, seen
                log.info("table reloaded", table=table.name, rows=table.size())

    def _version(self) -> tuple[int, ...] | None:
        """Identifies the file's version. Links are followed, so that Kubernetes' swap of one is seen."""
        try:
            status = self._file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
