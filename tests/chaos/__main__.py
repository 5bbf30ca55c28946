"""Three workers on three brokers, under seeded faults. Exits 1 unless every record arrives exactly once."""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.chaos.storm import Storm
from tests.servers.kafka import local_cluster

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--records", type=int, default=5_000_000)
parser.add_argument("--guarantee", default="exactly-once")
options = parser.parse_args()

with local_cluster() as brokers, tempfile.TemporaryDirectory() as folder:
    storm = Storm(brokers, Path(folder), options.seed, options.guarantee)
    findings = storm.run(storm.plan(options.faults), options.records, partial(print, flush=True))
print(dict(storm.faults), findings, sep="\n")
sys.exit(not findings.are_clean)
