"""Change events and batches through `run`, `replay` and `purge`. Debezium's messages are real recordings."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.examples.catalog import SHIPPED, Example
from tests.formats.avro.support import record, remove
from tests.offline import batch, engine, sent
from tests.processors.debezium.recordings import every_recording, payload, recorded
from tests.servers.client import unique

EXPLODING = [{"explode": {"field": "readings", "into": "reading"}}]
BY_SENSOR = {"key": {"expression": "reading.id"}, "headers": "keep", "tombstones": "deletes"}


def table(messages):
    """What compaction leaves."""
    rows = {payload(each.key())["id"]: payload(each.value()) for each in messages}
    return {key: row for key, row in rows.items() if row}


@every_recording
def test_the_example_copies_what_debezium_really_writes(kafka, workers, format):
    prefix = unique("example")
    pipeline = Example("", (SHIPPED / "database-tables.yaml").read_text()).under(prefix)
    pipeline["input"]["format"] = format
    (file := workers.folder / "tables.yaml").write_text(json.dumps(pipeline))
    for name in ("db.shop.customers", "db.shop.orders"):
        kafka.create(f"{prefix}-{name}")
        messages = [{"key": key, "value": value} for topic, key, value in recorded(format) if topic == name]
        kafka.write(f"{prefix}-{name}", messages)
    workers.catch_up(file, "--create-topics")

    customers, orders = (kafka.read(f"{prefix}-clean.{name}") for name in ("customers", "orders"))
    first, moved = table(customers).values()
    assert (first["id"], first["country"], moved) == (1, "SE", {"id": 20, "country": None, "settings": None})
    assert "dark" in str(first["settings"])
    assert [*table(orders)] == [100]
    written = b"".join(each.value() or b"" for each in customers + orders)
    assert not [
        word for word in (b"example.org", b"Customer ", b"1111", b"email", b"born") if word in written
    ]
    assert [letter["error"] for letter in kafka.records(f"{prefix}-database-tables.failed")] == ["TRUNCATED"]


@every_recording
def test_every_recorded_message_is_understood(format):
    _, keys, values = zip(*recorded(format), strict=True)
    pipeline = {"input": {"topic": "in", "format": format}, "steps": [{"unwrap": "debezium"}]}
    outcome = engine(pipeline).process(batch(values, keys))
    assert (outcome.failures, len(outcome.deleted_rows), len(outcome.skipped_rows)) == ([], 3, 18)
    assert [payload(value)["id"] for _, value in sent(outcome)["out"] if value] == [1, 2, 100, 3, 101, 1, 20]


@every_recording
@pytest.mark.parametrize(
    ("key", "erased"),
    [
        ("id", b"101"),
        *((column, None) for column in ("customer_id", "reference", "contact_email", "placed_at")),
    ],
)
def test_a_delete_of_which_only_the_primary_key_is_logged(format, key, erased):
    [(_, message_key, value)] = [
        each for each in recorded(format) if each[0] == "db.shop.orders" and b'"op":"d"' in (each[2] or b"")
    ]
    output = {"key": {"expression": f"string({key})"}, "compacted": True, "tombstones": "deletes"}
    pipeline = {"input": {"topic": "in", "format": format}, "steps": [{"unwrap": "debezium"}], **output}
    outcome = engine(pipeline).process(batch([value], [message_key]))
    assert sent(outcome) == ({"out": [(erased, None)]} if erased else {})
    assert [each.error for each in outcome.failures] == ([] if erased else ["DELETE_WITHOUT_KEY"])


def test_avro_events_become_rows_that_confluents_reader_takes(kafka, workers, registry_url):
    row = record("Value", id="int", email="string", tags={"type": "array", "items": "string"})
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    registry, naming = SchemaRegistryClient({"url": registry_url}), {"subject.name.strategy.type": "TOPIC"}
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    write = AvroSerializer(registry, json.dumps(envelope), conf=naming)
    given = {"id": 7, "email": "a@example.org", "tags": ["x", "y"]}
    events = [("c", None, given), ("t", None, None), ("d", given, None)]
    context = SerializationContext(source, MessageField.VALUE)
    kafka.write(source, [write({"op": op, "before": old, "after": new}, context) for op, old, new in events])
    pipeline = workers.pipeline(
        {"topic": source, "format": "avro"},
        target,
        steps=[
            {"unwrap": {"debezium": {"full_rows": True}}},
            {"explode": {"field": "tags", "into": "tag"}},
            remove("email"),
        ],
        key={"expression": "concat(id, tag)"},
        headers={"set": {"row": "(id)"}},
        tombstones="deletes",
        dead_letter={"topic": (letters := kafka.topic())},
    )
    workers.catch_up(pipeline, schema_registry_url=registry_url)
    read = AvroDeserializer(registry, conf=naming)
    assert [(each.key(), read(each.value()), each.headers()) for each in kafka.read(target)] == [
        (b"7x", {"id": 7, "tag": "x"}, [("row", b"7")]),
        (b"7y", {"id": 7, "tag": "y"}, [("row", b"7")]),
        (b"7x", None, None),
        (b"7y", None, None),
    ]
    # Only the broker has said that the output is compacted.
    assert [letter["error"] for letter in kafka.records(letters)] == ["TRUNCATED"]


def test_a_failed_batch_gets_one_letter_and_is_replayed_whole(kafka, workers):
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    batches = [[1, 2], [3, "CANARY", 4], [], [5]]
    kafka.write(source, [json.dumps([{"n": n} for n in each]) for each in batches])
    steps = [{"explode": {"field": "all"}}, {"unwrap": {"field": "all"}}]
    given, keys = {"topic": source, "root": "all"}, {"dead_letter": {"topic": letters}}
    pipeline = workers.pipeline(given, target, steps=[*steps, {"filter": "n > 0"}], **keys)
    worker = workers.start("run", pipeline).ready()
    worker.until(lambda: worker.metric("tailrace_records_skipped_total") == 1)
    worker.stop()
    assert [each["n"] for each in kafka.records(target)] == [1, 2, 5]
    [letter] = kafka.values(letters)
    assert b"CANARY" not in letter
    workers.start("replay", workers.pipeline(given, target, name=pipeline.stem, steps=steps, **keys)).exits(0)
    assert [each["n"] for each in kafka.records(target)] == [1, 2, 5, 3, "CANARY", 4]


def test_large_batches_are_written_once_through_a_kill(kafka, workers):
    source, target = kafka.topic(partitions=2), kafka.topic(partitions=2)
    numbers = range(120_000)
    batches = [json.dumps({"readings": [*numbers[start : start + 6_000]]}) for start in numbers[::6_000]]
    kafka.write(source, batches)
    pipeline = workers.pipeline(source, target, steps=EXPLODING, batch={"max_records": 2})
    worker = workers.start("run", pipeline, instance_id="only")
    worker.until(lambda: sum(kafka.ends(target).values()) > 15_000)
    worker.kill()
    workers.catch_up(pipeline, instance_id="only")
    assert sorted(each["reading"] for each in kafka.records(target)) == [*numbers]


@pytest.mark.parametrize(
    ("place", "rule", "left"),
    [
        (1, {"field": "reading.owner", "value": "CANARY"}, [2, 3]),
        (0, {"field": "readings.owner", "value": "CANARY"}, [3]),
    ],
)
def test_purge_erases_the_records_that_a_rule_would_have_taken(kafka, workers, place, rule, left):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    batches = [[{"id": 1, "owner": "CANARY"}, {"id": 2, "owner": "b"}], [{"id": 3, "owner": "c"}]]
    kafka.write(source, [json.dumps({"readings": each}) for each in batches])
    workers.catch_up(pipeline := workers.pipeline(source, target, steps=EXPLODING, **BY_SENSOR))
    steps = [*EXPLODING[:place], {"delete_record": rule}, *EXPLODING[place:]]
    ruled = workers.pipeline(source, target, name=pipeline.stem, steps=steps, **BY_SENSOR)
    workers.start("purge", ruled, "--yes").exits(0)
    latest = {each.key(): each.value() for each in kafka.read(target)}
    assert [int(key) for key, value in latest.items() if value] == left


@pytest.mark.parametrize("hidden", [[], [remove("email")]])
def test_purge_goes_by_the_rules_below_an_unwrap(kafka, workers, hidden):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    messages = [{"key": k, "value": v} for topic, k, v in recorded("json") if topic == "db.shop.customers"]
    kafka.write(source, messages)
    unwrap, keys = {"unwrap": "debezium"}, {"key": "keep", "headers": "keep"}
    workers.catch_up(pipeline := workers.pipeline(source, target, steps=[unwrap, *hidden], **keys))
    assert "nothing to purge by" in workers.start("purge", pipeline).exits(2).stderr
    rule = {"delete_record": {"field": "email", "value": "c1@example.org"}}
    ruled = workers.pipeline(source, target, name=pipeline.stem, steps=[unwrap, rule, *hidden], **keys)
    workers.start("purge", ruled, "--yes").exits(0)
    assert [*table(kafka.read(target))] == [20]
