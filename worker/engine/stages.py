"""Takes a batch's records through operations: one operation over them all, and then the next."""

from collections.abc import Sequence
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from worker.engine.batch import Batch, Failure
from worker.engine.codecs import Codecs
from worker.engine.rehearsal import of_operation
from worker.engine.scope import MessageScope
from worker.engine.state.attempt import StateSlice
from worker.operations.computed_fields import ComputedFields
from worker.operations.gates import ChangeEventGate
from worker.operations.misses import MissCheck
from worker.operations.operation import Operation
from worker.planning.shortcuts import Shortcut
from worker.records.editing import Assumes
from worker.records.errors import NO_FAULT_OF_THE_RECORD, RecordError, RecordHeld, Wait
from worker.records.projection import READ_WHOLE
from worker.records.values import Record, Value

# A batch ends early once its records have grown by this much. One record may not grow by more than twice it.
MAX_BATCH_GROWTH: Final = 32 << 20
# The memory that one message's records and results may take, in all outputs together.
MAX_MESSAGE_MEMORY: Final = 288 << 20


# A record as the operation that stopped it found it.
Stopped = tuple[Record, MessageScope]


@final
class Records:
    """The records that are still on their way, in input order, and those that each operation stopped."""

    def __init__(
        self,
        records: list[Record],
        scopes: list[MessageScope],
        stopped: dict[Operation, list[Stopped]] | None = None,
    ) -> None:
        self.records = records
        self.scopes = scopes
        self.stopped = stopped or {}

    def add(self, record: Record, scope: MessageScope) -> None:
        self.records.append(record)
        self.scopes.append(scope)

    def take(self, others: "Records", start: i64, end: i64) -> None:
        if start < end:
            self.records += others.records[start:end]
            self.scopes += others.scopes[start:end]


@mypyc_attr(allow_interpreted_subclasses=True)
class Guard:
    """Hooks that run around one step, or before one output, if some of a batch's rows need care there."""

    def before(self, incoming: Records, progress: "BatchProgress") -> Records:
        raise NotImplementedError

    def after(self, passed: Records) -> Records:
        raise NotImplementedError


