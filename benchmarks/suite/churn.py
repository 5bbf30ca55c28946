"""Five million records with ever-new field names and types. Target: flat memory."""

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.running import running

VALUES = ("1", "1.5", '"text"', "null", "true", "[1]", '["a"]', '{{"inner_{0}":1}}')


def churning(number):
    """Each shape lasts for 20 records, or for 2,000."""
    era = number // (20 if number % 2 else 2_000)
    value = VALUES[era % len(VALUES)].format(era)
    return f'{{"a_{era}":{value},"debug_{era}":1,"value":{value}}}'.encode()


def run(bench):
    records, peaks = bench.scaled(5_000_000), [0] * 10
    source = bench.filled(map(churning, range(records)))
    with running(bench.kafka, tailrace(PIPELINES / "churn.yaml"), source) as run:
        for done in run.commits():
            if done >= records:
                break
            tenth = done * 10 // records
            peaks[tenth] = max(peaks[tenth], round(run.memory_mib()))
    print(f"  Peak MiB in each tenth: {peaks}")
