"""Races a contender against Kafka Streams over the chosen workloads."""

from collections.abc import Callable

from benchmarks.bench import Bench
from benchmarks.contenders import Contender, kafka_streams
from benchmarks.report import geometric_mean, ratio, require_agreement, show_ratios
from benchmarks.workloads import Workload, Writer, tidy


def race(bench: Bench, entrant: Callable[[Workload], Contender], write: Writer = tidy, agree=True) -> dict:
    """Gives the entrant's and Kafka Streams' measurements, by workload."""
    measured = {}
    for workload in bench.workloads:
        print(f"  {workload.name}, {workload.mean_bytes(write):,.0f} bytes a record", flush=True)
        source = bench.stream(workload, write)
        measured[workload.name] = bench.in_turn(
            (entrant(workload), source), (kafka_streams(workload), source)
        )
        if agree:
            require_agreement(*measured[workload.name])
    for title, of in (("Speed", "records_a_second"), ("Memory", "memory_mib")):
        ratios = {name: ratio(*both, of) for name, both in measured.items()}
        show_ratios(f"{title}, to Kafka Streams'", ratios)
        suggested = [ratios[workload.name] for workload in bench.workloads if workload.is_suggested]
        by_hand = [ratios[workload.name] for workload in bench.workloads if not workload.is_suggested]
        if suggested and by_hand:
            print(f"      of drafts and the example {geometric_mean(suggested)}")
            print(f"      of the others             {geometric_mean(by_hand)}", flush=True)
    return measured
