"""What the keepers of all tables have in common."""

import threading
import time
from abc import ABC, abstractmethod

from worker.monitoring.logs import RateLimit, log
from worker.tables.table import Table


class Keeper(ABC):
    table: Table

    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        self._lines = RateLimit(1)
        self.changed_at = time.monotonic()
        self.stale = False
        self.errors = 0

    @abstractmethod
    def follow(self) -> None: ...

    def _warn(self, event: str, **details: object) -> None:
        if self._lines.take():
            log.warning(event, table=self.table.name, **details)
