"""Microseconds of CPU time for a record's read, steps and write, without Kafka."""

import gc
import time

from benchmarks.workloads import tidy, untidy
from tests.offline import SECRET, batch
from worker.engine.engine import Engine
from worker.formats.json import READER
from worker.jobs.loop_setup import COLLECTOR_THRESHOLD
from worker.planning.loader import load_pipeline
from worker.planning.services import Services

BATCHES, MOST_RECORDS, MOST_BYTES = 9, 5_000, 5_000_000


def run(bench):
    print(f"  JSON reader: {READER}")
    for workload in bench.workloads:
        usual, other = (microseconds(workload, write) for write in (tidy, untidy))
        print(
            f"    {workload.name:18}{workload.mean_bytes():7.0f} bytes{usual:7.2f} µs,{other:7.2f} if untidy"
        )


def microseconds(workload, write):
    engine = Engine(load_pipeline(workload.pipeline, {}), Services(hash_secret=SECRET))
    return engine_microseconds(engine, workload, write)


def engine_microseconds(engine, workload, write):
    """Of the median batch. Each has other ids, so remembering pseudonyms helps only as on the stream."""
    gc.set_threshold(COLLECTOR_THRESHOLD)  # As in a worker.
    size = min(MOST_RECORDS, int(MOST_BYTES / workload.mean_bytes()))
    values, times = workload.values(size * BATCHES, write), []
    for _ in range(BATCHES):
        messages = batch([next(values) for _ in range(size)])
        began = time.process_time()
        outcome = engine.process(messages)
        times.append(time.process_time() - began)
        assert not outcome.failures, outcome.failures[0]
    return sorted(times)[BATCHES // 2] / size * 1e6
