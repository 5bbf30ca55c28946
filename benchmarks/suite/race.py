"""Each workload against Kafka Streams. Targets: a mean of 1.3, none below 1.0, a third of the memory."""

from benchmarks.chart import CHART, draw
from benchmarks.contenders import tailrace
from benchmarks.racing import race
from benchmarks.workloads import WORKLOADS


def run(bench):
    measured = race(bench, lambda workload: tailrace(workload.pipeline))
    if bench.size >= 1 and measured.keys() == WORKLOADS.keys():
        CHART.write_text(draw(measured))
