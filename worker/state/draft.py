"""What some records would change in the state. The engine fills a draft, and whoever runs it applies that."""

from typing import Any, Final, final

from worker.state.pages import PagedTable
from worker.state.steps import NEVER, NO_WINDOW, Entries, Partition, StepState
from worker.state.windows import Window

# What a draft counts, for each step.
DROPPED: Final = "dropped"
LATE: Final = "late"
WITHHELD: Final = "withheld"


@final
class EntryView:
    """The entries of one step and window, as the records so far have left them."""

    def __init__(self, pending: Entries | None, table: PagedTable | None) -> None:
        self.writes: Entries = {}
        self._pending = pending
        self._table = table

    def get(self, key: bytes) -> Any:
        entry = self.writes.get(key)
        if entry is None and self._pending is not None:
            entry = self._pending.get(key)
        return self._table.get(key) if entry is None and self._table is not None else entry


@final
class StepDraft:
    """The changes to one step's state in one shard."""

    def __init__(self, state: StepState) -> None:
        self.state = state
        self.clock = state.clock.copy()
        self.views: dict[Window, EntryView] = {}
        self.heard: set[Partition] = set()
        self._last_view: EntryView | None = None
        self._last_end = self._last_start = NEVER

    def entries(self, window: Window) -> EntryView:
        if self._last_view is not None and window[0] == self._last_end and window[1] == self._last_start:
            return self._last_view
        view = self.views.get(window)
        if view is None:
            view = self.views[window] = EntryView(
                self.state.pending.get(window), self.state.tables.get(window)
            )
        self._last_view, self._last_end, self._last_start = view, window[0], window[1]
        return view

    def apply(self) -> None:
        self.state.clock = self.clock
        self.state.heard |= self.heard
        for window, view in self.views.items():
            if view.writes:
                self.state.pending.setdefault(window, {}).update(view.writes)


@final
class PartitionClock:
    """One partition's time for one step."""

    def __init__(self, draft: StepDraft, partition: Partition) -> None:
        self.draft = draft
        self._partition: Any = partition  # Compiled, a typed tuple would be built anew for each use.
        self._times: dict[Partition, int] = draft.clock.times
        self._time: int = self._times.get(partition, NEVER)
        self._floor: int = draft.clock.floor
        self._is_alone = len(draft.state.partitions) == 1 and partition in draft.state.partitions
        self._is_heard = False
        self.entries = draft.entries(NO_WINDOW)

    def time(self) -> int:
        return self._time if self._time > self._floor else self._floor

    def time_of_all(self) -> int:
        """The time that every partition of the shard has passed."""
        return self.time() if self._is_alone else self.draft.clock.time_of_all(self.draft.state.partitions)

    def advance(self, time: int) -> None:
        if time > self._time:
            self._time = self._times[self._partition] = time
        if not self._is_heard:
            self._is_heard = True
            self.draft.heard.add(self._partition)


@final
class Draft:
    """The changes to all steps and shards."""

    def __init__(self) -> None:
        self.steps: dict[StepState, StepDraft] = {}
        self.counts: dict[tuple[str, str], int] = {}  # By what happened, and the step's label.

    def count(self, event: str, step: str, number: int = 1) -> None:
        self.counts[event, step] = self.counts.get((event, step), 0) + number

    def of(self, state: StepState) -> StepDraft:
        if state not in self.steps:
            self.steps[state] = StepDraft(state)
        return self.steps[state]

    def apply(self) -> None:
        for step in self.steps.values():
            step.apply()
