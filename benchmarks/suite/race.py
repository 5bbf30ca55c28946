"""Against Kafka Streams. Targets: 1.3 on drafts, 1.4 on the rest, none below 1.0, a third of the memory."""

from benchmarks.chart import CHART, draw
from benchmarks.contenders import tailrace_on
from benchmarks.racing import race
from benchmarks.workloads import WORKLOADS


def run(bench):
    measured = race(bench, tailrace_on)
    if bench.size >= 1 and measured.keys() == WORKLOADS.keys():
        CHART.write_text(draw(measured))
