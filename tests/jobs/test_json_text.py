"""JSON inside text, from a real broker's input to its purge."""

import json

from confluent_kafka import TopicPartition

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
