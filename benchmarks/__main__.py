"""Runs benchmarks on one real broker, and prints medians with the least and the greatest of the rounds."""

import argparse
import importlib
import pkgutil
import subprocess
import time
from contextlib import closing

from benchmarks import suite
from benchmarks.bench import Bench
from benchmarks.contenders import TAILRACE
from benchmarks.workloads import WORKLOADS

BENCHMARKS = {
    each.name: importlib.import_module(f"{suite.__name__}.{each.name}")
    for each in pkgutil.iter_modules(suite.__path__)
}
SUMMARIES = {name: module.__doc__.splitlines()[0] for name, module in BENCHMARKS.items()}

parser = argparse.ArgumentParser(
    prog="python -m benchmarks",
    description=__doc__,
    epilog="\n".join(f"{name:16}{summary}" for name, summary in SUMMARIES.items()),
    formatter_class=argparse.RawDescriptionHelpFormatter,
)
parser.add_argument(
    "names", nargs="*", default=["race"], metavar="NAME", help="see below, or all; race by default"
)
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, help="all by default")
parser.add_argument("--size", type=float, default=1, help="scales records and times; 0.1 only tries the code")
options = parser.parse_args()
others = (name for name in BENCHMARKS if name not in ("race", "soak"))
names = ["race", *others] if options.names == ["all"] else options.names
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {', '.join(unknown)}")

subprocess.run([TAILRACE, "--version"], check=True)
workloads = [WORKLOADS[name] for name in options.workloads or WORKLOADS]
with closing(Bench(options.rounds, workloads, options.size)) as bench:
    for name in names:
        print(f"\n{name}: {SUMMARIES[name]}", flush=True)
        began = time.monotonic()
        BENCHMARKS[name].run(bench)
        bench.delete_topics()
        print(f"  That took {time.monotonic() - began:.0f} s.", flush=True)
