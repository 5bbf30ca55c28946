"""A replay of 200,000 dead letters, start-up included."""

from benchmarks.contenders import PIPELINES
from benchmarks.report import spread
from benchmarks.running import output_topics
from benchmarks.workloads import WORKLOADS


def run(bench):
    records, speeds = bench.scaled(200_000), []
    source = bench.filled(WORKLOADS["sensors"].values(records))
    for _ in range(bench.rounds):
        with output_topics(bench.kafka, 2) as target:
            topics = {"source": source, "target": target}
            bench.timed("run", PIPELINES / "failing.yaml", "--until-caught-up", **topics)
            speeds.append(records / bench.timed("replay", PIPELINES / "letters.yaml", **topics) / 1000)
            # The job deletes one record in twenty.
            assert len(bench.kafka.read(target)) == records - len(range(7, records, 20))
    print(f"  Thousand dead letters a second: {spread(speeds, '.0f')}")
