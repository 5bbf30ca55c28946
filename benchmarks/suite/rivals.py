"""Against Kafka Connect, Quix Streams and Benthos, which Bento forked. Target: a mean of 2 against each."""

from collections import defaultdict

from benchmarks.contenders import PIPELINES, tailrace, tailrace_on
from benchmarks.report import ratio, require_agreement, show_ratios
from benchmarks.rivals import benthos, kafka_connect, quix_streams

WORKLOADS = ("clicks", "payments", "payments-drafted")
# Connect's stock transforms can do none of the workloads' own jobs.
CONNECT_JOBS = {"payments": "keeping", "sensors": "masking"}
GUARANTEES = {"Kafka Connect": "exactly once", "Quix Streams": "exactly once", "Benthos": "at least once"}


def run(bench):
    ratios = defaultdict(dict)

    def race(job, workload, *contenders):
        print(f"  {job}", flush=True)
        source = bench.stream(workload)
        ours, *theirs = bench.in_turn(*((each, source) for each in contenders))
        require_agreement(ours, *theirs)
        for rival, taken in zip(contenders[1:], theirs, strict=True):
            ratios[rival.name][job] = ratio(ours, taken)

    for workload in bench.workloads:
        if workload.name in WORKLOADS:
            race(workload.name, workload, tailrace_on(workload), quix_streams(workload), benthos(workload))
        if job := CONNECT_JOBS.get(workload.name):
            race(f"{job} {workload.name}", workload, tailrace(PIPELINES / f"{job}.yaml"), kafka_connect(job))
    for name, by_job in ratios.items():
        show_ratios(f"Speed, exactly once, to that of {name}, {GUARANTEES[name]}", by_job)
