"""One step's state in one shard: its clock and its entries, as committed and as the transaction has them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import msgspec

from worker.state.pages import PagedTable
from worker.state.windows import Window, Windows

Partition: TypeAlias = tuple[str, int]
Entries: TypeAlias = dict[bytes, Any]

NEVER: Final = -(2**60)  # Earlier than any time.
FOREVER: Final = 2**60
NO_WINDOW: Final = (FOREVER, FOREVER)  # Where the entries of a step without windows are filed.


@dataclass(frozen=True)
class StepLayout:
    """All that the store knows of a step. Times are in milliseconds."""

    id: str  # It changes with whatever gives the entries their meaning.
    label: str
    span: int  # For how long a record counts: `within`, or a window's length.
    grace: int
    idle: int | None
    windows: Windows | None = None
    gives_results_at_close: bool = False
    upstream: str | None = None  # The id of the aggregate whose results it takes. They are its only clock.
    subject_fields: tuple[str, ...] = ()  # The fields by which its entries know whom they are about.
    before_storing: Callable[[Any], None] | None = None  # Is given each entry that has changed.


class Clock(msgspec.Struct):
    """How far a step has come in event time. It is stored."""

    times: dict[Partition, int] = {}
    floor: int = NEVER  # The time that all partitions are taken to have passed, since some were idle.
    # The last window that has given all its results and, of the next one, the last group that has.
    closed: Window = (NEVER, NEVER)
    last_group: bytes | None = None
    latest: int = NEVER  # The greatest time of any entry.
    deletes: int = 0  # How many deletes have cleared entries.
    schemas: list[bytes] = []  # Of the results. A group names its own by position.

    def copy(self) -> "Clock":
        return msgspec.structs.replace(self, times=dict(self.times))

    def time_of_all(self, partitions: Collection[Partition]) -> int:
        """The time that all of the partitions have passed."""
        if len(self.times) < len(partitions):
            return self.floor
        return max(self.floor, min((self.times.get(place, NEVER) for place in partitions), default=NEVER))


class StepState:
    """`tables` change only when a transaction commits. Until then its changes lie in `pending`."""

    def __init__(self, layout: StepLayout, partitions: Collection[Partition]) -> None:
        self.layout = layout
        self.partitions = partitions
        self.committed_clock = self.clock = Clock()
        self.tables: dict[Window, PagedTable] = {}
        self.pending: dict[Window, Entries] = {}
        self.heard: set[Partition] = set()  # Those whose records have come, since anyone last cleared it.
        self.is_restored = False  # Whether what is stored under its id is its own.
        self._open: list[Window] | None = None  # The last to close comes first.
        self._sorted_keys: tuple[Window, list[bytes]] | None = None

    @property
    def time(self) -> int:
        return self.clock.time_of_all(self.partitions)

    @property
    def committed_time(self) -> int:
        return self.committed_clock.time_of_all(self.partitions)

    @property
    def is_changed(self) -> bool:
        return self.clock is not self.committed_clock

    @property
    def expired_until(self) -> int:
        """The time up to which the entries of a step without windows have expired for good."""
        return self.committed_time - self.layout.span - self.layout.grace

    def raise_floor(self, time: int) -> None:
        """Between transactions it changes the committed clock, and is stored with whatever is next."""
        self.clock.floor = max(self.clock.floor, time)

    def first_open_window(self) -> Window | None:
        """Among the committed ones."""
        if self._open is None:
            self._open = sorted(self.tables.keys() - {NO_WINDOW}, reverse=True)
        while self._open and self._open[-1] <= self.clock.closed:
            self._open.pop()
        return self._open[-1] if self._open else None

    def due_window(self) -> Window | None:
        """The next window to close, once all its records are committed."""
        window = None if self.pending else self.first_open_window()
        return window if window and window[0] + self.layout.grace <= self.time else None

    def time_of_results(self) -> int:
        """A time that no result which is still to come lies before."""
        assert self.layout.windows
        time, waiting = self.time, [*self.pending, *filter(None, [self.first_open_window()])]
        if NEVER < time < FOREVER:
            waiting += self.layout.windows.around(time - self.layout.grace)
        return min((start for _, start in waiting), default=time) if time > NEVER else NEVER

    def sorted_keys(self, window: Window) -> list[bytes]:
        """The groups of a window that is due, and so gets no more of them."""
        if self._sorted_keys is None or self._sorted_keys[0] != window:
            self._sorted_keys = window, self.tables[window].sorted_keys()
        return self._sorted_keys[1]

    def commit(self, lines: Mapping[Window, bytes]) -> None:
        """`lines` are the pending entries."""
        for window, written in lines.items():
            self.put_lines(window, written)
        if self.clock.closed != self.committed_clock.closed:
            self.tables = {
                window: table for window, table in self.tables.items() if window > self.clock.closed
            }
        self.committed_clock, self.pending = self.clock, {}

    def put_lines(self, window: Window, lines: bytes) -> None:
        if window > self.clock.closed:
            if window not in self.tables:
                self.tables[window], self._open = PagedTable(), None
            self.tables[window].put_lines(lines)

    def abort(self) -> None:
        self.clock, self.pending, self._open, self._sorted_keys = self.committed_clock, {}, None, None
