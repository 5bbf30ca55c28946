"""Runs `aggregate`: it adds records to their groups, and puts results in their place."""

from typing import Any, Final, final

from worker.engine.batch import Batch
from worker.engine.scope import MessageScope
from worker.engine.stages import BatchProgress, Records
from worker.engine.state.attempt import StateSlice
from worker.engine.state.grouping import Grouping
from worker.engine.state.groups import Groups
from worker.engine.state.stage import StateStage
from worker.operations.aggregating import Aggregating
from worker.planning.state import StateStep
from worker.records.errors import RecordError
from worker.records.projection import ALL_PENDING
from worker.records.values import Record
from worker.state.draft import LATE, WITHHELD, PartitionClock
from worker.state.steps import Clock
from worker.state.store import ClosingGroups
from worker.state.windows import Window, Windows

_NO_SUBJECTS: Final[list[bytes]] = []


@final
class AggregatingStage(StateStage):
    def __init__(self, step: StateStep, grouping: Grouping, has_one_topic: bool) -> None:
        super().__init__(step, grouping, has_one_topic)
        assert isinstance(step.operation, Aggregating)
        self._operation = step.operation
        self._groups = Groups(step.operation, self.subjects)
        self._windows: Windows = step.operation.windows
        self._grace: int = step.operation.grace
        self._emits_updates: bool = step.operation.emits_updates
        self._result_batches: dict[int, Batch] = {}

    def without_state(self, given: Records, progress: BatchProgress) -> Records:
        return Records([], [], given.stopped)

    def run(self, given: Records, progress: BatchProgress) -> Records:
        state = progress.state
        if state is None:
            return self.without_state(given, progress)
        progress.pending = ALL_PENDING  # No reader has seen the results.
        state.subjects_of_results[self.step.layout.id], self._result_batches = {}, {}
        closing = state.attempt.closing
        if closing is not None and closing.state.layout.id == self.step.layout.id:
            return self._closing_results(closing, progress, state)
        return super().run(given, progress)

    def take(
        self,
        record: Record,
        scope: MessageScope,
        time: int,
        clock: PartitionClock,
        passed: Records,
        state: StateSlice,
    ) -> None:
        key = self.grouping.key_of(record, scope)
        windows, closed_until = self._windows.around(time), clock.time() - self._grace
        if windows[0][0] <= closed_until:
            windows = [window for window in windows if window[0] > closed_until]
        if not windows:
            if self._operation.fails_late_records:
                raise RecordError("TOO_LATE", "the record came after its windows had closed; raise `grace`")
            state.attempt.draft.count(LATE, self.label)
            return
        subjects = self.subjects.of(record, scope, state) if self.subjects.are_needed else _NO_SUBJECTS
        addition = self._groups.addition(record, scope, subjects)
        description = scope.binding.result_schemas.get(self._operation)
        schema = -1 if description is None else _position_of(description, clock.draft.clock)
        if len(windows) == 1 and not self._emits_updates:
            entries = clock.draft.entries(windows[0])
            entries.writes[key] = self._groups.added(
                entries.get(key) or self._groups.new(record, scope), addition, schema
            )
            return
        groups: list[Any] = []  # None is written until all are made, since the record may yet fail.
        for window in windows:
            group = clock.draft.entries(window).get(key) or self._groups.new(record, scope)
            groups.append(self._groups.added(group, addition, schema))
        if self._emits_updates:
            results = [self._groups.result(groups[index], window) for index, window in enumerate(windows)]
            for index, result in enumerate(results):
                if result is not None:
                    passed.add(result, self._update_scope(scope, index, windows[index], groups[index], state))
        for index, window in enumerate(windows):
            clock.draft.entries(window).writes[key] = groups[index]

    def _update_scope(
        self, scope: MessageScope, index: int, window: Window, group: Any, state: StateSlice
    ) -> MessageScope:
        """A running result belongs to its record's row, and has no more of that message than its origin."""
        batch = self._result_batches.get(window[1])
        if batch is None:
            size, values = len(state.batch.values), state.batch.values
            batch = Batch(state.batch.origins, [None] * size, values, [None] * size, [window[1]] * size)
            self._result_batches[window[1]] = batch
        own = MessageScope(batch, scope.row, scope.binding)
        own.position, own.copies = (*scope.position, index), scope.copies
        state.subjects_of_results[self.step.layout.id][own.row, own.position] = list(group[3] or ())
        return own

    def _closing_results(self, closing: ClosingGroups, progress: BatchProgress, state: StateSlice) -> Records:
        results, table = Records([], []), closing.state.tables[closing.window]
        for row in range(len(state.batch.values)):
            if not progress.is_live(row):
                continue
            try:
                group = table.get(closing.keys[state.first_row + row])
                result = self._groups.result(group, closing.window)
                if result is None:
                    state.attempt.draft.count(WITHHELD, self.label)
                    continue
                description = None if group[1] < 0 else closing.state.clock.schemas[group[1]]
                binding = state.codecs.for_results(self._operation, description)
            except Exception as error:
                progress.fail(row, self.label, error)
                continue
            results.add(result, MessageScope(state.batch, row, binding))
            state.subjects_of_results[self.step.layout.id][row, ()] = list(group[3] or ())
        return results


def _position_of(schema: bytes, clock: Clock) -> int:
    if schema not in clock.schemas:
        clock.schemas = [*clock.schemas, schema]
    return clock.schemas.index(schema)
