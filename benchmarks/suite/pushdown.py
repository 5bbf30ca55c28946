"""A last-step filter that passes 5%, behind costly steps. Target: twice as fast with pushdown."""

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.report import ratio, require_agreement
from benchmarks.workloads import WORKLOADS


def run(bench):
    source, pipeline = bench.stream(WORKLOADS["sensors"]), PIPELINES / "pushdown.yaml"
    on = tailrace(pipeline, "On", PUSHDOWN="true")
    off = tailrace(pipeline, "Off", PUSHDOWN="false")
    both = bench.in_turn((on, source), (off, source))
    require_agreement(*both)
    print(f"  Speed, on to off: {ratio(*both)}")
