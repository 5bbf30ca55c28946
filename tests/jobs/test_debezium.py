"""A real connector's awkward tables through `run` and `purge`."""

import json

import pytest

from tests.formats.avro.support import remove, replace
from tests.processors.debezium.recordings import changes, payload
from tests.servers.client import unique

UNWRAP = {"unwrap": "debezium"}


def source_with(kafka, *tables, format="connect-json", rows=None):
    source = kafka.topic()
    for table in tables:
        messages = [{"value": value, "key": key} for value, key in zip(*changes(format, table), strict=True)]
        kafka.write(source, messages[:rows])
    return source


def live(kafka, topic):
    latest = {message.key(): message.value() for message in kafka.read(topic)}
    return {key.decode(): payload(value) for key, value in latest.items() if value}


def test_a_compacted_copy_follows_a_changed_key_and_takes_no_placeholder(kafka, workers):
    source, letters = source_with(kafka, "members", "documents", rows=4), kafka.topic()
    members, documents = (kafka.topic(cleanup_policy="compact") for _ in range(2))
    by_region = {"key": {"expression": "concat(region, '/', id)"}, "tombstones": "deletes"}
    pipeline = workers.pipeline(
        {"topic": source, "format": "connect-json"},
        {"topic": members, "when": "source.table = 'members'", "steps": [UNWRAP], **by_region},
        {"topic": documents, "when": "source.table = 'documents'", "steps": [UNWRAP, remove("scan")]},
        key="keep",
        headers="drop",
        unmatched="ignore",
        dead_letter={"topic": letters},
    )
    workers.catch_up(pipeline)
    assert sorted(live(kafka, members)) == ["ca/7", "eu/8"]
    assert [row["body"] for row in live(kafka, documents).values()] == ["x" * 2100]
    assert [letter["error"] for letter in kafka.records(letters)] == ["VALUE_UNAVAILABLE"]


@pytest.mark.slow
def test_a_purge_finds_a_number_without_a_fixed_scale_plain_and_hashed(kafka, workers):
    source, name = source_with(kafka, "ledger", format="json", rows=2), unique("pipeline")
    plain, hashed = (kafka.topic(cleanup_policy="compact") for _ in range(2))
    hashing = {"topic": hashed, "steps": [replace("ID", "pseudonym(_value)")], "key": "keep"}

    def pipeline(*rules):
        return workers.pipeline(source, plain, hashing, name=name, steps=[UNWRAP, *rules], headers="drop")

    workers.catch_up(pipeline())
    rule = {"delete_record": {"field": "ID", "value": 1004}}
    purge = workers.start("purge", pipeline(rule), "--yes", "--json").exits(0)
    assert [subject["records"] for subject in json.loads(purge.stdout)["subjects"]] == [2]
    assert [[*live(kafka, topic)] for topic in (plain, hashed)] == [['{"ID":{"scale":0,"value":"A+0="}}']] * 2


def test_a_purge_takes_no_update_for_a_delete_or_a_failure(kafka, workers):
    source, target, name = source_with(kafka, "accounts", rows=3), kafka.topic(), unique("pipeline")
    options = {"name": name, "key": {"expression": "concat(region, '/', id)"}, "tombstones": "none"}
    options["headers"] = "drop"
    given = {"topic": source, "format": "connect-json"}
    workers.catch_up(workers.pipeline(given, target, steps=[UNWRAP, remove("plan")], **options))
    steps = [UNWRAP, {"delete_record": {"field": "plan", "value": "trial"}}, remove("plan")]
    purge = workers.start("purge", workers.pipeline(given, target, steps=steps, **options), "--json").exits(0)
    assert [subject["result"] for subject in json.loads(purge.stdout)["subjects"]] == ["nothing found"]
