"""Tailrace beside itself: with a feature on and off, and under more of something."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import workload
from benchmarks.harness import environment_for, filled, in_turn, progress, ratio, running, spread, tailrace
from benchmarks.workload import PIPELINES


def _on_and_off(kafka, events, switch, **options):
    with filled(kafka, events) as source:
        entrants = [
            tailrace(f"{switch}={state}", **options, **{switch: state}) for state in ("true", "false")
        ]
        print(f"  Speed, on against off: {ratio(*in_turn(kafka, [(each, source) for each in entrants]))}")


def shuffled(kafka):
    """Key order different in every record. Target: 0.9 of the general path."""
    _on_and_off(kafka, workload.shuffled(600_000), "TAILRACE_FAST_PATH")


def cache(kafka):
    """Four outputs behind costly shared steps. Target: twice as fast with the cache."""
    _on_and_off(kafka, workload.tidy(250_000), "CACHE", pipeline=PIPELINES / "cache.yaml", outputs=4)


def pushdown(kafka):
    """A last-step filter that passes 5%, behind costly steps. Target: twice as fast with pushdown."""
    _on_and_off(kafka, workload.tidy(1_000_000), "PUSHDOWN", pipeline=PIPELINES / "pushdown.yaml")


def scale(kafka):
    """Ten times the fields, and ten times the backlog. Targets: no more time a byte, and no more memory."""
    with (
        filled(kafka, workload.tidy(1_000_000)) as usual,
        filled(kafka, workload.wide(500_000)) as wide,
        filled(kafka, workload.tidy(10_000_000)) as long,
    ):
        sources = {"Usual": usual, "Ten times the fields": wide, "Ten times the backlog": long}
        base, wider, longer = in_turn(kafka, [(tailrace(name), source) for name, source in sources.items()])
    sizes = [
        statistics.mean(len(value) for _, value in events(1_000)) for events in (workload.tidy, workload.wide)
    ]
    print(f"  Bytes a second, wide against usual: {ratio(wider, base, factor=sizes[1] / sizes[0])}")
    print(f"  Speed, long against usual: {ratio(longer, base)}")
    print(f"  Memory, long against usual: {ratio(longer, base, 'memory_mib')}")


def bad(kafka):
    """One record in ten is bad, and gets a dead letter. Target: half the speed without any."""
    with filled(kafka, workload.tidy(2_000_000)) as good, filled(kafka, workload.spoiled(2_000_000)) as mixed:
        sources = {"A tenth bad": mixed, "None bad": good}
        entries = [
            (tailrace(name, PIPELINES / "letters.yaml", 2), source) for name, source in sources.items()
        ]
        print(f"  Speed: {ratio(*in_turn(kafka, entries))}")


def churn(kafka, records=10_000_000):
    """Ten million records with ever-new field names and types. Target: flat memory."""
    peaks = [0] * 10
    contender = tailrace(pipeline=PIPELINES / "churn.yaml")
    with filled(kafka, workload.churning(records)) as source, running(kafka, contender, source) as run:
        for done in progress(kafka, run, source):
            if done >= records:
                break
            tenth = done * 10 // records
            peaks[tenth] = max(peaks[tenth], run.process.memory_info().rss >> 20)
    print(f"  Peak MiB in each million: {peaks}")


def lookup(kafka, rows=1_000_000):
    """The job with a lookup in a million rows. Targets: under 1 GiB, and at most 40% slower."""
    with tempfile.TemporaryDirectory() as folder, filled(kafka, workload.tidy(2_000_000)) as source:
        table = Path(folder) / "table.csv"
        # Spread over the table, so that the rows that are found lie all over its memory.
        lines = (f"{n * 7919 % rows},Line {n % 977},Hall {n % 31},{n % 1000 / 8}\n" for n in range(rows))
        table.write_text("id,line,hall,altitude\n" + "".join(lines))
        looking = tailrace("With the lookup", PIPELINES / "lookup.yaml", TABLE=str(table))
        print(f"  Speed: {ratio(*in_turn(kafka, [(looking, source), (tailrace('Without'), source)]))}")


def purge(kafka, records=2_000_000):
    """A purge's scan and a run over the same records, start-up included. Target: the scan is as fast."""
    rounds = []
    with filled(
        kafka, workload.tidy(records), cleanup_policy="compact", min_compaction_lag_ms=10**8
    ) as topic:
        for _ in range(3):
            with filled(kafka, []) as empty:
                runs = (
                    (["run", workload.JOB, "--until-caught-up"], topic, empty),
                    (["purge", workload.JOB], empty, topic),
                )
                rounds.append([records / _seconds(kafka, *each) / 1000 for each in runs])
    run, scan = zip(*rounds, strict=True)
    print(f"  Thousand records a second: purge {spread(scan, '.0f')}, run {spread(run, '.0f')}")
    print(f"  Speed: {spread([ours / theirs for theirs, ours in rounds])}")


def _seconds(kafka, arguments, source, target):
    began = time.monotonic()
    command = [tailrace().command[0], *arguments]
    subprocess.run(command, env=environment_for(kafka, source, target), check=True, capture_output=True)
    return time.monotonic() - began
