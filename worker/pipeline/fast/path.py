"""Sends each record of a batch through the code for its shape, where there is such code."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from worker.formats.splicing.layout import Object
from worker.formats.splicing.tidying import tidied
from worker.pipeline.batch import Batch
from worker.pipeline.codecs import Binding
from worker.pipeline.columns import NOTHING, Column
from worker.pipeline.fast.compiler import Compiler, Splice
from worker.pipeline.fast.reach import Reach
from worker.pipeline.fast.shapes import Shape, Shapes
from worker.pipeline.plan import Plan
from worker.records.errors import RecordError

ROWS_TO_JUDGE_BY = 1_000
LONGEST_REST = 100_000


class _Attempts:
    """Gives up, for ever longer, on an attempt that succeeds too seldom to pay for itself."""

    def __init__(self) -> None:
        self._tried = self._succeeded = self._rest = 0
        self._next_rest = ROWS_TO_JUDGE_BY

    def are_worthwhile(self, rows: int) -> bool:
        resting, self._rest = self._rest > 0, max(0, self._rest - rows)
        return not resting

    def note(self, tried: int, succeeded: int) -> None:
        self._tried += tried
        self._succeeded += succeeded
        if self._tried >= ROWS_TO_JUDGE_BY:
            if self._succeeded < self._tried / 3:
                self._rest, self._next_rest = self._next_rest, min(4 * self._next_rest, LONGEST_REST)
            else:
                self._next_rest = ROWS_TO_JUDGE_BY
            self._tried = self._succeeded = 0


@dataclass
class _Work:
    columns: list[Column]
    deleted_rows: list[int]
    left: list[int] = field(default_factory=list)  # For the general path.
    done: int = 0

    def splice(self, shape: Shape, rows: Sequence[int], texts: Sequence[bytes | None]) -> list[int]:
        """Gives the rows that are of another shape."""
        unfit, declined = shape.splices[0](rows, texts, self.columns, self.deleted_rows)
        self._undo(declined)
        for splice in shape.splices[1:]:
            others, declined = splice(declined, texts, self.columns, self.deleted_rows)
            self._undo(declined)
            self.left += others
        self.left += declined
        self.done += len(rows) - len(unfit) - len(declined)
        shape.hits += len(rows) - len(unfit)
        return unfit

    def _undo(self, rows: list[int]) -> None:
        for column in self.columns:
            for row in rows:
                column.values[row] = NOTHING


class FastPath:
    def __init__(self, plan: Plan, binding: Binding) -> None:
        self._plan = plan
        self._binding = binding
        self._reach = Reach(plan)
        self._shapes = Shapes(self._reach, self._compile)
        self._usual: Shape | None = None
        self._as_written, self._after_tidying = _Attempts(), _Attempts()
        self.records_done = 0

    def run(self, batch: Batch, columns: list[Column], deleted_rows: list[int]) -> list[int]:
        """Fills the slots of the rows that it can, and gives the others in order."""
        self._binding.scope.batch = batch
        work = _Work(columns, deleted_rows)
        rows: Sequence[int] = range(len(batch.values))
        if self._usual and self._usual.splices and self._as_written.are_worthwhile(len(rows)):
            rows = work.splice(self._usual, rows, batch.values)
            self._as_written.note(len(batch.values), work.done)
        if rows and self._after_tidying.are_worthwhile(len(rows)):
            done = work.done
            self._tidy_and_splice(work, rows, batch.values)
            self._after_tidying.note(len(rows), work.done - done)
        else:
            work.left += rows
        self.records_done += work.done
        return sorted(work.left)

    def _tidy_and_splice(self, work: _Work, rows: Sequence[int], texts: Sequence[bytes | None]) -> None:
        tidy, by_outline = tidied(texts, rows)
        most = work.done
        for outline, unfit in by_outline.items():
            shapes, has_learnt = self._shapes.of(outline), False
            while unfit and (shapes or not has_learnt):
                if not shapes:
                    shapes, has_learnt = self._shapes.learn(outline, tidy, unfit), True
                    continue
                shape, count = shapes.pop(0), len(unfit)
                unfit = work.splice(shape, unfit, tidy)
                if count - len(unfit) > most:
                    self._usual, most = shape, count - len(unfit)
            work.left += unfit

    def _compile(self, layout: Object) -> list[Splice]:
        splices = []
        for lookups_hit in (True, False) if self._plan.has_lookups else (True,):
            try:
                splices.append(
                    Compiler(self._plan, self._reach, self._binding, layout, lookups_hit).compile()
                )
            except RecordError:
                continue
        return splices
