"""Records that an erasure rule could miss, through `run` and `purge` on a real broker."""

import json

from confluent_kafka import TopicPartition

from tests.jobs.support import HASHING


def write(kafka, topic, records):
    kafka.write(topic, [{"key": str(key), "value": json.dumps(value)} for key, value in enumerate(records)])


def test_only_what_the_rules_could_judge_is_published(kafka, workers):
    source, target, requests, failed = (kafka.topic() for _ in range(4))
    kafka.write(requests, [{"key": "7", "value": "{}"}])
    missed = [
        {"userId": 7},
        {"customer": 7},
        {"user_id": {"digits": "Bw=="}},
        {"op": "c", "after": {"user_id": 7}},
        {"user_id": 8, "emailAddress": "CANARY"},
        {"user_id": 8, "site.debug_x": "CANARY"},
    ]
    judged = [{"user_id": 8, "USER_ID": 7}, {"user_id": None, "t": 1700000000, "T": 20, "email_address": "x"}]
    write(kafka, source, [*missed, *judged])
    steps = [
        {"delete_record": {"field": "user_id", "values_from": {"topic": requests}}},
        {"field_remover": {"remove": {"names": ["email_address"], "prefixes": ["debug_"]}}},
        {"field_replacer": {"field": "T", "expression": "T * 2"}},
    ]
    keys = {"steps": steps, "key": "keep", "headers": "drop", "dead_letter": {"topic": failed}}
    workers.catch_up(workers.pipeline(source, target, **keys))
    assert kafka.records(target) == [{"user_id": None, "t": 1700000000, "T": 40}]
    assert [b"RULE_WOULD_MISS" in letter for letter in kafka.values(failed)] == [True] * len(missed)


def test_a_purge_finds_the_digest_in_either_twin(kafka, workers):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    write(kafka, source, [{"ID": "c-7", "id": "c-8"}, {"ID": "c-9", "id": "c-8"}])
    steps = [{"field_replacer": {"field": "id", "expression": "pseudonym(_value)"}}]
    workers.catch_up(pipeline := workers.pipeline(source, target, **HASHING | {"steps": steps}))
    kafka.delete_before(TopicPartition(source, 0, kafka.ends(source)[0]))
    steps.insert(0, {"delete_record": {"field": "id", "value": "c-7"}})
    pipeline = workers.pipeline(source, target, name=pipeline.stem, **HASHING | {"steps": steps})
    workers.start("purge", pipeline, "--yes").exits(0)
    published = kafka.read(target)
    assert [message.key() for message in published if message.value() is None] == [published[0].key()]
