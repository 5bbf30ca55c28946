"""Lookup tables that change while the worker runs."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from tests.formats.avro.support import record
from tests.jobs.support import open_transaction
from tests.servers.client import unique


class Asking:
    def __init__(self, kafka, workers, **lookup):
        self.kafka, self.source, self.target = kafka, kafka.topic(), kafka.topic()
        steps = [{"lookup": {"match": "k", "into": "row", **lookup}}]
        self.pipeline = workers.pipeline(self.source, self.target, steps=steps)

    def ask(self, key):
        self.kafka.write(self.source, [json.dumps({"k": key}).encode()])

    def answer(self, worker):
        asked = self.kafka.ends(self.source)
        worker.until(lambda: self.kafka.committed(self.pipeline.stem, self.source) == asked)
        return self.kafka.records(self.target)[-1].get("row")


def test_a_file_reloads_through_a_swapped_link_and_a_bad_one_keeps_the_old_rows(kafka, workers, tmp_path):
    def publish(text):
        (version := tmp_path / unique("..version")).mkdir()
        (version / "sites.csv").write_text(text)
        (tmp_path / "..next").symlink_to(version)
        (tmp_path / "..next").replace(tmp_path / "..data")

    publish("id,city\n1,Lyon\n")
    (tmp_path / "sites.csv").symlink_to("..data/sites.csv")
    asking = Asking(kafka, workers, file="sites.csv", by="id", fields=["city"])
    worker = workers.start("run", asking.pipeline).ready()
    for text, event, stale in (
        ("id,city\n1,Nice\n2,Metz\n", "reloaded", 0),
        ("id,city\n1,a,b\n", "has 3 cells", 1),
        ("id,city\n", "has no rows", 1),
    ):
        publish(text)
        worker.until(lambda event=event: event in worker.stderr)
        asking.ask(1)
        assert asking.answer(worker) == {"city": "Nice"}
        assert worker.metric("tailrace_lookup_table_stale") == stale
    assert [
        worker.metric(f"tailrace_lookup_{name}") for name in ("table_rows", "hits_total", "misses_total")
    ] == [2, 3, 0]


def test_a_topic_is_loaded_before_the_first_record_and_then_followed(kafka, workers):
    table = kafka.topic(partitions=3, cleanup_policy="compact")
    kafka.write(table, ({"key": str(n), "value": json.dumps({"n": n})} for n in range(50_000)))
    asking = Asking(kafka, workers, topic=table)
    asking.ask(49_999)
    worker = workers.start("run", asking.pipeline)
    assert asking.answer(worker) == {"n": 49_999}

    kafka.write(
        table, [{"key": "1", "value": None}, {"key": "2", "value": "CANARY"}, {"key": "new", "value": "{}"}]
    )
    worker.until(lambda: worker.metric("tailrace_lookup_table_errors_total") == 1)
    worker.until(lambda: worker.metric("tailrace_lookup_table_rows") == 49_999)
    for key, row in ((1, None), (2, None), ("new", {})):
        asking.ask(key)
        assert asking.answer(worker) == row
    assert "CANARY" not in worker.stop().stderr


def test_a_row_that_was_acknowledged_before_its_record_is_never_missed(kafka, workers):
    table = kafka.topic(partitions=2, cleanup_policy="compact")
    asking, producer = Asking(kafka, workers, topic=table), kafka.producer(linger_ms=0)
    worker = workers.start("run", asking.pipeline).ready()
    for number in range(300):
        producer.produce(table, key=str(number), value=json.dumps({"n": number}))
        producer.flush()
        producer.produce(asking.source, json.dumps({"k": number}))
    producer.flush()
    asking.answer(worker)
    assert [record.get("row") for record in kafka.records(asking.target)] == [{"n": n} for n in range(300)]


def test_a_miss_waits_until_the_topic_can_be_read_to_its_end(kafka, workers):
    table = kafka.topic(cleanup_policy="compact")
    asking = Asking(kafka, workers, topic=table)
    worker = workers.start("run", asking.pipeline).ready()
    other = open_transaction(kafka, table)
    kafka.write(table, [{"key": "7", "value": '{"tier":"gold"}'}])
    asking.ask(7)
    worker.until(lambda: worker.metric("tailrace_ready") == 0)
    assert "has not been read to its end" in worker.stderr
    other.abort_transaction()
    assert asking.answer(worker) == {"tier": "gold"}
    asking.ask("other")
    assert asking.answer(worker) is None


def test_a_topic_that_is_deleted_and_made_again_is_loaded_afresh(kafka, workers):
    table = kafka.topic(partitions=2, cleanup_policy="compact")
    kafka.write(table, [{"key": key, "value": '{"version":1}'} for key in "aab"])
    asking = Asking(kafka, workers, topic=table)
    worker = workers.start("run", asking.pipeline).ready()

    kafka.delete(table)
    worker.until(lambda: worker.metric("tailrace_lookup_table_stale") == 1)
    kafka.create(table, cleanup_policy="compact")
    kafka.write(table, [{"key": key, "value": '{"version":2}'} for key in "bcccc"])
    worker.until(lambda: len(worker.logs("table loaded")) == 2)
    worker.until(lambda: worker.metric("tailrace_lookup_table_rows") == 2)
    for key, row in (("a", None), ("b", {"version": 2})):
        asking.ask(key)
        assert asking.answer(worker) == row
    assert worker.metric("tailrace_lookup_table_stale") == 0


@pytest.fixture
def keyed_table(kafka, workers, registry_url):
    """Makes a topic in which the key 603 has a row, and the key 604 has had one."""
    workers.settings["schema_registry_url"] = registry_url
    client = SchemaRegistryClient({"url": registry_url})

    def make(key, avro=None):
        topic = kafka.topic(cleanup_policy="compact")
        keys = [key(603), key(604)]
        if avro:
            write = AvroSerializer(client, json.dumps(avro), conf={"subject.name.strategy.type": "TOPIC"})
            keys = [write(each, SerializationContext(topic, "key")) for each in keys]
        rows = [{"key": each, "value": '{"tier":"gold"}'} for each in keys]
        kafka.write(topic, [*rows, {"key": keys[1], "value": None}])
        return topic

    return make


def test_a_key_of_one_field_matches_its_value_in_every_format(kafka, workers, keyed_table):
    connect = '{"schema":{"type":"struct"},"payload":{"id":%d}}'
    tables = [
        *[(form, keyed_table('{"id":%d}'.__mod__)) for form in ("text", "json", "bytes")],
        *[("text", keyed_table(form.__mod__)) for form in ('"%d"', "Struct{id=%d}", connect, "%d.0")],
        ("avro", keyed_table(lambda id: {"id": id}, record("Key", id="int"))),
        ("avro", keyed_table(lambda id: id, {"type": "long"})),
    ]
    steps = [
        {"lookup": {"topic": topic, "key_format": form, "match": "id", "into": f"row{n}"}}
        for n, (form, topic) in enumerate(tables)
    ]
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, ['{"id":603}', '{"id":604}'])
    workers.catch_up(workers.pipeline(source, target, steps=steps))
    assert kafka.records(target) == [
        {"id": 603, **{f"row{n}": {"tier": "gold"} for n in range(len(tables))}},
        {"id": 604},
    ]


def test_keys_that_can_never_match_fail_the_record_and_say_why(kafka, workers, keyed_table):
    pairs = keyed_table('{"id":%d,"shop":"CANARY"}'.__mod__)
    cases = [
        ({"topic": pairs}, "each has 2 fields"),
        ({"topic": pairs, "key_format": "json"}, "each has 2 fields"),
        ({"topic": keyed_table(lambda id: id.to_bytes(8))}, "set `key_format`"),
        ({"topic": keyed_table(lambda id: {"id": id}, record("Key", id="int"))}, "key_format"),
    ]
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    whole_key = {"topic": pairs, "key_format": "json", "match": "named_struct('id', id, 'shop', 'CANARY')"}
    lookups = [{"match": f"id{n}", **lookup} for n, (lookup, _) in enumerate(cases)]
    kafka.write(source, [*(f'{{"id{n}":603}}' for n in range(len(cases))), '{"id":603}'])
    steps = [{"lookup": {"into": "row", **lookup}} for lookup in (*lookups, whole_key)]
    workers.catch_up(workers.pipeline(source, target, steps=steps, dead_letter={"topic": letters}))
    assert kafka.records(target) == [{"id": 603, "row": {"tier": "gold"}}]
    for letter, (_, reason) in zip(kafka.values(letters), cases, strict=True):
        assert b"LOOKUP_KEY" in letter
        assert reason.encode() in letter
        assert b"CANARY" not in letter


def test_a_key_of_several_fields_is_matched_in_their_order_or_by_their_names(kafka, workers, keyed_table):
    table = keyed_table('{"id":%d,"shop":"a"}'.__mod__)
    lookups = [
        {"match": ["id", "shop"], "into": "x"},
        {"by": ["shop", "id"], "match": ["shop", "id"], "into": "y"},
    ]
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, ['{"id":603,"shop":"a"}', '{"id":604,"shop":"a"}'])
    workers.catch_up(
        workers.pipeline(source, target, steps=[{"lookup": {"topic": table, **each}} for each in lookups])
    )
    assert [(each.get("x"), each.get("y")) for each in kafka.records(target)] == [
        ({"tier": "gold"},) * 2,
        (None, None),
    ]
