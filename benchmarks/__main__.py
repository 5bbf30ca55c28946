"""Runs the benchmarks on one real broker, and prints medians of three with their spread."""

import argparse

from benchmarks import expressions, features, peers_compared
from benchmarks.harness import broker

BENCHMARKS = {
    each.__name__: each
    for each in (
        *(peers_compared.tidy, peers_compared.untidy, peers_compared.avro, peers_compared.delay),
        *(features.shuffled, features.cache, features.pushdown, features.scale),
        *(features.bad, features.churn, features.lookup, features.purge),
        expressions.expressions,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument(
    "names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default"
)
names = parser.parse_args().names
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {', '.join(unknown)}")

with broker() as kafka:
    for name in names or BENCHMARKS:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        BENCHMARKS[name](kafka)
