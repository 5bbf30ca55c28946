"""Fuzzes the installed JSON reader, and the shortcuts that it allows, against whole records."""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.fuzz.comparison import compare
from worker.formats.json import READER

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("--messages", type=int, default=10_000_000)
parser.add_argument("--each", type=int, default=5_000, help="messages for each pipeline")
parser.add_argument("--seed", type=int, default=1_000, help="of the first pipeline")
options = parser.parse_args()

counts, seeds = Counter(), range(options.seed, options.seed + options.messages // options.each)
with tempfile.TemporaryDirectory() as folder:
    for seed in seeds:
        counts += compare(seed, options.each, Path(folder))
print(f"No difference over {len(seeds):,} pipelines in {time.process_time():.0f} s of CPU time ({READER}).")
print(", ".join(f"{count:,} {name}" for name, count in counts.items()))
