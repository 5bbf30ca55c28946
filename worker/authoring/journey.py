"""Watches the engine take one sample through a pipeline, to show the record after each step."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

from worker.authoring.samples import Result, Sample, try_out
from worker.engine.engine import Engine
from worker.engine.stages import BatchProgress, Records, Runner
from worker.formats.json import encoder
from worker.operations.aggregating import Aggregating
from worker.operations.effects import Verdict
from worker.operations.operation import Operation
from worker.planning.plan import Plan
from worker.records.errors import RecordError

_WHY_STOPPED = {
    Verdict.DROPPED: "dropped",
    Verdict.DELETED: "deleted",
    Verdict.NOT_WANTED: "not for this output",
    Verdict.SKIPPED: "skipped",
    Verdict.ABSORBED: "held back",
}


@dataclass
class Passage:
    """A sample's records, as JSON text, on both sides of a step."""

    step: str
    does: list[str]
    before: list[bytes]
    after: list[bytes]
    stopped: str | None  # Why no record came out.


@dataclass
class Leg:
    """The steps that some outputs share, or those of one output."""

    topics: list[str]
    passages: list[Passage] = field(default_factory=list)


def journey(engine: Engine, results: Sequence[Result], index: int) -> list[Leg]:
    """The steps that one result's sample reached. A window's result has no sample, and so no steps."""
    if results[index].window:
        return []
    watcher = _Watcher(results[index].sample)
    replayed = results[0 if engine.plan.stateful else index : index + 1]
    for result in try_out(engine.watched(watcher.wrap), [earlier.sample for earlier in replayed]):
        if result.sample is watcher.sample:
            break
    return watcher.legs()


class _Watcher:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.plan: Plan | None = None  # The one that the sample's topic and schema chose.
        self.seen: dict[Operation, Passage] = {}

    def wrap(self, plan: Plan, operation: Operation, runner: Runner) -> Runner:
        return _WatchedRunner(self, plan, operation, runner)

    def legs(self) -> list[Leg]:
        if (plan := self.plan) is None:
            return []
        legs = [
            self._leg([way.output.topic for way in plan.branches if way.trunk is trunk], trunk.operations)
            for trunk in plan.trunks
        ]
        legs += [self._leg([branch.output.topic], branch.operations) for branch in plan.branches]
        return [leg for leg in legs if leg.passages]

    def _leg(self, topics: list[str], operations: list[Operation]) -> Leg:
        leg = Leg(topics)
        reached = [self.seen[operation] for operation in operations if operation in self.seen]
        for step, grouped in groupby(reached, lambda passage: passage.step):
            parts = list(grouped)
            does = [text for part in parts for text in part.does]
            leg.passages.append(Passage(step, does, parts[0].before, parts[-1].after, parts[-1].stopped))
        return leg


class _WatchedRunner(Runner):
    def __init__(self, watcher: _Watcher, plan: Plan, operation: Operation, inner: Runner) -> None:
        self._watcher, self._plan, self._operation, self._inner = watcher, plan, operation, inner
        self._encode = encoder(plan.pipeline.timezone)

    def run(self, given: Records, progress: BatchProgress) -> Records:
        rows = [given.scopes[index].row for index in self._indexes(given)]
        if not rows or not progress.is_live(rows[0]):
            return self._inner.run(given, progress)
        before, operation = self._texts(given), self._operation
        passed = self._inner.run(given, progress)
        after, stopped = self._texts(passed), None
        if rows[0] in progress.failures:
            after, stopped = [], "failed"
        elif not after and isinstance(operation, Aggregating):
            stopped = "taken by the aggregate"
        elif not after:
            stopped = _WHY_STOPPED[operation.effects.stops or Verdict.DROPPED]
        self._watcher.plan = self._plan
        self._watcher.seen[operation] = Passage(operation.step, [operation.text], before, after, stopped)
        return passed

    def _indexes(self, records: Records) -> list[int]:
        position = self._watcher.sample.position
        return [
            index for index, scope in enumerate(records.scopes) if scope.batch.origins[scope.row] is position
        ]

    def _texts(self, records: Records) -> list[bytes]:
        texts = []
        for index in self._indexes(records):
            texts.append(b'{"(not shown)":"JSON cannot hold one of its values"}')
            with suppress(RecordError):
                texts[-1] = self._encode(records.records[index])
        return texts
