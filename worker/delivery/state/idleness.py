"""Finds the partitions that hold no time back, because the broker has long confirmed that they have no more.

Each look notes the partitions' times, and then asks the broker for their ends. A partition was quiet at that
look if, by the next one, all of it up to that end is committed and none of that has reached the step. So an
open transaction, a held record or a burst that is not read yet ends its idleness before any window closes.
"""

import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from worker.delivery.interfaces import Clock
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Offsets, Partition
from worker.kafka.producer import in_background
from worker.records.errors import ServiceRefused, ServiceUnavailable
from worker.state.steps import NEVER, StepState

LOOK_SECONDS = 0.5
# An answer that takes longer shows an outage, and no longer gap between two looks counts as quiet.
SLOW_SECONDS = 2


class BrokerAnswer(NamedTuple):
    ends: Offsets
    partition_counts: Mapping[str, int]


@dataclass
class _Quiet:
    """How long each of a step's partitions has been quiet."""

    seconds: dict[Partition, float] = field(default_factory=dict)
    were_all_idle: bool = False


class Idleness:
    def __init__(self, cluster: Cluster, clock: Clock) -> None:
        self._cluster, self._now = cluster, clock.monotonic
        self._quiet: dict[StepState, _Quiet] = {}
        self._times: dict[StepState, Mapping[Partition, int]] = {}  # As they were at the last look.
        self._answer: Future[BrokerAnswer] | None = None
        self._looked_at = self._gap = 0.0
        self.partition_counts: Mapping[str, int] = {}  # As the broker last gave them.

    def forget(self) -> None:
        self._quiet, self._answer, self.partition_counts = {}, None, {}

    def look(self, steps: Collection[StepState], positions: Offsets) -> None:
        """Raises the steps' times as far as idleness allows. Call it between transactions."""
        if self._now() - self._looked_at < LOOK_SECONDS or (self._answer and not self._answer.done()):
            return
        if self._answer:
            try:
                ends, self.partition_counts = self._answer.result()
            except (ServiceUnavailable, ServiceRefused):  # The monitor reports these.
                self._quiet = {}
            else:
                read = {place for place, end in ends.items() if positions.get(place, -1) >= end}
                self._quiet = {
                    step: self._judged(step, read - step.heard) for step in steps if step in self._times
                }
        for step in steps:
            step.heard = set()
        self._times = {step: step.clock.times for step in steps if not step.layout.upstream}
        self._gap, self._looked_at = min(self._now() - self._looked_at, SLOW_SECONDS), self._now()
        self._answer = in_background(self._ask, list(positions)) if steps else None

    def _ask(self, partitions: list[Partition]) -> BrokerAnswer:
        began = self._now()
        topics = self._cluster.topics(topic for topic, _ in partitions)
        ends = self._cluster.ends(partitions, committed_only=False)
        if self._now() - began > SLOW_SECONDS:
            raise ServiceUnavailable("the broker was slow to answer")
        return BrokerAnswer(ends, {name: topic.partition_count for name, topic in topics.items()})

    def _judged(self, step: StepState, quiet: set[Partition]) -> _Quiet:
        before, times = self._quiet.get(step, _Quiet()), self._times[step]
        seconds = {
            place: before.seconds[place] + self._gap if place in before.seconds else 0
            for place in quiet.intersection(step.partitions)
        }
        if step.layout.idle is None:
            return _Quiet()
        active = [place for place in step.partitions if seconds.get(place, -1) * 1000 < step.layout.idle]
        if active:
            step.raise_floor(min(times.get(place, NEVER) for place in active))
        elif (reached := max(step.clock.floor, *times.values(), NEVER)) > NEVER:
            passed = int(self._gap * 1000) if before.were_all_idle else 0
            step.raise_floor(max(reached, min(reached + passed, time.time_ns() // 1_000_000)))
        return _Quiet(seconds, not active)
