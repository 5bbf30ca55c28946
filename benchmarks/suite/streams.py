"""Unwrapping `changes` and exploding `uplinks`, against Kafka Streams. Target: each at least 1.0."""

from benchmarks.contenders import PIPELINES, kafka_streams, tailrace
from benchmarks.report import ratio, require_agreement, show_ratios

JOBS = {"changes": "unwrapping", "uplinks": "exploding"}


def run(bench):
    ratios = {}
    for workload in bench.workloads:
        if job := JOBS.get(workload.name):
            print(f"  {job} {workload.name}", flush=True)
            source = bench.stream(workload)
            measured = bench.in_turn(
                (tailrace(PIPELINES / f"{job}.yaml"), source), (kafka_streams(workload, job), source)
            )
            require_agreement(*measured)
            ratios[job] = ratio(*measured, "records_a_second")
    if ratios:
        show_ratios("Speed, to Kafka Streams'", ratios)
