"""The live audit's share of the time of an engine that never waits, without Kafka. Target: under 2%."""

import time
from dataclasses import dataclass
from itertools import cycle
from statistics import median

from benchmarks.report import spread
from tests.offline import SECRET, batch
from worker.delivery.live_audit import Inputs, LiveAudit
from worker.delivery.transformer import SLICE_BYTES, SLICE_RECORDS
from worker.engine.engine import Engine
from worker.monitoring.logs import configure_logs
from worker.monitoring.metrics import Metrics, total
from worker.planning.loader import load_pipeline
from worker.planning.services import Services

SECONDS, SLICES = 20, 5


@dataclass
class Record:
    """What the audit asks of a Kafka message."""

    data: bytes

    def value(self):
        return self.data

    def topic(self):
        return "in"

    def partition(self):
        return 0

    def offset(self):
        return 0


def run(bench):
    configure_logs("error", "text")  # The findings would bury the table.
    print("| Workload | Share of the time (%) | Findings |\n|---|--:|--:|")
    for workload in bench.workloads:
        shares, findings = zip(*(measured(workload, bench) for _ in range(bench.rounds)), strict=True)
        print(f"| `{workload.name}` | {spread(shares)} | {median(findings):.0f} |")


def measured(workload, bench):
    """The audit's percentage of the time, and its findings. A shorter run comes first, to warm up."""
    engine, metrics = Engine(load_pipeline(workload.pipeline, {}), Services(hash_secret=SECRET)), Metrics()
    audit, seconds = LiveAudit(engine, metrics), bench.scaled(1_000 * SECONDS) / 1_000
    size = min(SLICE_RECORDS, int(SLICE_BYTES / workload.mean_bytes()))
    values = workload.values(size * SLICES)
    batches = [batch([next(values) for _ in range(size)]) for _ in range(SLICES)]
    slices = cycle([(rows, Inputs([*map(Record, rows.values)], rows.headers)) for rows in batches])
    for duration in (seconds / 4, seconds):
        began, spent = time.monotonic(), 0
        while (elapsed := time.monotonic() - began) < duration:
            rows, inputs = next(slices)
            outcome = engine.process(rows)
            before = time.thread_time()
            audit.see(outcome, inputs)
            spent += time.thread_time() - before
    return 100 * spent / elapsed, total(metrics.audit_findings)
