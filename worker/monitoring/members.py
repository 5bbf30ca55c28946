"""Combines the metrics and probes of several worker processes, so that they show as those of one."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from prometheus_client import Metric
from prometheus_client.registry import Collector

from worker.monitoring.health import SLOW_SECONDS

# How a gauge's values are joined. Any other gauge shows its largest, and every other kind of metric its sum.
_GAUGES: dict[str, Callable[[float, float], float]] = {
    "tailrace_rule_never_matched": min,
    "process_start_time_seconds": min,
    "process_resident_memory_bytes": lambda a, b: a + b,
    "process_virtual_memory_bytes": lambda a, b: a + b,
}


@dataclass(frozen=True)
class MemberReport:
    """What a worker would answer on its own HTTP port."""

    metrics: list[Metric] = field(default_factory=list)
    why_not_alive: list[str] = field(default_factory=list)
    why_not_ready: list[str] = field(default_factory=lambda: ["starting"])


class MemberReports(Collector):
    """The latest report of each worker, shown with a single worker's series so that dashboards suit both."""

    def __init__(self, count: int, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        # The reports with their times, and the counts of workers that have ended, so that no counter goes
        # back. It is replaced as a whole, since the HTTP threads read it.
        self._state = dict.fromkeys(range(count), (MemberReport(), time.monotonic())), list[Metric]()

    def update(self, number: int, report: MemberReport) -> None:
        reports, ended = self._state
        self._state = reports | {number: (report, time.monotonic())}, ended

    def forget(self, number: int, why_not_ready: str | None = None) -> None:
        """Keeps only the counters of a worker that has ended. With a reason, a successor is awaited."""
        reports, ended = dict(self._state[0]), self._state[1]
        counts = [metric for metric in reports.pop(number)[0].metrics if metric.type != "gauge"]
        if why_not_ready:
            reports[number] = MemberReport(why_not_ready=[why_not_ready]), time.monotonic()
        self._state = reports, _joined([*ended, *counts])

    def collect(self) -> Iterator[Metric]:
        reports, ended = self._state
        for family in _joined(
            [*ended, *(metric for report, _ in reports.values() for metric in report.metrics)]
        ):
            if family.name == "tailrace_ready":
                family.samples = [
                    sample._replace(value=float(not self.why_not_ready())) for sample in family.samples
                ]
            yield family

    def why_not_alive(self) -> list[str]:
        return self._reasons(lambda report: report.why_not_alive, self._stall_seconds)

    def why_not_ready(self) -> list[str]:
        return self._reasons(lambda report: report.why_not_ready, min(SLOW_SECONDS, self._stall_seconds))

    def _reasons(self, reasons_in: Callable[[MemberReport], list[str]], longest_silence: float) -> list[str]:
        reasons = []
        for number, (report, heard) in sorted(self._state[0].items()):
            silence = time.monotonic() - heard
            of_worker = [f"no word for {silence:.0f} s"] if silence > longest_silence else reasons_in(report)
            reasons += [f"worker {number}: {reason}" for reason in of_worker]
        return reasons


def _joined(families: Iterable[Metric]) -> list[Metric]:
    by_name: dict[str, list[Metric]] = {}
    for family in families:
        by_name.setdefault(family.name, []).append(family)
    return [_joined_family(alike) for alike in by_name.values()]


def _joined_family(families: list[Metric]) -> Metric:
    first = families[0]
    join = _GAUGES.get(first.name, max) if first.type == "gauge" else lambda a, b: a + b
    values: dict[tuple[str, tuple[tuple[str, str], ...]], float] = {}
    for sample in (sample for family in families for sample in family.samples):
        series = sample.name, tuple(sample.labels.items())
        values[series] = join(values[series], sample.value) if series in values else sample.value
    joined = Metric(first.name, first.documentation, first.type)
    for (name, labels), value in values.items():
        joined.add_sample(name, dict(labels), value)
    return joined
