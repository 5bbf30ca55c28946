"""Four outputs behind costly shared steps. Target: twice as fast with the cache."""

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.report import ratio, require_agreement
from benchmarks.workloads import WORKLOADS


def run(bench):
    source, pipeline = bench.stream(WORKLOADS["sensors"]), PIPELINES / "cache.yaml"
    on = tailrace(pipeline, "On", CACHE="true", outputs=4)
    off = tailrace(pipeline, "Off", CACHE="false", outputs=4)
    both = bench.in_turn((on, source), (off, source))
    require_agreement(*both)
    print(f"  Speed, on to off: {ratio(*both)}")
