"""Races a contender against Kafka Streams over the chosen workloads."""

from collections.abc import Callable

from benchmarks.bench import Bench
from benchmarks.contenders import Contender, kafka_streams
from benchmarks.report import ratio, require_agreement, show_ratios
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
        show_ratios(
            f"{title}, to Kafka Streams'", {name: ratio(*both, of) for name, both in measured.items()}
        )
    return measured
