"""Stores the earlier versions of a topic's rows, for a lookup with `as_of`."""

import math
import threading
import time
from bisect import bisect_right, insort
from collections.abc import Collection, Iterable
from enum import Enum, auto
from operator import itemgetter
from typing import NamedTuple, TypeAlias, cast

from worker.records.errors import RecordError
from worker.records.values import Value
from worker.tables.layout import Layout
from worker.tables.matching import Key
from worker.tables.memory import Rows
from worker.tables.table import Answers

SWEEP_SECONDS = 60

TOO_OLD = RecordError(
    "LOOKUP_VERSION_LOST", "the row's version at that time is no longer kept; make `history` longer"
)
REMOVED = RecordError(
    "LOOKUP_VERSION_LOST",
    "the topic may have lost the row's version at that time; "
    "set its min.compaction.lag.ms and any retention.ms to at least `history`",
)

# Each version's timestamp and row, oldest first. None is no row, and a RecordError stands for lost versions.
Versions: TypeAlias = list[tuple[float, Value]]
_TIME = itemgetter(0)


class Loss(Enum):
    """Which earlier messages with a message's key may have left the topic unread."""

    NONE = auto()
    BEFORE_FIRST = auto()  # Only messages from before the first one that was read.
    SINCE_LAST = auto()  # Any since the last one that was read.


class Stamp(NamedTuple):
    """Where a message stands in its key's history."""

    timestamp: int = 0
    loss: Loss = Loss.NONE


def split_time(key: Key) -> tuple[Key, int]:
    """Splits what a lookup with `as_of` asks for into the row's key and the time, in milliseconds."""
    *parts, milliseconds = cast(tuple[Key, ...], key)
    return parts[0] if len(parts) == 1 else tuple(parts), cast(int, milliseconds)


class VersionedRows(Rows):
    """Files each key's versions in place of its row, and keeps those in force in the last `history` ms."""

    def __init__(self, layout: Layout, history: float) -> None:
        super().__init__(layout)
        self._history = history
        self._lock = threading.Lock()
        self._swept_at = time.monotonic()
        # The keys whose tombstone the load has read, which shows that no later version of theirs is lost.
        self._removed: set[Key] | None = set()

    def end_load(self) -> None:
        self._removed = None

    def add(self, key: Value, row: Value, stamp: Stamp, also: Iterable[Key] = ()) -> None:
        """Of two versions with one timestamp, the one that is added later holds."""
        versions = self._versions(filed := self.filed_under(key))
        is_first = not versions and filed not in (self._removed or ())
        with self._lock:
            if stamp.loss is Loss.SINCE_LAST or (stamp.loss is Loss.BEFORE_FIRST and is_first):
                since = versions[-1][0] if versions else -math.inf
                insort(versions, (min(since, stamp.timestamp), REMOVED), key=_TIME)
            insort(versions, (stamp.timestamp, row), key=_TIME)
            self._expire(versions)
        self.put(key, versions, also)
        if time.monotonic() - self._swept_at > SWEEP_SECONDS:
            self._sweep()

    def remove(self, key: Value, also: Iterable[Key] = ()) -> None:
        super().remove(key, also)
        if self._removed is not None:
            self._removed.add(self.filed_under(key))

    def clear(self) -> None:
        if self._removed is not None:
            self._removed.update(self.by_key)
        super().clear()

    def latest(self, key: Value) -> Value:
        versions = self._versions(self.filed_under(key))
        return self.opened(versions[-1][1]) if versions else None

    def get_many(self, keys: Collection[Key]) -> Answers:
        asked = {key: split_time(key) for key in keys}
        by_key = super().get_many({row_key for row_key, _ in asked.values()})
        found: Answers = {}
        with self._lock:
            for versions in by_key.values():
                self._expire(versions)
            for key, (row_key, milliseconds) in asked.items():
                versions = by_key.get(row_key, ())
                count = bisect_right(versions, milliseconds, key=_TIME)
                if count and (row := versions[count - 1][1]) is not None:
                    found[key] = self.opened(row)
        return found

    def stored(self) -> list[Value]:
        with self._lock:
            return [row for versions in super().stored() for _, row in versions]

    def _versions(self, filed: Key) -> Versions:
        return cast(Versions, self.by_key.get(filed, []))

    def _expire(self, versions: Versions) -> None:
        """Puts one marker in place of the versions that were replaced more than `history` ago."""
        expired = bisect_right(versions, time.time() * 1000 - self._history, key=_TIME) - 1
        if expired > 1 or (expired == 1 and not isinstance(versions[0][1], RecordError)):
            versions[:expired] = [(versions[0][0], TOO_OLD)]

    def _sweep(self) -> None:
        """Expires the versions of the keys that are neither written nor asked for."""
        for versions in super().stored():
            if len(versions) > 1:
                with self._lock:
                    self._expire(versions)
        self._swept_at = time.monotonic()
