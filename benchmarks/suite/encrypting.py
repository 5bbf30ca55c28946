"""Encrypts two fields for a million subjects. Targets: half the speed of hashing them, within 512 MiB."""

import random
import time

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.report import ratio
from benchmarks.running import running

RECORD = (
    b'{"id":%d,"name":"Customer Number %d","email":"customer%d@example.org","tier":"silver",'
    b'"country":"NO","balance":1024.50,"since":"2021-03-04","newsletter":true}'
)


def run(bench):
    """Each subject comes once, in random order, so nothing that a worker remembers of one helps."""
    subjects = bench.scaled(1_000_000)
    source = bench.filled(RECORD % (id, id, id) for id in random.Random(1).sample(range(subjects), subjects))
    keys = bench.filled(cleanup_policy="compact")
    secret = "a-wrapping-secret-for-benchmarks"
    encrypting = tailrace(
        PIPELINES / "encrypting.yaml", "Encrypting", KEYS=keys, TAILRACE_WRAPPING_SECRET=secret
    )

    with running(bench.kafka, encrypting, source) as worker:
        first, peak = None, 0
        for done in worker.commits():
            now = (done, time.monotonic(), worker.cpu_seconds())
            first, peak = first or now, max(peak, worker.memory_mib())
            if done >= subjects:
                break
    records, seconds, cpu = (end - start for end, start in zip(now, first, strict=True))
    print(
        f"  Making a key for every record: {records / seconds:,.0f} records/s, "
        f"{cpu / records * 1e6:.1f} µs of CPU each, {peak:.0f} MiB"
    )
    both = bench.in_turn((encrypting, source), (tailrace(PIPELINES / "hashing.yaml", "Hashing"), source))
    print(f"  Speed, once the keys exist: {ratio(*both)}")
