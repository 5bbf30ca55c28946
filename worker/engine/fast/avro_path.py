"""Sends each Avro record of a batch through the code for its schema, where there is such code."""

from collections import defaultdict
from functools import lru_cache

from worker.engine.batch import Batch
from worker.engine.codecs import Codecs
from worker.engine.columns import Column
from worker.engine.fast.compiler import Compiler, Splice
from worker.engine.fast.forms import AvroForm
from worker.engine.fast.reach import Reach
from worker.engine.fast.work import Attempts, Work
from worker.engine.scope import MessageScope
from worker.formats.avro.wire import MOST_SCHEMAS, VALUE_SCHEMA_HEADER, locate
from worker.formats.splicing.layout import Misfit
from worker.planning.derivation.specimens import Entering
from worker.planning.plan import Plan
from worker.records.errors import RecordError


class AvroFastPath:
    def __init__(self, plan: Plan, codecs: Codecs) -> None:
        self._plan = plan
        self._codecs = codecs
        self._reach, self._entering = Reach(plan), Entering(plan)
        self._compiled = lru_cache(MOST_SCHEMAS)(self._compile)
        self._attempts = Attempts()
        self.records_done = 0

    def run(self, batch: Batch, columns: list[Column], deleted_rows: list[int]) -> list[int]:
        """Fills the slots of the rows that it can, and gives the others in order."""
        if not self._attempts.are_worthwhile(len(batch.values)):
            return list(range(len(batch.values)))
        work = Work(columns, deleted_rows)
        by_schema = defaultdict(list)
        for row, (data, headers) in enumerate(zip(batch.values, batch.headers, strict=True)):
            by_schema[locate(data or b"", headers, VALUE_SCHEMA_HEADER)].append(row)
        for (name, start), rows in by_schema.items():
            if start and (compiled := self._compiled(name)):
                compiled[0].batch = batch
                work.splice([compiled[1]], rows, batch.values)
            else:
                work.left += rows
        self._attempts.note(len(batch.values), work.done)
        self.records_done += work.done
        return sorted(work.left)

    def _compile(self, name: bytes) -> tuple[MessageScope, Splice] | None:
        try:
            form = AvroForm(*self._codecs.schemas.named(name), self._reach, self._entering)
            binding = self._codecs.for_schemas(name, None)
            return binding.scope, Compiler(self._plan, self._reach, binding, form, lookups_hit=True).compile()
        except (RecordError, Misfit, RecursionError):
            return None
