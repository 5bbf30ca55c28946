"""Declares every Prometheus metric. The loop counts per transaction, never per record."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

disable_created_metrics()  # type: ignore[no-untyped-call]

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
Series: TypeAlias = Iterable[tuple[Sequence[str], float]]


class Live(Collector):
    """A metric that asks for its series at each scrape, so that none outlives what it describes."""

    def __init__(self, family: Callable[[], GaugeMetricFamily | CounterMetricFamily]) -> None:
        self._family = family
        self.read: Callable[[], Series] = list

    def collect(self) -> Iterator[Metric]:
        family = self._family()
        for labels, value in self.read():
            family.add_metric(labels, value)
        yield family


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        # Name, type, labels and meaning, for the reference page.
        self.declared: list[tuple[str, str, Sequence[str], str]] = []

        self.consumed = self._counter("records_consumed", "Input records committed.", "topic")
        self.produced = self._counter(
            "records_produced", "Messages committed, tombstones and dead letters included.", "topic"
        )
        self.deleted = self._counter(
            "records_deleted", "Records that a delete_record step took, and delete events."
        )
        self.skipped = self._counter(
            "records_skipped", "Events without a row, such as heartbeats, and arrays without elements."
        )
        self.failed = self._counter("records_failed", "Records that failed, and so reached no output.")
        self.failures = self._counter("failures", "Failed records, by where and why.", "step", "error")
        self.bytes_consumed = self._counter("bytes_consumed", "Bytes of the input values committed.", "topic")
        self.bytes_produced = self._counter(
            "bytes_produced", "Bytes of the output values committed.", "topic"
        )
        self.aborts = self._counter("transactions_aborted", "Attempts that were given up and made again.")
        self.rebalances = self._counter("rebalances", "Times that the group has assigned partitions.")
        self.batch_size = self._histogram(
            "batch_records", "Input records in a transaction.", (1, 10, 100, 1_000, 5_000, 20_000, 100_000)
        )
        self.batch_duration = self._histogram(
            "batch_duration_seconds", "Time to process and commit a transaction's records.", SECONDS
        )
        self.delay = self._histogram(
            "end_to_end_delay_seconds",
            "Age, by its timestamp, of each transaction's first record at the commit.",
            (*SECONDS, 60, 600, 3_600, 86_400),
        )
        self.lag = self._live(
            "consumer_lag",
            "Offsets not yet committed in a partition that this worker owns.",
            "topic",
            "partition",
        )
        self.blocked = self._live(
            "input_blocked_seconds",
            "How long an open transaction upstream has kept the worker from reading on in a partition.",
            "topic",
            "partition",
        )
        self.held = self._live(
            "partition_held",
            "1 while a partition stands at a record that waits for its row.",
            "topic",
            "partition",
        )
        self.never_matched = self._live(
            "rule_never_matched",
            "1 until the rule has matched a field in this process, then 0.",
            "step",
            "rule",
        )
        self.stopped_matching = self._live(
            "rule_stopped_matching",
            "1 while the audit's samples lack a field that the rule used to match, else 0.",
            "step",
            "rule",
        )
        self.audit_findings = self._counter(
            "audit_findings",
            "The live audit's findings, by a value's `form`, a field's `name`, or a `rule` that has stopped.",
            "output",
            "kind",
        )
        self.table_rows = self._live(
            "lookup_table_rows", "Rows in a lookup's table, or keys in its cache.", "table"
        )
        self.table_stale = self._live(
            "lookup_table_stale",
            "1 while a lookup's table cannot be reached or kept up to date, else 0.",
            "table",
        )
        self.table_age = self._live(
            "lookup_table_age_seconds",
            "Time since a table's file was loaded, its topic changed it, or its server answered.",
            "table",
        )
        self.table_hits = self._live("lookup_hits_total", "Lookups that found a row.", "table")
        self.table_misses = self._live("lookup_misses_total", "Lookups that found no row.", "table")
        self.table_fetch_duration = self._histogram(
            "lookup_fetch_duration_seconds", "Time that a server took for a batch's keys.", SECONDS, "table"
        )
        self.table_errors = self._live(
            "lookup_table_errors_total",
            "Reloads and fetches that failed, and table messages that were unreadable.",
            "table",
        )
        self.faulty_requests = self._live(
            "erasure_requests_faulty",
            "Erasure requests that may be forgotten, by fault: `null_value`, `no_key` or `unreadable_key`.",
            "table",
            "fault",
        )
        self.dropped = self._counter(
            "records_dropped", "Records that `dedupe` or `previous` dropped.", "step"
        )
        self.late = self._counter("records_late", "Records dropped because their windows had closed.", "step")
        self.withheld = self._counter(
            "results_withheld", "Groups without a result: their subjects were too few, or all erased.", "step"
        )
        self.state_entries = self._live(
            "state_entries",
            "Entries in this worker's state, expired ones included until they are swept.",
            "step",
        )
        self.state_bytes = self._live("state_bytes", "Bytes of those entries.", "step")
        self.state_restoring = self._live("state_restoring", "1 while the state is being restored, else 0.")
        self.event_time = self._live(
            "event_time_seconds",
            "How far a step with state has come, since 1970.",
            "step",
            "topic",
            "partition",
        )
        self.ready = self._live("ready", "1 while /readyz answers 200, else 0.")

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        name = self._declare(f"{name}_total", "counter", labels, text)
        return Counter(name, text, labels, registry=self.registry)

    def _histogram(self, name: str, text: str, buckets: Sequence[float], *labels: str) -> Histogram:
        return Histogram(
            self._declare(name, "histogram", labels, text),
            text,
            labels,
            buckets=buckets,
            registry=self.registry,
        )

    def _live(self, name: str, text: str, *labels: str) -> Live:
        kind, family = (
            ("counter", CounterMetricFamily) if name.endswith("_total") else ("gauge", GaugeMetricFamily)
        )
        name = self._declare(name, kind, labels, text)
        metric = Live(lambda: family(name, text, labels=labels))
        self.registry.register(metric)
        return metric

    def _declare(self, name: str, kind: str, labels: Sequence[str], text: str) -> str:
        self.declared.append((f"tailrace_{name}", kind, labels, text))
        return f"tailrace_{name}"


def total(metric: Collector) -> int:
    """The sum of a counter or a gauge over its labels."""
    return int(sum(sample.value for family in metric.collect() for sample in family.samples))
