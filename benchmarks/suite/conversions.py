"""Microseconds of CPU time for `uplinks` in several formats, and from each to plain JSON, without Kafka."""

import json
from functools import partial

from benchmarks.suite.engine import engine_microseconds
from benchmarks.suite.json_formats import AVRO, UPLINKS, connect_schema, enveloped, framed, json_schema
from benchmarks.workloads import avro, tidy
from tests.offline import SECRET, load_exactly
from worker.engine.engine import Engine
from worker.formats.json import READER
from worker.planning.services import Services
from worker.schemas.registry import ReadOnlyRegistry, SchemaText


def run(bench):
    print(f"  JSON reader: {READER}")
    for source in ("json", "json-schema", "connect-json", "avro"):
        for target in dict.fromkeys((source, "json")):
            print(f"    {source:13} to {target:13}{_microseconds(source, target):7.2f} µs", flush=True)


def _microseconds(source, target):
    registry = ReadOnlyRegistry()
    text = UPLINKS.pipeline.read_text() + f"    format: {target}\n"  # The file ends with its only output.
    engine = Engine(load_exactly(text.encode(), {"FORMAT": source}), Services(SECRET, registry=registry))
    return engine_microseconds(engine, UPLINKS, _writer(source, registry))


def _writer(format, registry):
    def registered(kind, schema):
        return registry.add("raw-value", SchemaText(kind, json.dumps(schema)))

    if format == "avro":
        return avro(AVRO, registered("AVRO", AVRO))
    if format == "json-schema":
        return partial(framed, registered("JSON", json_schema(AVRO)))
    return partial(enveloped, connect_schema(AVRO)) if format == "connect-json" else tidy
