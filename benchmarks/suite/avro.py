"""The workloads that have a schema, as Avro. Target: 3 times a loop on Confluent's serializers."""

import json
import os
import subprocess

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from benchmarks.contenders import TAILRACE, confluent_serializers, tailrace
from benchmarks.report import ratio, require_agreement, show_ratios
from benchmarks.workloads import avro


def run(bench):
    url, ratios = bench.registry_url, {}
    registry = SchemaRegistryClient({"url": url})
    read = AvroDeserializer(registry, conf={"subject.name.strategy.type": "TOPIC"})
    for workload in (each for each in bench.workloads if each.schema_file.exists()):
        print(f"  {workload.name}", flush=True)
        number = registry.register_schema(f"benchmark-{workload.name}", Schema(json.dumps(workload.schema)))
        source = bench.stream(workload, avro(workload.schema, number), share=0.5)
        both = bench.in_turn(
            (tailrace(workload.pipeline, FORMAT="avro", TAILRACE_SCHEMA_REGISTRY_URL=url), source),
            (confluent_serializers(workload, url, _output_schema(workload)), source),
        )
        require_agreement(*both, read=read)
        ratios[workload.name] = ratio(*both)
    if ratios:
        show_ratios("Speed, to the loop's", ratios)


def _output_schema(workload):
    command = [TAILRACE, "preview", workload.pipeline, "--schemas", "--schema", workload.schema_file]
    [schema] = json.loads(subprocess.check_output(command, env=os.environ | {"FORMAT": "avro"})).values()
    return schema
