"""The bare loop on JSON with a schema: `json_loops.py FORMAT JOB`. SCHEMA holds the output's schema."""

import json
import sys
from os import environ

import bare_loop
import by_hand


def json_schema_job(change):
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
    from confluent_kafka.serialization import SerializationContext

    registry = SchemaRegistryClient({"url": environ["TAILRACE_SCHEMA_REGISTRY_URL"]})
    by_topic = {"subject.name.strategy.type": "TOPIC"}
    read = JSONDeserializer(None, schema_registry_client=registry, conf=by_topic)
    write = JSONSerializer(environ["SCHEMA"], registry, conf=by_topic)
    source, target = (SerializationContext(environ[name], "value") for name in ("SOURCE", "TARGET"))
    return lambda data: write(event, target) if (event := change(read(data, source))) else None


def connect_job(change):
    schema, encode = json.loads(environ["SCHEMA"]), json.JSONEncoder(separators=(",", ":")).encode

    def job(data):
        if event := change(json.loads(data)["payload"]):
            return encode({"schema": schema, "payload": event}).encode()
        return None

    return job


if __name__ == "__main__":
    make = {"json-schema": json_schema_job, "connect-json": connect_job}[sys.argv[1]]
    bare_loop.main(make(getattr(by_hand, sys.argv[2])))
