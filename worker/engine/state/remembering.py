"""Runs `dedupe` and `previous`.

An entry is its time, the count of deletes before it, its record's key, its subjects, and the step's contents.
A delete cannot find its key's entries, so it leaves a mark with the new count, which voids the older ones.
"""

from typing import Any, Final, final

from worker.engine.scope import MessageScope
from worker.engine.stages import BatchProgress, Records, Stage, run_stages
from worker.engine.state.attempt import StateSlice
from worker.engine.state.grouping import Grouping
from worker.engine.state.stage import StateStage
from worker.operations.effects import Verdict
from worker.operations.recall import Recall
from worker.operations.stateful import Remembering
from worker.planning.state import StateStep
from worker.records.values import Record
from worker.state.draft import DROPPED, EntryView, PartitionClock
from worker.state.pages import short_key
from worker.state.steps import NEVER

_MARK: Final = b"\0"  # Begins the key of a delete's mark, and no key of an entry.


@final
class RememberingStage(StateStage):
    def __init__(self, step: StateStep, grouping: Grouping, has_one_topic: bool) -> None:
        super().__init__(step, grouping, has_one_topic)
        assert isinstance(step.operation, Remembering)
        self._recall: Recall = step.operation.recall
        self._is_by_key: bool = step.operation.is_by_key
        self._lifetime: int = step.layout.span + step.layout.grace
        self._ways_to_deletes = [[Stage(operation) for operation in way] for way in step.ways_to_deletes]
        self._deleted_below: set[tuple[int, tuple[int, ...]]] = set()
        self._dropped = 0

    def run(self, given: Records, progress: BatchProgress) -> Records:
        self._dropped = 0
        passed = super().run(given, progress)
        if self._dropped and progress.state is not None:
            progress.state.attempt.draft.count(DROPPED, self.label, self._dropped)
        return passed

    def without_state(self, given: Records, progress: BatchProgress) -> Records:
        passed = Records([], [], given.stopped)
        for index, scope in enumerate(given.scopes):
            try:
                passed.add(self._recall.passed_by(given.records[index]), scope)
            except Exception as error:
                progress.fail(scope.row, self.label, error)
        return passed

    def begin(self, given: Records, progress: BatchProgress, state: StateSlice) -> list[int]:
        self._deleted_below = self._look_below(given, progress, len(state.batch.values))
        if self.step.layout.upstream is not None:
            return []  # Results have no key.
        rows = {row for row, _ in self._deleted_below} | {scope.row for scope in state.tombstones}
        for rule in self.step.deletes_above:
            rows.update([scope.row for _, scope in given.stopped.get(rule, [])])
        return sorted([row for row in rows if progress.is_live(row)])

    def _look_below(
        self, given: Records, progress: BatchProgress, size: int
    ) -> set[tuple[int, tuple[int, ...]]]:
        """The records that a later step would delete. To drop one would lose its tombstone."""
        deleted: set[tuple[int, tuple[int, ...]]] = set()
        depth = len(given.scopes[0].position) if given.scopes else 0
        for stages in self._ways_to_deletes:
            trial = BatchProgress(size)
            for operation, stopped in run_stages(
                stages, Records(given.records, given.scopes), trial
            ).stopped.items():
                if operation.effects.stops is Verdict.DELETED:
                    deleted.update([(scope.row, scope.position[:depth]) for _, scope in stopped])
            if trial.end < progress.end:
                progress.end, progress.has_gaps = trial.end, True
                progress.waits.update(trial.waits)
        return deleted

    def clear(self, row: int, clock: PartitionClock, state: StateSlice) -> None:
        key, stored = state.batch.keys[row], clock.draft.clock
        if key is not None and stored.latest > NEVER:
            stored.deletes += 1
            clock.entries.writes[_MARK + short_key(key)] = (stored.latest, stored.deletes)

    def take(
        self,
        record: Record,
        scope: MessageScope,
        time: int,
        clock: PartitionClock,
        passed: Records,
        state: StateSlice,
    ) -> None:
        if self._deleted_below and (scope.row, scope.position) in self._deleted_below:
            passed.add(self._recall.passed_by(record), scope)
            return
        key = self.grouping.key_of(record, scope)
        if self.grouping.has_null:
            passed.add(self._recall.passed_by(record), scope)
            return
        entries, stored = clock.entries, clock.draft.clock
        entry = entries.get(key)
        expired_until = NEVER if entry is None else clock.time_of_all() - self._lifetime
        met: Any = None
        if entry is not None:
            for near in self._recall.near(entry, time):
                if near[0] > expired_until and not self._is_void(near, entries, scope, stored.deletes):
                    met = near
                    break
        if met is None:
            result, time, contents = self._recall.first(record, scope, time)
        else:
            result, time, contents = self._recall.again(record, scope, time, met[0], met[4])
        if contents is not None:
            owner = None if self._is_by_key else scope.batch.keys[scope.row]
            subjects = self.subjects.of(record, scope, state) if self.subjects.are_needed else None
            new = (time, stored.deletes, None if owner is None else short_key(owner), subjects, contents)
            entries.writes[key] = new if entry is None else self._recall.joined(entry, new, expired_until)
            if time > stored.latest:
                stored.latest = time
        if result is None:
            self._dropped += 1
        else:
            passed.add(result, scope)

    def _is_void(self, entry: Any, entries: EntryView, scope: MessageScope, deletes: int) -> bool:
        """Whether its key has been deleted since, or its subject erased."""
        if entry[1] < deletes:
            message_key = scope.batch.keys[scope.row]
            owner = short_key(message_key) if self._is_by_key and message_key is not None else entry[2]
            mark = None if owner is None else entries.get(_MARK + owner)
            if mark is not None and mark[1] > entry[1]:
                return True
        return entry[3] is not None and len(self.subjects.erased_among(entry[3])) > 0
