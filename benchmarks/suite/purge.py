"""A purge's scan of what a run wrote, start-up included. Target: as fast as the run."""

from benchmarks.report import spread
from benchmarks.running import output_topics
from benchmarks.workloads import WORKLOADS


def run(bench):
    sensors, records, rounds = WORKLOADS["sensors"], bench.scaled(1_000_000), []
    source = bench.filled(sensors.values(records))
    for _ in range(bench.rounds):
        with output_topics(bench.kafka, cleanup_policy="compact", min_compaction_lag_ms=10**8) as target:
            topics = {"source": source, "target": target}
            running = bench.timed("run", sensors.pipeline, "--until-caught-up", **topics)
            rounds.append((running, bench.timed("purge", sensors.pipeline, **topics)))
    runs, scans = ([records / seconds / 1000 for seconds in each] for each in zip(*rounds, strict=True))
    print(f"  Thousand records a second: purge {spread(scans, '.0f')}, run {spread(runs, '.0f')}")
    print(f"  Speed, purge to run: {spread([running / scanning for running, scanning in rounds])}")
