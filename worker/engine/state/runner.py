"""Makes a batch give what one record at a time would.

The engine runs one step over many records, so it may learn that a record fails only after later records have
seen what that one left in the state. The draft is then thrown away, and the batch is run again up to that
record, which now goes through no step. The caller goes on with the rest.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from worker.engine.batch import Batch, Failure, Outcome
from worker.engine.stages import Runner
from worker.engine.state.aggregating import AggregatingStage
from worker.engine.state.attempt import Attempt
from worker.engine.state.grouping import Grouping
from worker.engine.state.remembering import RememberingStage
from worker.engine.state.subjects import NotingSubjects
from worker.operations.aggregating import Aggregating
from worker.operations.operation import Operation
from worker.planning.plan import Plan
from worker.planning.state import state_steps, why_not_partitioned
from worker.records.errors import BatchTooLarge
from worker.state.store import ClosingGroups, StateStore

_MOST_ROWS = 1_000_000


class ResultOrigin(NamedTuple):
    """Stands for the place of a window's result, which no message has."""

    place: tuple[str, int]

    def topic(self) -> str:
        return self.place[0]

    def partition(self) -> int:
        return self.place[1]

    def offset(self) -> int:
        return -1


class StateRunner:
    def __init__(self, plan: Plan, run: Callable[[Batch, Attempt], Outcome]) -> None:
        self._input = plan.pipeline.input
        self._run = run
        self._steps = {step.operation: step for step in state_steps(plan)}
        self._noted = {rule.operation: rule for step in self._steps.values() for rule in step.rules_above}
        self.is_partitioned = why_not_partitioned(plan) is None
        self._rows = _MOST_ROWS  # Where many records fail, fewer are tried together.

    def new_store(self) -> StateStore:
        return StateStore([step.layout for step in self._steps.values()], is_partitioned=self.is_partitioned)

    def stage_for(self, operation: Operation, plain: Runner) -> Runner:
        """`plain` would run the operation if there were no state."""
        if operation in self._noted:
            return NotingSubjects(plain, self._noted[operation])
        for stateful, step in self._steps.items():
            if stateful is operation:
                grouping = Grouping(
                    stateful,
                    key_is_text=self._input.key_format in ("text", "bytes"),
                    needs_key=self.is_partitioned,
                    takes_results=step.layout.upstream is not None,
                )
                kind = AggregatingStage if isinstance(operation, Aggregating) else RememberingStage
                return kind(step, grouping, len(self._input.topics) == 1)
        return plain

    def close(self, store: StateStore, groups: ClosingGroups, failed: Mapping[int, Failure]) -> Outcome:
        """Each row of the outcome is one of the groups."""
        size, origin = len(groups.keys), ResultOrigin(groups.shard.partitions[0])
        batch = Batch([origin] * size, [None] * size, [b""] * size, [None] * size, [groups.window[1]] * size)
        outcome = self.process(store, batch, failed, groups)
        assert outcome.state_writes
        groups.first(outcome.done).close(outcome.state_writes)
        return outcome

    def process(
        self,
        store: StateStore,
        batch: Batch,
        known: Mapping[int, Failure],
        closing: ClosingGroups | None = None,
    ) -> Outcome:
        size, failed, wait = min(len(batch.values), self._rows), dict(known), None
        self._rows = min(2 * self._rows, _MOST_ROWS)
        while True:
            attempt = Attempt(store, failed, closing)
            try:
                outcome = self._run(batch if size == len(batch.values) else batch.rows(0, size), attempt)
            except BatchTooLarge:
                continue  # The engine now takes fewer rows together.
            if spoiler := next(
                (found for found in outcome.failures if found.row not in attempt.harmless), None
            ):
                failed[spoiler.row] = spoiler
                size, wait = spoiler.row + 1, None
                self._rows = 2 * size
            elif outcome.done < attempt.rows_seen:
                size, wait = outcome.done, outcome.wait
            else:
                outcome.state_writes, outcome.wait = attempt.draft, wait if outcome.done == size else None
                return outcome
