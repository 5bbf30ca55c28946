"""A lookup in a topic whose rows are all on time, with `wait` and without. Target: under 5% slower."""

import json
import tempfile

from benchmarks.report import ratio, require_agreement
from benchmarks.suite.servers import CUSTOMERS, clicks, enriching


def run(bench):
    table = bench.filled(cleanup_policy="compact")
    rows = ({"tier": f"tier {n % 4}", "country": f"C{n % 200}"} for n in range(CUSTOMERS))
    bench.kafka.write(table, ({"key": f"u-{n:07}", "value": json.dumps(row)} for n, row in enumerate(rows)))
    source = bench.filled(clicks(bench.scaled(1_500_000)))
    with tempfile.TemporaryDirectory() as folder:
        # The wait is longer than any run, so that every record is young enough to be held.
        waiting = enriching(folder, "With wait", {"topic": table, "wait": "1h"})
        plain = enriching(folder, "Without", {"topic": table})
        both = bench.in_turn((waiting, source), (plain, source))
    require_agreement(*both)
    print(f"  Speed: {ratio(*both)}")
