"""A record that fails reaches no output, is never skipped, and is never quoted."""

import json
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic

from tests.servers.client import eventually
from tests.servers.raw import write_with_header_name

DIVIDING = [{"field_adder": {"field": "x", "expression": "1 / n"}}]


def test_every_kind_of_failure_gets_a_letter_and_no_canary_gets_out(kafka, workers):
    source = kafka.topic(message_timestamp_after_max_ms=2**50)
    wide, letters = kafka.topic(), kafka.topic(max_message_bytes=2000)
    narrow = kafka.topic(max_message_bytes=2000, cleanup_policy="compact")
    good = {"key": "CANARY", "value": '{"n":1,"CANARY":1}', "headers": [("h", b"CANARY")]}
    bad = {
        "INVALID_JSON": {"key": None, "headers": None, "value": '{"pin":"CANARY",}'},
        "CAST_INVALID_INPUT": {"value": '{"n":"CANARY"}'},
        "INVALID_TEXT": {"key": b"CANARY\xff"},
        "MESSAGE_TOO_LARGE": {"value": json.dumps({"n": 1, "s": "CANARY" * 1000})},
        "RECORD_TOO_LARGE": {"value": json.dumps({"n": 1, "s": "CANARY" * 3000})},
        "NULL_KEY": {"key": None},
        "INVALID_TIMESTAMP": {"timestamp": int(time.time() + 7200) * 1000},
    }
    kafka.write(source, [good, *(good | each for each in bad.values())])
    write_with_header_name(kafka.address, source, b"CANARY\xff", b'{"n":1}')
    kafka.write(source, [good])
    errors = [*bad, "INVALID_HEADER"]
    pipeline = workers.pipeline(
        source,
        wide,
        {
            "topic": narrow,
            "steps": DIVIDING,
            "key": {"expression": "pseudonym(_kafka.key)"},
            "headers": "keep",
        },
        dead_letter={"topic": letters},
    )
    secrets = {"hash_secret": "CANARY" * 4, "kafka__sasl_password": "CANARY", "kafka__debug": "all"}
    worker = workers.start("run", pipeline, log_level="debug", max_record_bytes=10_000, **secrets)
    worker.until(lambda: worker.metric("tailrace_records_consumed_total") == len(errors) + 2)
    metrics = worker.get("/metrics")[1]
    assert worker.metric("tailrace_records_failed_total") == len(errors)
    worker.stop()

    assert (len(kafka.read(wide)), len(kafka.read(narrow))) == (2, 2)
    found = kafka.records(letters)
    assert [(each["offset"], each["error"]) for each in found] == list(enumerate(errors, 1))
    assert list(found[0]) == ["topic", "partition", "offset", "step", "error", "message"]
    written = repr([(each.key(), each.value(), each.headers()) for each in kafka.read(letters)])
    assert len(worker.logs("librdkafka")) > 100
    assert "CANARY" not in written + metrics + worker.stderr + worker.stdout


@pytest.mark.parametrize("guarantee", ["exactly-once", "at-least-once"])
def test_a_record_that_the_broker_refuses_unforeseen_is_found_among_its_batch(kafka, workers, guarantee):
    source, first, second, letters = (kafka.topic() for _ in range(4))
    pipeline = workers.pipeline(source, first, second, dead_letter={"topic": letters})
    worker = workers.start("run", pipeline, guarantee=guarantee, log_level="debug").ready()
    compacting = ConfigEntry("cleanup.policy", "compact", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", second, incremental_configs=[compacting])
    kafka.admin.incremental_alter_configs([resource])[resource].result()
    eventually(
        lambda: (
            kafka.admin.describe_configs([resource])[resource].result()["cleanup.policy"].value == "compact"
        )
    )

    kafka.write(
        source, [{"key": None if n == 5 else "CANARY", "value": json.dumps({"n": n})} for n in range(8)]
    )
    worker.until(lambda: kafka.committed(pipeline.stem, source) == {0: 8})
    others = [{"n": n} for n in range(8) if n != 5]
    assert [(each["offset"], each["error"]) for each in kafka.records(letters)] == [(5, "INVALID_RECORD")]
    assert {each["n"] for each in kafka.records(second)} == {each["n"] for each in others}
    if guarantee == "exactly-once":
        assert kafka.records(first) == kafka.records(second) == others
    assert "CANARY" not in worker.stop().stderr


@pytest.mark.parametrize("include_record", [False, True])
def test_a_replay_sends_each_failed_record_through_todays_pipeline_once(kafka, workers, include_record):
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    values = ['{"n":0,"early":true}', '{"n":1}', '{"n":0}', "bad"]
    kafka.write(
        source, [{"key": "k", "value": each, "headers": [("h", b"1")], "timestamp": 5} for each in values]
    )
    keys = {"dead_letter": {"topic": letters, "include_record": include_record}}
    pipeline = workers.pipeline(source, target, steps=DIVIDING, **keys)
    workers.catch_up(pipeline)
    kafka.write(letters, [b"not a letter"])
    kafka.delete_before(TopicPartition(source, 0, 1))
    workers.pipeline(source, target, name=pipeline.stem, **keys)

    def replay(*flags, status=0 if include_record else 1):
        return workers.start("replay", pipeline, *flags).exits(status).stdout

    passing = 2 if include_record else 1
    assert f"{passing} would pass, 1 would fail again" in replay("--dry-run")
    assert len(kafka.read(target)) == 1
    report = replay()
    assert f"{passing} replayed, 1 failed again" in report
    assert (f"{source} partition 0, offsets 0" in report) != include_record
    assert "0 replayed, 1 failed again" in replay(status=0)
    _, *late = kafka.read(target)
    assert [json.loads(each.value()) for each in late] == [{"n": 0, "early": True}, {"n": 0}][-passing:]
    assert (late[0].key(), late[0].headers(), late[0].timestamp()[1]) == (b"k", [("h", b"1")], 5)
    assert [json.loads(each)["offset"] for each in kafka.values(letters)[-2:]] == [3, 3]


def test_a_replay_does_not_take_another_record_at_the_same_offset(kafka, workers):
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    kafka.write(source, [{"value": "bad", "timestamp": 5}])
    workers.catch_up(pipeline := workers.pipeline(source, target, dead_letter={"topic": letters}))
    kafka.admin.delete_topics([source])[source].result()
    kafka.admin.create_topics([NewTopic(source, 1, 1)])[source].result()
    kafka.write(source, [b'{"n":1}'])
    assert "1 cannot be replayed" in workers.start("replay", pipeline).exits(1).stdout
    assert kafka.read(target) == []
