"""A rule on the message's key erases in an output that shows nothing else of its subject."""

import json

from confluent_kafka import TopicPartition

from tests.jobs.support import OTHER_SECRET
from tests.servers.workers import SECRET


def test_a_hashed_key_is_erased_under_every_secret_after_the_input_has_expired(kafka, workers):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    requests = kafka.topic(cleanup_policy="compact")
    steps = [
        {"delete_record": {"field": "_kafka.key", "values_from": {"topic": requests}}},
        {"field_remover": {"keep": {"names": ["plan"]}}},
    ]
    hidden = {"key": {"expression": "pseudonym(_kafka.key)"}, "headers": "drop"}
    pipeline = workers.pipeline(source, target, steps=steps, **hidden)

    def send(*ids):
        kafka.write(source, [{"key": id, "value": json.dumps({"id": id, "plan": id * 2})} for id in ids])

    def plans():
        latest = {message.key(): message.value() for message in kafka.read(target)}
        return sorted(json.loads(value)["plan"] for value in latest.values() if value)

    report = workers.start("check", pipeline, "--connect").exits(0).stdout
    assert report.endswith(f"\n  erasing {target}: by its own contents\n")

    send(*"abc")
    workers.catch_up(pipeline)
    secrets = {"hash_secret": OTHER_SECRET, "previous_hash_secrets": SECRET}
    kafka.write(requests, [{"key": "c", "value": "{}"}])
    send(*"acd")
    workers.catch_up(pipeline, **secrets)
    assert [plan for plan in plans() if plan != "aa"] == ["bb", "dd"]

    kafka.delete_before(TopicPartition(source, 0, 6))
    kafka.write(requests, [{"key": id, "value": "{}"} for id in "ab"])
    receipt = json.loads(workers.start("purge", pipeline, "--yes", "--json", **secrets).exits(0).stdout)
    assert plans() == ["dd"]
    assert [subject["records"] for subject in receipt["subjects"]] == [2, 1, 1]
    assert receipt["topics"][0]["judged_by"] == ["digest"]
