"""`run` and `purge` through `when`, `merge`, `flatten` and selections, on a real broker."""

import json

import pytest
from confluent_kafka import TopicPartition

from tests.servers.client import unique


def test_a_flat_output_is_erased_by_its_contents_after_the_input_has_expired(kafka, workers):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    steps = [
        {"field_replacer": {"fields": {"suffixes": ["id"]}, "expression": "pseudonym(_value)"}},
        {"when": "user.age < 18", "field_remover": {"remove": {"names": ["user.town"]}}},
        {"merge": {"field": "data"}},
        {"flatten": {}},
    ]
    ages = {"u1001": 9, "u1002": 40, "u1003": 12}
    records = [{"user": {"id": id, "age": age, "town": "Lyon"}, "data": {"n": 1}} for id, age in ages.items()]
    kafka.write(source, [{"key": str(row), "value": json.dumps(value)} for row, value in enumerate(records)])
    stated = {"key": "keep", "headers": "drop"}
    workers.catch_up(workers.pipeline(source, target, steps=steps, **stated))
    written = kafka.records(target)
    assert [list(record) for record in written[:2]] == [
        ["user_id", "user_age", "n"],
        ["user_id", "user_age", "user_town", "n"],
    ]
    assert not {record["user_id"] for record in written} & ages.keys()

    kafka.delete_before(TopicPartition(source, 0, 3))
    rule = {"delete_record": {"field": "user.id", "value": "u1002"}}
    workers.start("purge", workers.pipeline(source, target, steps=[rule, *steps], **stated), "--yes").exits(0)
    assert [message.key() for message in kafka.read(target) if message.value() is None] == [b"1"]


def test_a_destroyed_key_does_not_erase_the_records_that_a_condition_left_plain(kafka, workers):
    source, target, keys = kafka.topic(), kafka.topic(), kafka.topic(cleanup_policy="compact")
    workers.settings |= {"wrapping_secret": "a-wrapping-secret-for-the-tests"}
    encryptor = {"fields": {"suffixes": ["id", "name"]}, "subject": "id", "keys": keys}
    steps = [{"when": "private", "field_encryptor": encryptor}, {"flatten": {}}]
    people = [("u1001", True), ("u1002", True), ("u1002", False)]
    records = [{"id": id, "private": private, "user": {"name": "Ada"}} for id, private in people]
    kafka.write(source, [{"key": str(row), "value": json.dumps(value)} for row, value in enumerate(records)])
    stated = {"key": "keep", "headers": "drop"}
    workers.catch_up(workers.pipeline(source, target, steps=steps, **stated))
    assert [record["user_name"] == "Ada" for record in kafka.records(target)] == [False, False, True]

    def purge(subject):
        rule = {"delete_record": {"field": "id", "value": subject}}
        return workers.start(
            "purge", workers.pipeline(source, target, steps=[rule, *steps], **stated), "--yes"
        )

    assert "1 destroyed" in purge("u1001").exits(0).stdout
    assert "not erased" in purge("u1002").exits(1).stdout


@pytest.mark.parametrize("spread", [{"merge": {"field": "vals"}}, {"flatten": {}}])
def test_the_entries_of_an_object_are_erased_after_the_input_has_expired(kafka, workers, spread):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    steps = [{"explode": {"field": "vals"}}, spread]
    name = "key" if "merge" in spread else "vals_key"
    stated = {"key": {"expression": f"concat(_kafka.key, {name})"}, "tombstones": "deletes"}
    records = [{"id": id, "vals": {"a": 1, "b": 2}} for id in ("u1001", "u1002")]
    kafka.write(source, [{"key": str(row), "value": json.dumps(value)} for row, value in enumerate(records)])
    workers.catch_up(workers.pipeline(source, target, steps=steps, **stated))

    kafka.delete_before(TopicPartition(source, 0, 2))
    rule = {"delete_record": {"field": "id", "value": "u1002"}}
    workers.start("purge", workers.pipeline(source, target, steps=[rule, *steps], **stated), "--yes").exits(0)
    assert sorted(message.key() for message in kafka.read(target) if not message.value()) == [b"1a", b"1b"]


def test_a_subject_is_not_erased_while_a_topic_has_its_name(kafka, workers):
    source, prefix = kafka.topic(cleanup_policy="compact"), unique("users")
    output = {"topic": {"expression": f"concat('{prefix}.', _kafka.key)", "matches": rf"{prefix}\..+"}}
    kafka.write(source, [{"key": id, "value": json.dumps({"id": id})} for id in ("u1001", "u1002")])
    workers.catch_up(workers.pipeline(source, output), "--create-topics")
    pipeline = workers.pipeline(source, output, steps=[{"delete_record": {"field": "id", "value": "u1002"}}])

    receipt = json.loads(workers.start("purge", pipeline, "--yes", "--json").exits(1).stdout)
    assert [subject["result"] for subject in receipt["subjects"]] == ["not erased"]
    assert [topic["subjects_shown_in"] for topic in receipt["topics"]] == [[], ["_kafka.topic"]]
    kafka.delete(f"{prefix}.u1002")
    workers.start("purge", pipeline, "--yes").exits(0)
