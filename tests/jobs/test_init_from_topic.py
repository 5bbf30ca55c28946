"""`init --from-topic`, on a real broker and registry."""

import json

import pytest

from tests.servers.client import unique
from worker.formats.catalog import RECORD_FORMATS

RECORDS = [{"id": n, "email": f"canary{n}@example.org", "amount": n + 0.5} for n in range(30)]
FIELDS = [
    {"name": "id", "type": "long"},
    {"name": "email", "type": "string"},
    {"name": "amount", "type": "double"},
]


def topic_in(format, kafka, workers):
    """Tailrace writes it, from plain JSON by way of Avro, since other schemas are derived from that one."""
    topic = kafka.topic(partitions=2)
    kafka.write(topic, [{"key": f"k{each['id']}", "value": json.dumps(each)} for each in RECORDS])
    kafka.write(topic, [{"key": "gone", "value": None}])
    if format == "json":
        return topic
    (workers.folder / "row.avsc").write_text(json.dumps({"type": "record", "name": "Row", "fields": FIELDS}))
    avro = kafka.topic()
    workers.catch_up(workers.pipeline(topic, {"topic": avro, "format": "avro", "schema": "row.avsc"}))
    if format == "avro":
        return avro
    converted = kafka.topic()
    workers.catch_up(
        workers.pipeline({"topic": avro, "format": "avro"}, {"topic": converted, "format": format})
    )
    return converted


@pytest.mark.parametrize("format", RECORD_FORMATS)
def test_the_draft_of_a_live_topic_runs_as_it_stands(kafka, workers, registry_url, format):
    workers.settings["schema_registry_url"] = registry_url
    topic = topic_in(format, kafka, workers)
    text = workers.start("init", "--from-topic", topic).exits(0).stdout
    assert f"format: {format}\n" in text
    assert "canary" not in text
    assert not kafka.committed("tailrace-init", topic)
    assert "tailrace-init" not in [
        each.group_id for each in kafka.admin.list_consumer_groups().result().valid
    ]

    (file := workers.folder / "draft.yaml").write_text(text)
    shown = workers.start("preview", file, "--from-topic", "100", "--strict", "--json").exits(0).stdout
    values = [value for line in shown.splitlines() if (value := json.loads(line)["value"])]
    assert sorted(each["amount"] for each in values) == [each["amount"] for each in RECORDS]
    assert {(*each, len(each["id"])) for each in values} == {("id", "amount", 32)}

    workers.catch_up(file, "--create-topics")
    written = [value for value in kafka.values(f"{topic}.anonymized") if value]
    assert len(written) == len(RECORDS)
    assert not any(b"canary" in value or b"email" in value for value in written)


def test_a_topic_that_cannot_be_read_says_why(kafka, workers):
    framed = kafka.topic()
    kafka.write(framed, [b"\0\0\0\0\x07CANARY"])
    error = workers.start("init", "--from-topic", framed).exits(2).stderr
    assert "TAILRACE_SCHEMA_REGISTRY_URL" in error
    assert "CANARY" not in error
    assert "does not exist" in workers.start("init", "--from-topic", unique("absent")).exits(1).stderr
