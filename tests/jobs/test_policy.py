"""A policy and a schema's tags, through `run` on a real broker and registry."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.formats.avro.support import record, remove

NAMING = {"subject.name.strategy.type": "TOPIC"}
PII = {"confluent:tags": ["PII"], "default": ""}
V1 = record("Person", id="int", email=("string", PII))
V2 = record("Person", id="int", email=("string", PII), ssn=("string", PII))


@pytest.fixture
def registry(registry_url):
    return SchemaRegistryClient({"url": registry_url})


def produce(kafka, registry, topic, schema, number):
    person = {"id": number} | {field["name"]: "CANARY" for field in schema["fields"][1:]}
    write = AvroSerializer(registry, json.dumps(schema), conf=NAMING)
    kafka.write(topic, [write(person, SerializationContext(topic, MessageField.VALUE))])


def test_a_new_tagged_field_stops_the_worker_until_a_step_selects_the_tag(
    kafka, workers, registry, registry_url
):
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    given = {"topic": source, "format": "avro"}
    keys = {"key": "drop", "headers": "drop", "dead_letter": {"topic": letters}}
    produce(kafka, registry, source, V1, 1)
    pipeline = workers.pipeline(given, target, steps=[remove("email")], **keys)
    worker = workers.start("run", pipeline, schema_registry_url=registry_url)
    worker.until(lambda: kafka.values(target))
    produce(kafka, registry, source, V2, 2)
    worker.exits(2)
    assert "lets ssn out in the value, and its schema tags it PII" in worker.stderr
    assert "CANARY" not in worker.stderr and len(kafka.read(target, "read_uncommitted")) == 1

    produce(kafka, registry, source, V1, 3)
    steps = [{"field_remover": {"remove": {"tags": ["PII"]}}}]
    workers.pipeline(given, target, name=pipeline.stem, steps=steps, **keys)
    workers.catch_up(pipeline, schema_registry_url=registry_url)
    read = AvroDeserializer(registry, conf=NAMING)
    assert [read(value) for value in kafka.values(target)] == [{"id": 1}, {"id": 2}, {"id": 3}]
    assert not kafka.read(letters)


def test_a_record_that_breaks_the_policy_gets_a_dead_letter_also_in_a_replay(kafka, workers):
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    people = [{"id": 1, "ssn": "CANARY"}, {"id": 2, "more": {"CANARY homePhone": "CANARY"}}, {"id": 3}]
    kafka.write(source, [*map(json.dumps, people)])
    (policy := workers.folder / "policy.yaml").write_text("hide: {words: [ssn, phone]}")
    (workers.folder / "shared.yaml").write_text(json.dumps([remove("ssn")]))
    keys = {"key": "drop", "headers": "drop", "dead_letter": {"topic": letters}}
    pipeline = workers.pipeline(source, target, steps=[{"include": "shared.yaml"}], **keys)
    workers.catch_up(pipeline, "--policy", policy)
    workers.start("replay", pipeline, policy=policy).exits()
    assert kafka.records(target) == [{"id": 1}, {"id": 3}]
    written = [value for value in kafka.values(letters) if value]
    assert [json.loads(value)["error"] for value in written] == ["POLICY_VIOLATION"] * 2
    assert b"CANARY" not in b"".join(written)
