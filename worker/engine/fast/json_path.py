"""Sends each JSON record of a batch through the code for its shape, where there is such code."""

from collections.abc import Sequence

from worker.engine.batch import Batch
from worker.engine.codecs import Binding
from worker.engine.columns import Column
from worker.engine.fast.compiler import Compiler, Splice
from worker.engine.fast.forms import JsonForm
from worker.engine.fast.reach import Reach
from worker.engine.fast.shapes import Shape, Shapes
from worker.engine.fast.work import Attempts, Work
from worker.formats.splicing.layout import Object
from worker.formats.splicing.tidying import tidied
from worker.planning.plan import Plan
from worker.records.errors import RecordError


class JsonFastPath:
    def __init__(self, plan: Plan, binding: Binding) -> None:
        self._plan = plan
        self._binding = binding
        self._reach = Reach(plan)
        self._shapes = Shapes(self._reach, self._compile)
        self._usual: Shape | None = None
        self._as_written, self._after_tidying = Attempts(), Attempts()
        self.records_done = 0

    def run(self, batch: Batch, columns: list[Column], deleted_rows: list[int]) -> list[int]:
        """Fills the slots of the rows that it can, and gives the others in order."""
        self._binding.scope.batch = batch
        work = Work(columns, deleted_rows)
        rows: Sequence[int] = range(len(batch.values))
        if self._usual and self._usual.splices and self._as_written.are_worthwhile(len(rows)):
            rows = work.splice(self._usual.splices, rows, batch.values)
            self._usual.hits += len(batch.values) - len(rows)
            self._as_written.note(len(batch.values), work.done)
        if rows and self._after_tidying.are_worthwhile(len(rows)):
            done = work.done
            self._tidy_and_splice(work, rows, batch.values)
            self._after_tidying.note(len(rows), work.done - done)
        else:
            work.left += rows
        self.records_done += work.done
        return sorted(work.left)

    def _tidy_and_splice(self, work: Work, rows: Sequence[int], texts: Sequence[bytes | None]) -> None:
        tidy, by_outline = tidied(texts, rows)
        most = work.done
        for outline, unfit in by_outline.items():
            shapes, has_learnt = self._shapes.of(outline), False
            while unfit and (shapes or not has_learnt):
                if not shapes:
                    shapes, has_learnt = self._shapes.learn(outline, tidy, unfit), True
                    continue
                shape, count = shapes.pop(0), len(unfit)
                unfit = work.splice(shape.splices, unfit, tidy)
                shape.hits += count - len(unfit)
                if count - len(unfit) > most:
                    self._usual, most = shape, count - len(unfit)
            work.left += unfit

    def _compile(self, layout: Object) -> list[Splice]:
        splices = []
        for lookups_hit in (True, False) if self._plan.has_lookups else (True,):
            try:
                splices.append(
                    Compiler(self._plan, self._reach, self._binding, JsonForm(layout), lookups_hit).compile()
                )
            except RecordError:
                continue
        return splices
