"""Reports the state's size and clocks, and what its steps have left out."""

from collections import Counter
from collections.abc import Callable, Mapping

from worker.monitoring.metrics import Metrics, Series
from worker.state.draft import DROPPED, LATE, WITHHELD
from worker.state.pages import PagedTable
from worker.state.steps import NEVER, StepState
from worker.state.store import StateStore


def watch_state(metrics: Metrics, store: StateStore) -> None:
    """Another thread reads these, so each collection is copied before it is walked."""

    def steps() -> list[StepState]:
        return [step for shard in list(store.shards.values()) for step in shard.steps.values()]

    def totals(measure: Callable[[PagedTable], int]) -> Series:
        sums = Counter(dict.fromkeys((layout.label for layout in store.layouts), 0))
        for step in steps():
            sums[step.layout.label] += sum(map(measure, list(step.tables.values())))
        return [((label,), total) for label, total in sums.items()]

    def times() -> Series:
        found = {
            (step.layout.label, topic, str(number)): max(clock.floor, clock.times.get((topic, number), NEVER))
            for step in steps()
            for clock in [step.committed_clock]
            for topic, number in list(step.partitions)
        }
        return [(labels, time / 1000) for labels, time in found.items() if time > NEVER]

    metrics.state_entries.read = lambda: totals(lambda table: table.entries)
    metrics.state_bytes.read = lambda: totals(lambda table: table.size)
    metrics.event_time.read = times
    for layout in store.layouts:
        for counter in (metrics.late, metrics.withheld) if layout.windows else (metrics.dropped,):
            counter.labels(layout.label)


def count_events(metrics: Metrics, events: Mapping[tuple[str, str], int]) -> None:
    counters = {DROPPED: metrics.dropped, LATE: metrics.late, WITHHELD: metrics.withheld}
    for (event, step), count in events.items():
        counters[event].labels(step).inc(count)
