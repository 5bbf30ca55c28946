"""Two workers against one, on a pipeline that its steps bind. Target: 1.7."""

from dataclasses import replace

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.report import ratio
from benchmarks.workloads import WORKLOADS


def run(bench):
    source = bench.stream(WORKLOADS["sensors"])
    # Without pushdown, every record goes through the pipeline's costly functions.
    one = tailrace(PIPELINES / "pushdown.yaml", "One worker", PUSHDOWN="false")
    # The clock waits until the second has joined the group.
    two = replace(one, name="Two workers", command=[*one.command, "--workers", "2"], warm_up_seconds=5)
    print(f"  Speed, two workers to one: {ratio(*bench.in_turn((two, source), (one, source)))}")
