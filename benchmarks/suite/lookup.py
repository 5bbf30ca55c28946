"""A lookup in a file of a million rows. Targets: under 1 GiB, and at most 40% slower."""

import tempfile
from pathlib import Path

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.report import ratio
from benchmarks.workloads import WORKLOADS


def run(bench):
    sensors, rows = WORKLOADS["sensors"], bench.scaled(1_000_000)
    values = enumerate(sensors.values(bench.scaled(1_500_000)))
    source = bench.filled(b'{"meter":%d,%b' % (number % rows, value[1:]) for number, value in values)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        # Spread over the table, so that the rows that are found lie all over its memory.
        lines = (f"{n * 7919 % rows},Line {n % 977},Hall {n % 31},{n % 1000 / 8}\n" for n in range(rows))
        table.write_text("id,line,hall,altitude\n" + "".join(lines))
        looking = tailrace(PIPELINES / "lookup.yaml", "With the lookup", TABLE=str(table))
        both = bench.in_turn((looking, source), (tailrace(sensors.pipeline, "Without"), source))
    print(f"  Speed: {ratio(*both)}")
