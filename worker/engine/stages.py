"""Takes a batch's records through operations: one operation over them all, and then the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from worker.engine.batch import Failure
from worker.engine.scope import MessageScope
from worker.processors.misses import MissCheck
from worker.processors.operation import Operation
from worker.records.errors import NO_FAULT_OF_THE_RECORD, RecordError
from worker.records.values import Record

# A batch ends early once its records have grown by this much. One record may not grow by more than twice it.
MAX_BATCH_GROWTH = 32 << 20


class Stopped(NamedTuple):
    """A record as the operation that stopped it found it."""

    record: Record
    scope: MessageScope


@dataclass(slots=True)
class Records:
    """Those that are still on their way, in input order, and those that each operation has stopped."""

    records: list[Record]
    scopes: list[MessageScope]
    stopped: dict[Operation, list[Stopped]] = field(default_factory=dict)


class BatchProgress:
    """Which rows of a batch have failed, and at which row it ends."""

    def __init__(self, size: int) -> None:
        self.end = size
        self.failures: dict[int, Failure] = {}
        self._growth = 0
        self._held: dict[int, int] = {}
        self._all_held = 0

    def fail(self, row: int, step: str, error: Exception) -> None:
        """Raises the error again if it is no fault of the record."""
        if isinstance(error, NO_FAULT_OF_THE_RECORD):
            raise error
        if not isinstance(error, RecordError):  # Its text could hold the record.
            error = RecordError(
                "INTERNAL_ERROR", f"Tailrace met an unexpected {type(error).__name__}; please report it"
            )
        self.failures.setdefault(row, Failure(row, step, error.code, error.message))

    def grow(self, row: int, size: int) -> None:
        """Leaves the later rows to the next batch, once this one holds enough."""
        self._growth += size
        if self._growth > MAX_BATCH_GROWTH:
            self.end, self._growth = min(self.end, row + 1), 0

    def hold(self, row: int, size: int) -> None:
        """Notes all that expressions have built for a row so far, and leaves out last rows to make room."""
        self._all_held += size - self._held.get(row, 0)
        self._held[row] = size
        while self._all_held > MAX_BATCH_GROWTH and self.end > 1:
            self.end -= 1
            self._all_held -= self._held.pop(self.end, 0)

    def is_live(self, row: int) -> bool:
        return row < self.end and row not in self.failures


def run_stages(
    operations: Sequence[Operation],
    checks: Mapping[Operation, MissCheck],
    given: Records,
    progress: BatchProgress,
) -> Records:
    for operation in operations:
        given = _run_stage(operation, checks.get(operation), given, progress)
    return given


def _run_stage(
    operation: Operation, check: MissCheck | None, given: Records, progress: BatchProgress
) -> Records:
    passed, stopped = Records([], [], given.stopped), []
    before, after = (None, check) if operation.effects.only_removes else (check, None)
    operation.prepare(given.records, given.scopes)
    for record, scope in zip(given.records, given.scopes, strict=True):
        if not progress.is_live(scope.row):
            continue
        try:
            if before:
                before.inspect(record, scope)
            result = operation.apply(record, scope)
            if scope.budget:
                progress.hold(scope.row, scope.budget.kept)
            if isinstance(result, dict):
                if after:
                    after.inspect(result, scope)
                passed.records.append(result)
                passed.scopes.append(scope)
            elif isinstance(result, list):
                passed.records += result
                passed.scopes += map(scope.part, range(len(result)))
            else:
                stopped.append(Stopped(record, scope))
        except Exception as error:
            progress.fail(scope.row, operation.step, error)
    if stopped:
        passed.stopped = {**given.stopped, operation: stopped}
    return passed
