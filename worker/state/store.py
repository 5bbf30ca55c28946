"""The state that one worker holds: a shard for each of its partitions, or one for all partitions."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from worker.state.draft import Draft
from worker.state.pages import as_lines
from worker.state.steps import FOREVER, Partition, StepLayout, StepState
from worker.state.windows import Window

# The pending entries as lines, by step and window.
Lines = dict[str, dict[Window, bytes]]


class Shard:
    """The state of all steps for some partitions. One worker owns it at a time."""

    def __init__(self, number: int, layouts: Sequence[StepLayout], partitions: list[Partition]) -> None:
        self.number = number
        self.partitions = partitions
        self.steps = {layout.id: StepState(layout, partitions) for layout in layouts}

    @property
    def is_changed(self) -> bool:
        return any(step.is_changed for step in self.steps.values())

    @property
    def size(self) -> int:
        """The bytes of the committed entries."""
        return sum(table.size for step in self.steps.values() for table in step.tables.values())

    def pending_lines(self) -> Lines:
        for step in self.steps.values():
            if before_storing := step.layout.before_storing:
                for entries in step.pending.values():
                    for entry in entries.values():
                        before_storing(entry)
        return {
            name: {window: as_lines(entries) for window, entries in step.pending.items()}
            for name, step in self.steps.items()
        }

    def commit(self, lines: Lines) -> None:
        for name, step in self.steps.items():
            step.commit(lines[name])
        self.pass_time_down()

    def pass_time_down(self) -> None:
        """Lets each step that takes an aggregate's results know how far those have come."""
        for step in self.steps.values():
            if step.layout.upstream:
                step.raise_floor(self.steps[step.layout.upstream].time_of_results())

    def abort(self) -> None:
        for step in self.steps.values():
            step.abort()


@dataclass(frozen=True)
class ClosingGroups:
    """The next groups of a window that is due."""

    shard: Shard
    state: StepState
    window: Window
    keys: Sequence[bytes]
    are_last: bool

    def first(self, count: int) -> "ClosingGroups":
        return self if count >= len(self.keys) else replace(self, keys=self.keys[:count], are_last=False)

    def close(self, draft: Draft) -> None:
        """Notes that these groups have given their results."""
        clock = draft.of(self.state).clock
        if self.are_last:
            clock.closed, clock.last_group = self.window, None
        elif self.keys:
            clock.last_group = self.keys[-1]


class StateStore:
    """A worker fills `shards` as it is given partitions. Without a broker, each shard starts empty."""

    def __init__(self, layouts: Sequence[StepLayout], *, is_partitioned: bool) -> None:
        self.layouts = layouts
        self.is_partitioned = is_partitioned
        self.shards: dict[int, Shard] = {}
        self.starts_empty = True

    def number_for(self, partition: Partition) -> int:
        return partition[1] if self.is_partitioned else 0

    def shard_for(self, partition: Partition) -> Shard:
        if (number := self.number_for(partition)) not in self.shards and self.starts_empty:
            self.shards[number] = Shard(number, self.layouts, [])
        shard = self.shards[number]
        if self.starts_empty and partition not in shard.partitions:
            shard.partitions.append(partition)
        return shard

    def next_groups(self, most: int) -> ClosingGroups | None:
        for shard in self.shards.values():
            for state in shard.steps.values():
                if window := state.due_window():
                    keys = state.sorted_keys(window) if state.layout.gives_results_at_close else []
                    last = state.clock.last_group
                    start = 0 if last is None else bisect_right(keys, last)
                    end = start + most
                    return ClosingGroups(shard, state, window, keys[start:end], end >= len(keys))
        return None

    def commit(self) -> None:
        """Commits in memory alone."""
        for shard in self.shards.values():
            shard.commit(shard.pending_lines())

    def remaining_groups(self, most: int) -> Iterator[ClosingGroups]:
        """Ends the stream, and so closes every window. Close each of these before taking the next."""
        for layout in self.layouts:
            self.commit()
            for shard in self.shards.values():
                shard.steps[layout.id].raise_floor(FOREVER)
            while groups := self.next_groups(most):
                yield groups
