"""Runs the modules that compile.py has just built over the workloads, for the compiler's profile."""

import sys
from importlib import import_module
from pathlib import Path

sys.path[:0] = [sys.argv[1], str(Path.cwd())]
import_module("compiled_modules")


def train():
    from benchmarks.workloads import WORKLOADS, tidy, untidy
    from worker.engine.batch import Batch
    from worker.engine.engine import Engine
    from worker.formats.json import IS_COMPILED
    from worker.planning.loader import load_pipeline
    from worker.planning.services import Services

    assert IS_COMPILED
    # Named, so that a workload which is added as a check stays unseen.
    for name, count in {
        "sensors": 2000,
        "clicks": 2000,
        "changes": 2000,
        "uplinks": 1000,
        "hooks": 300,
    }.items():
        engine = Engine(load_pipeline(WORKLOADS[name].pipeline, {}), Services(hash_secret=b"training"))
        for write in (tidy, untidy):
            values, nothing = list(WORKLOADS[name].values(count, write)), [None] * count
            assert not engine.process(Batch(nothing, nothing, values, nothing, [1] * count)).failures


train()
