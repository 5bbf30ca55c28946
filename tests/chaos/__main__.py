"""Workers under seeded faults. Exits 1 on a stall, or unless every record arrives exactly once."""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path

from tests.chaos import job
from tests.chaos.clusters import cluster
from tests.chaos.scenario import Scenario
from tests.chaos.storm import Storm

ROUTES = 3

parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--records", type=int, default=2_000_000)
parser.add_argument(
    "--seconds", type=float, default=float("inf"), help="then go on to the check, as on SIGTERM"
)
parser.add_argument("--kind", action="append", help="only faults of this kind; may be repeated")
parser.add_argument("--set", action="append", default=[], help="a worker's setting, as kafka__debug=eos")
for field in fields(Scenario):
    kind = {"action": "store_true"} if field.type is bool else {"type": field.type}
    parser.add_argument("--" + field.name.replace("_", "-"), default=field.default, **kind, **field.metadata)
options = parser.parse_args()
scenario = Scenario(**{field.name: getattr(options, field.name) for field in fields(Scenario)})

sys.setswitchinterval(0.001)  # The proxies share this process with the feeder.
stopping, began = threading.Event(), time.monotonic()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
folder = Path(tempfile.mkdtemp(prefix="tailrace-chaos-"))


def report(text):
    print(time.strftime("%T", time.gmtime()), text, flush=True)


with ExitStack() as stack:
    clusters = [
        stack.enter_context(cluster(folder / name, scenario.brokers, ROUTES * scenario.network))
        for name in ("first", "second")[: 1 + scenario.second_cluster]
    ]
    storm = Storm(clusters[0], clusters[-1], folder, scenario, dict(s.split("=", 1) for s in options.set))
    try:
        findings = storm.run(
            options.faults,
            options.records,
            kinds=options.kind,
            report=report,
            is_over=lambda: stopping.is_set() or time.monotonic() - began > options.seconds,
        )
        has_purged = not scenario.purge or storm.purger.counts["succeeded_under_faults"] > 0
        is_whole = findings.records == storm.fed
        verdict = {"passed": findings.are_clean and is_whole and has_purged, **asdict(findings)}
    except Exception as error:
        traceback.print_exc()
        verdict = {"passed": False, "error": repr(error)[:300]}

if verdict["passed"]:
    shutil.rmtree(folder)
else:
    verdict["logs"] = str(folder)
verdict |= {"faults": storm.faults.total(), "kinds": storm.faults}
if scenario.computed:
    verdict["computed_topics"] = len(job.computed_topics(storm.topics, storm.topics.values()))
if scenario.wait:
    verdict["late_rows"] = storm.feeder.late_rows
if scenario.purge:
    verdict["purges"] = storm.purger.counts
verdict["seconds"] = {phase: round(seconds) for phase, seconds in storm.seconds.items()}
print(json.dumps(verdict | {"longest_recovery_seconds": round(storm.longest_recovery, 1)}))
sys.exit(not verdict["passed"])