class BatchProgress:
    """Which rows of a batch have failed, and at which row it ends."""

    def __init__(self, size: int, growth: int = 0, outputs: int = 1) -> None:
        self.end = size
        self.failures: dict[int, Failure] = {}
        self.pending: i64 = 0  # The operations that can take no shortcut with some record.
        self.growth = growth
        self.is_full = False
        self.has_gaps = False  # While this is false, every row is live.
        self.guards: dict[object, Guard] = {}  # By operation or branch.
        self.change_events: dict[Operation, Records] = {}  # What each operation that reads them was given.
        self.waits: dict[int, Wait] = {}  # By row. Only the one at `end` counts.
        self.state: StateSlice | None = None  # Without it, the steps with state remember nothing.
        self._held = [0] * size
        self._all_held = 0
        self._results: dict[int, int] = {}
        # Each later output adds to a batch that is full. Many outputs share the room of four.
        self._growth_when_full = max(0, MAX_BATCH_GROWTH - 4 * MAX_BATCH_GROWTH // outputs)

    def use_state(self, state: StateSlice) -> None:
        self.state = state
        for row, failure in state.attempt.failed.items():
            if 0 <= row - state.first_row < self.end:
                self.has_gaps = True
                self.failures[row - state.first_row] = failure._replace(row=row - state.first_row)

    def fail(self, row: int, step: str, error: Exception) -> None:
        """Notes a row's failure or wait. Raises the error again if it is no fault of the record."""
        if isinstance(error, NO_FAULT_OF_THE_RECORD):
            raise error
        if isinstance(error, RecordHeld):
            self.waits[row] = error.wait
            self.end, self.has_gaps = min(self.end, row), True
            return
        if not isinstance(error, RecordError):  # Its text could hold the record.
            error = RecordError(
                "INTERNAL_ERROR", f"Tailrace met an unexpected {type(error).__name__}; please report it"
            )
        self.has_gaps = True
        self.failures.setdefault(row, Failure(row, step, error.code, error.message))

    def grow(self, row: int, size: int) -> None:
        """Counts a row's growth, and leaves the later rows to the next batch once this one holds enough."""
        self.growth += size
        if self.growth > MAX_BATCH_GROWTH:
            self.end, self.growth = min(self.end, row + 1), self._growth_when_full
            self.is_full = self.has_gaps = True

    def hold_result(self, scope: MessageScope, size: int) -> None:
        """Counts a result of a message that has grown large. No output gets any until all are made."""
        held = self._results[scope.row] = self._results.get(scope.row, 0) + size
        # An output's steps change a copy of each record.
        if held + 2 * (scope.copies.latest_bytes if scope.copies else 0) > MAX_MESSAGE_MEMORY:
            raise RecordError(
                "LIMIT_EXCEEDED",
                f"the record's results would take more than {MAX_MESSAGE_MEMORY >> 20} MiB in all outputs "
                "together; remove large fields, or share the outputs among several pipelines",
            )

    def hold(self, row: int, size: int) -> None:
        """Notes all that expressions have built for a row so far, and leaves out last rows to make room."""
        self._all_held += size - self._held[row]
        self._held[row] = size
        while self._all_held > MAX_BATCH_GROWTH and self.end > 1:
            self.end -= 1
            self.has_gaps = True
            self._all_held -= self._held[self.end]
            self._held[self.end] = 0

    def is_live(self, row: int) -> bool:
        return row < self.end and row not in self.failures


@mypyc_attr(allow_interpreted_subclasses=True)
class Runner:
    """Takes a slice's records through one operation."""

    def run(self, given: Records, progress: BatchProgress) -> Records:
        raise NotImplementedError


@final
class Stage(Runner):
    """An operation, with the check that its rules do not miss, and its shortcut."""

    def __init__(
        self, operation: Operation, check: MissCheck | None = None, shortcut: Shortcut | None = None
    ) -> None:
        self._operation = operation
        self._in_full = operation.shortcut(Assumes.NOTHING)
        self._reads_changes = isinstance(operation, ChangeEventGate)
        self._only_removes = operation.effects.only_removes
        # Then a reader does all of its work, except where it is pending.
        self._is_left_to_reader = self._only_removes or operation.effects.only_refuses_objects
        self._is_remover = operation.effects.is_remover
        self._is_conditional = operation.effects.when is not None
        self._check = check
        self._rehearsal = of_operation(operation)
        self._bit: i64 = shortcut.bit if shortcut else 0
        self._any_bit: i64 = shortcut.bit | shortcut.removal_bit if shortcut else 0
        self._shortcut = operation.shortcut(shortcut.assumes) if shortcut else self._in_full
        self._computed: ComputedFields | None = None
        if shortcut and shortcut.computed and (removal := operation.effects.removal) and removal.patterns:
            self._computed = ComputedFields(shortcut.computed, removal)

    def run(self, incoming: Records, progress: BatchProgress) -> Records:
        if self._reads_changes:
            progress.change_events[self._operation] = incoming
        if (guard := progress.guards.get(self._operation)) is not None:
            return guard.after(self._run(guard.before(incoming, progress), progress))
        return self._run(incoming, progress)

    def _run(self, incoming: Records, progress: BatchProgress) -> Records:
        if self._rehearsal is None:
            return self._apply(incoming, progress)
        with self._rehearsal.over(incoming.records, incoming.scopes, progress.is_live):
            return self._apply(incoming, progress)

    def _apply(self, incoming: Records, progress: BatchProgress) -> Records:
        if self._bit and self._is_done_by_reader(progress.pending) and not self._computed:
            return incoming
        passed = Records([], [], incoming.stopped)
        stopped: list[Stopped] = []
        self._operation.prepare(incoming.records, incoming.scopes)
        # Most records pass as the very same object, and each run of those is taken over at once.
        run_start: i64 = 0
        for index in range(i64(len(incoming.scopes))):
            record, scope = incoming.records[index], incoming.scopes[index]
            result = self._result(record, scope, progress)
            if result is record:
                continue
            passed.take(incoming, run_start, index)
            run_start = index + 1
            if isinstance(result, dict):
                passed.records.append(result)
                passed.scopes.append(scope)
            elif isinstance(result, list):
                passed.records += result
                passed.scopes += scope.parts(len(result))
                progress.grow(scope.row, scope.copies.latest_bytes if scope.copies else 0)
            elif result is not None:
                stopped.append((record, scope))
        if run_start == 0:
            return incoming
        passed.take(incoming, run_start, len(incoming.scopes))
        if stopped:
            passed.stopped = {**incoming.stopped, self._operation: stopped}
        return passed

    def _result(self, record: Record, scope: MessageScope, progress: BatchProgress) -> Value:
        """What the operation gives, or None if the row has failed or is left to the next batch."""
        if progress.has_gaps and not progress.is_live(scope.row):
            return None
        try:
            if not self._bit or scope.pending & self._bit or self._has_computed_work(record):
                result = self._checked(record, scope)
            elif self._is_done_by_reader(scope.pending):
                result = record
            else:
                result = self._shortcut.apply(record, scope)
            if scope.budget is not None:
                progress.hold(scope.row, scope.budget.kept)
        except Exception as error:
            progress.fail(scope.row, self._operation.step, error)
            return None
        return result

    def _is_done_by_reader(self, pending: i64) -> bool:
        return self._is_left_to_reader and not pending & self._any_bit

    def _has_computed_work(self, record: Record) -> bool:
        return self._computed is not None and self._computed.concern_remover(record)

    def _checked(self, record: Record, scope: MessageScope) -> Value:
        if self._is_conditional and not scope.condition_holds:
            return record
        if self._check is not None and not self._is_remover:
            self._check.inspect(record, record, scope)
        result = self._in_full.apply(record, scope)
        if self._check is not None and self._is_remover and isinstance(result, dict):
            self._check.inspect(record, result, scope)
        return result


def run_stages(stages: Sequence[Runner], incoming: Records, progress: BatchProgress) -> Records:
    for stage in stages:
        incoming = stage.run(incoming, progress)
    return incoming


def decode(batch: Batch, codecs: Codecs, progress: BatchProgress) -> tuple[Records, list[MessageScope]]:
    """The batch's records, and its tombstones."""
    decoded = Records([], [])
    tombstones: list[MessageScope] = []
    reader = codecs.projecting
    untyped = codecs.untyped if reader and not codecs.format.has_schema else None
    for row, data in enumerate(batch.values):
        try:
            if data is None:
                binding = codecs.for_tombstone(batch.keys[row], batch.headers[row])
                tombstones.append(MessageScope(batch, row, binding))
                continue
            if reader is not None:
                record = reader.read(data, batch.headers[row])
            if reader is not None and reader.pending != READ_WHOLE:
                binding = untyped or codecs.for_record(reader.schema, batch.keys[row], batch.headers[row])
                scope = MessageScope(batch, row, binding, reader.pending)
            else:
                record, binding = codecs.decode(data, batch.keys[row], batch.headers[row])
                scope = MessageScope(batch, row, binding)
        except Exception as error:
            progress.fail(row, "decode", codecs.with_advice(error))
            continue
        decoded.records.append(record)
        decoded.scopes.append(scope)
        progress.pending |= scope.pending
    return decoded, tombstones
