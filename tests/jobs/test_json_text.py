"""JSON inside text, from a real broker's input to its purge."""

import json

from confluent_kafka import TopicPartition

from tests.servers.client import unique

BODY = '{"user":"%s","town":null,"amt":12345678901234567.89,"a":[1,2.5]}'
PARSE, WRITE = {"parse_json": {"field": "body"}}, {"write_json": {"field": "body"}}
KEEP = {"field_remover": {"keep": {"values": ["status"], "names": ["body"]}}}


def test_text_is_published_untouched_and_purged_by_a_field_within_it(kafka, workers):
    source, target, failed = kafka.topic(), kafka.topic(cleanup_policy="compact"), kafka.topic()
    values = [{"status": "ok", "body": BODY % user} for user in ("ann", "bob")]
    grown = {"status": {"name": "CANARY"}, "body": BODY % "cy"}
    kafka.write(
        source,
        [
            {"key": f"k{n}", "value": json.dumps(value), "headers": [("trace", b"7")]}
            for n, value in enumerate([*values, grown])
        ],
    )
    keys = {
        "key": "keep",
        "headers": {"keep": "all", "set": {"s": "status"}},
        "dead_letter": {"topic": failed},
    }
    workers.catch_up(first := workers.pipeline(source, target, steps=[PARSE, KEEP, WRITE], **keys))
    published = kafka.read(target)
    assert [json.loads(message.value()) for message in published] == values
    assert published[0].headers() == [("trace", b"7"), ("s", b"ok")]
    assert [json.loads(letter)["error"] for letter in kafka.values(failed)] == ["NOT_A_VALUE"]

    kafka.delete_before(TopicPartition(source, 0, kafka.ends(source)[0]))
    steps = [PARSE, {"delete_record": {"field": "body.user", "value": "ann"}}, KEEP, WRITE]
    erasing = workers.pipeline(source, target, name=first.stem, steps=steps, **keys)
    workers.start("purge", erasing, "--yes").exits(0)
    assert [message.key() for message in kafka.read(target) if message.value() is None] == [b"k0"]


def test_a_destroyed_key_erases_a_field_that_is_encrypted_within_the_text(kafka, workers):
    workers.settings["wrapping_secret"] = "a-wrapping-secret-for-the-tests"
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [{"value": json.dumps({"body": BODY % user})} for user in ("ann", "bob")])
    encrypt = {"field_encryptor": {"fields": ["body.user"], "subject": "body.user", "keys": unique("keys")}}
    stated = {"name": unique("pipeline"), "key": "drop", "headers": "drop"}
    first = workers.pipeline(source, target, steps=[PARSE, encrypt, WRITE], **stated)
    workers.catch_up(first, "--create-topics")
    steps = [PARSE, {"delete_record": {"field": "body.user", "value": "ann"}}, encrypt, WRITE]
    report = workers.start("purge", workers.pipeline(source, target, steps=steps, **stated), "--yes").exits(0)
    assert "destroying keys erases the encrypted fields of 1" in report.stdout
