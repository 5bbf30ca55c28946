"""Shuffled keys, spaces and escapes, against the same records when tidy. Target: 0.8. Quick after race."""

from benchmarks.contenders import tailrace_on
from benchmarks.report import ratio, require_agreement, show_ratios
from benchmarks.workloads import untidy


def run(bench):
    ratios = {}
    for workload in bench.workloads:
        print(f"  {workload.name}", flush=True)
        both = bench.in_turn(
            (tailrace_on(workload, "Untidy"), bench.stream(workload, untidy, share=0.5)),
            (tailrace_on(workload), bench.stream(workload)),
        )
        require_agreement(*both)
        ratios[workload.name] = ratio(*both)
    show_ratios("Speed, untidy to tidy", ratios)
