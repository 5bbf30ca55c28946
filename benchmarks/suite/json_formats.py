"""`uplinks` as JSON Schema and as Connect's JSON. Target: twice a loop on Confluent's serializers, and twice
one on the `json` module, within 256 MiB."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial

import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from benchmarks.contenders import PEERS, TAILRACE, Contender, tailrace
from benchmarks.report import ratio, require_agreement, show_ratios
from benchmarks.workloads import WORKLOADS

UPLINKS = WORKLOADS["uplinks"]
AVRO = UPLINKS.schema
JSON_TYPES = {"int": "integer", "long": "integer", "double": "number"}
CONNECT_TYPES = {"int": "int32", "long": "int64"}


def run(bench):
    url = bench.registry_url
    schema = json_schema(AVRO)
    id = SchemaRegistryClient({"url": url}).register_schema(
        "benchmark-json", Schema(json.dumps(schema), "JSON")
    )
    ratios = {
        "json-schema": _race(
            bench, "json-schema", schema, partial(framed, id), lambda data: json.loads(data[5:])
        )
    }
    schema = connect_schema(AVRO)
    ratios["connect-json"] = _race(bench, "connect-json", schema, partial(enveloped, schema), json.loads)
    show_ratios("Speed, to the loop's", ratios)


def _race(bench, format, schema, write, read):
    print(f"  {format}", flush=True)
    environment = {"FORMAT": format, "TAILRACE_SCHEMA_REGISTRY_URL": bench.registry_url}
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(schema), file=file, flush=True)
        command = [TAILRACE, "preview", UPLINKS.pipeline, "--schemas", "--schema", file.name]
        [output] = json.loads(subprocess.check_output(command, env=os.environ | {"FORMAT": format})).values()
    command = [sys.executable, PEERS / "json_loops.py", format, UPLINKS.name]
    loop = Contender("The loop", command, environment | {"SCHEMA": json.dumps(output)})
    source = bench.filled(UPLINKS.values(bench.scaled(300_000), write))
    both = bench.in_turn((tailrace(UPLINKS.pipeline, **environment), source), (loop, source))
    require_agreement(*both, read=read)
    bench.delete_topics()
    return ratio(*both)


def framed(id, record, chance):
    return b"\0" + id.to_bytes(4) + msgspec.json.encode(_with_nulls(record, AVRO))


def enveloped(schema, record, chance):
    return msgspec.json.encode({"schema": schema, "payload": _with_nulls(record, AVRO)})


def _with_nulls(value, avro):
    """Connect and Java's serializers write every field."""
    avro = avro[1] if isinstance(avro, list) else avro
    if isinstance(value, dict):
        return {each["name"]: _with_nulls(value.get(each["name"]), each["type"]) for each in avro["fields"]}
    return [_with_nulls(each, avro["items"]) for each in value] if isinstance(value, list) else value


def json_schema(avro):
    if isinstance(avro, list):
        return (inner := json_schema(avro[1])) | {"type": [inner["type"], "null"]}
    if isinstance(avro, str):
        return {"type": JSON_TYPES.get(avro, avro)}
    if avro["type"] == "array":
        return {"type": "array", "items": json_schema(avro["items"])}
    return {
        "title": avro["name"],
        "type": "object",
        "properties": {each["name"]: json_schema(each["type"]) for each in avro["fields"]},
        "required": [each["name"] for each in avro["fields"] if "default" not in each],
        "additionalProperties": False,
    }


def connect_schema(avro):
    if isinstance(avro, list):
        return connect_schema(avro[1]) | {"optional": True}
    if isinstance(avro, str):
        return {"type": CONNECT_TYPES.get(avro, avro), "optional": False}
    if avro["type"] == "array":
        return {"type": "array", "items": connect_schema(avro["items"]), "optional": False}
    fields = [connect_schema(each["type"]) | {"field": each["name"]} for each in avro["fields"]]
    return {"type": "struct", "fields": fields, "optional": False, "name": avro["name"]}
