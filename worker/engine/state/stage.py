"""What every step with state does for a slice of rows: it keeps the clocks, and takes records in order."""

from typing import Any

from worker.engine.scope import MessageScope
from worker.engine.stages import BatchProgress, Records, Runner
from worker.engine.state.attempt import StateSlice
from worker.engine.state.grouping import Grouping
from worker.engine.state.subjects import Subjects
from worker.planning.state import StateStep
from worker.records.values import Record
from worker.state.draft import PartitionClock


class StateStage(Runner):
    """A subclass says what one record does. It must change nothing before its last chance to fail."""

    def __init__(self, step: StateStep, grouping: Grouping, has_one_topic: bool) -> None:
        self.step = step
        self.label: str = step.layout.label
        self.grouping = grouping
        self.subjects = Subjects(step)
        self._has_one_topic = has_one_topic
        self._takes_results = step.layout.upstream is not None
        # Without `time`, the rows that do not reach the step move its clock too.
        self._follows_all_rows = step.operation.time is None and not self._takes_results

    def take(
        self,
        record: Record,
        scope: MessageScope,
        time: int,
        clock: PartitionClock,
        passed: Records,
        state: StateSlice,
    ) -> None:
        raise NotImplementedError

    def without_state(self, given: Records, progress: BatchProgress) -> Records:
        raise NotImplementedError

    def begin(self, given: Records, progress: BatchProgress, state: StateSlice) -> list[int]:
        """Prepares for a slice, and returns the rows to `clear`, in order."""
        return []

    def clear(self, row: int, clock: PartitionClock, state: StateSlice) -> None:
        """Forgets what the records with this row's key have left."""
        return

    def run(self, given: Records, progress: BatchProgress) -> Records:
        if (guard := progress.guards.get(self.step.operation)) is not None:
            return guard.after(self._run(guard.before(given, progress), progress))
        return self._run(given, progress)

    def _run(self, given: Records, progress: BatchProgress) -> Records:
        state = progress.state
        if state is None:
            return self.without_state(given, progress)
        if state.attempt.closing is not None and not self._takes_results:
            return given
        clearing = self.begin(given, progress, state)
        is_first, state.has_begun = not state.has_begun, True
        if is_first:
            state.attempt.harmless.update([state.first_row + row for row in progress.failures])
        clocks, passed = self._clocks(state), Records([], [], given.stopped)
        next_row = cleared = 0
        for index, scope in enumerate(given.scopes):
            row = scope.row
            if progress.has_gaps and not progress.is_live(row):
                continue
            while cleared < len(clearing) and clearing[cleared] <= row:
                self.clear(clearing[cleared], clocks[clearing[cleared]], state)
                cleared += 1
            if self._follows_all_rows:
                self._pass_rows(next_row, row, clocks, progress, state)
                next_row = row
            try:
                time = self.grouping.time_of(given.records[index], scope)
                self.take(given.records[index], scope, time, clocks[row], passed, state)
                if scope.budget is not None:
                    progress.hold(row, scope.budget.kept)
            except Exception as error:
                progress.fail(row, self.label, error)
                if is_first and not scope.position and row not in clearing:
                    state.attempt.harmless.add(state.first_row + row)
                continue
            if not (self._follows_all_rows or self._takes_results):
                stamped = state.batch.timestamps[row]
                clocks[row].advance(min(time if stamped < 0 else min(time, stamped), state.attempt.now))
        for row in clearing[cleared:]:
            self.clear(row, clocks[row], state)
        if self._follows_all_rows:
            self._pass_rows(next_row, len(clocks), clocks, progress, state)
        return passed

    def _pass_rows(
        self, start: int, end: int, clocks: list[PartitionClock], progress: BatchProgress, state: StateSlice
    ) -> None:
        for row in range(start, end):
            stamped = state.batch.timestamps[row]
            if stamped >= 0 and (not progress.has_gaps or progress.is_live(row)):
                clocks[row].advance(min(stamped, state.attempt.now))

    def _clocks(self, state: StateSlice) -> list[PartitionClock]:
        """For each row, that of its partition."""
        clocks: list[PartitionClock] = []
        known: dict[object, PartitionClock] = {}
        origins: list[Any] = list(state.batch.origins)
        for origin in origins:
            number = origin.partition()
            name = number if self._has_one_topic else (origin.topic(), number)
            clock = known.get(name)
            if clock is None:
                partition = (str(origin.topic()), number or 0)
                step = state.attempt.store.shard_for(partition).steps[self.step.layout.id]
                clock = known[name] = PartitionClock(state.attempt.draft.of(step), partition)
            clocks.append(clock)
        return clocks
