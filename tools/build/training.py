"""Runs the modules that compile.py has just built over the workloads, for the compiler's profile."""

import json
import sys
from importlib import import_module
from pathlib import Path

sys.path[:0] = [sys.argv[1], str(Path.cwd())]
import_module("compiled_modules")


def train():
    from benchmarks.workloads import WORKLOADS, avro, tidy, untidy
    from worker.engine.batch import Batch
    from worker.engine.engine import Engine
    from worker.formats.json import IS_COMPILED
    from worker.planning.loader import load_pipeline
    from worker.planning.services import Services
    from worker.schemas.registry import ReadOnlyRegistry, SchemaText

    assert IS_COMPILED
    # Named, so that a workload which is added as a check stays unseen.
    for name, count in {
        "sensors": 2000,
        "clicks": 2000,
        "changes": 2000,
        "uplinks": 1000,
        "hooks": 300,
        "sensors-drafted": 1000,
        "uplinks-drafted": 500,
        "sensors-example": 1000,
    }.items():
        workload, registry = WORKLOADS[name], ReadOnlyRegistry()
        writers = [("json", tidy), ("json", untidy)]
        if workload.schema_file.exists():
            id = registry.add("raw-value", SchemaText("AVRO", json.dumps(workload.schema)))
            writers.append(("avro", avro(workload.schema, id)))
        for format, write in writers:
            pipeline = load_pipeline(workload.pipeline, {"FORMAT": format})
            engine = Engine(pipeline, Services(hash_secret=b"training", registry=registry))
            values, nothing = list(workload.values(count, write)), [None] * count
            keys = [b"k%d" % row for row in range(count)]
            assert not engine.process(Batch(nothing, keys, values, nothing, [10**12] * count)).failures


train()
