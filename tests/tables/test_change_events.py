"""Lookup topics that hold Debezium's change events."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from tests.formats.avro.support import record
from tests.offline import engine
from tests.tables.support import FedTables, rows_of
from worker.formats.unavailable import PLACEHOLDER
from worker.tables.layout import BadRow


def event(op, number, **columns):
    after = None if op == "d" else {"id": number, **columns}
    return json.dumps({"id": number}), {"before": None, "after": after, "source": {}, "op": op}


def unwrapping(tables, **options):
    lookup = {"topic": "t", "unwrap": "debezium", "match": "k", "into": "row", **options}
    pipeline = engine({"steps": [{"lookup": lookup}]}, tables=tables)
    return lambda *keys: rows_of(pipeline, [{"k": key} for key in keys])


@pytest.mark.parametrize("options", [{}, {"as_of": "_kafka.timestamp", "history": "1d"}])
def test_events_add_change_and_remove_rows(options):
    tables = FedTables(
        [event("r", 1, n=1), event("c", 2, n=2), event("u", 2, n=3), event("c", 3), event("d", 3)]
    )
    ask = unwrapping(tables, fields="n", **options)
    assert ask(1, 2, 3) == [{"n": 1}, {"n": 3}, None]
    tables.send(None, {"source": {}, "op": "t"})
    assert ask(1, 2) == [None, None]


def test_a_value_that_an_update_leaves_out_comes_from_the_earlier_row_or_fails_the_record():
    events = [event("c", 1, n=1, bio="long"), *(event("u", key, n=2, bio=PLACEHOLDER) for key in (1, 2))]
    assert unwrapping(FedTables(events))(1, 2) == [{"id": 1, "n": 2, "bio": "long"}, "LOOKUP_ROW"]
    assert unwrapping(FedTables(events), fields="n")(1, 2) == [{"n": 2}] * 2


def test_a_topic_without_events_fails_the_records():
    tables = FedTables([])
    ask = unwrapping(tables)
    with pytest.raises(BadRow, match="connect-json"):
        tables.send("1", {"schema": {}, "payload": event("c", 1)[1]})
    assert ask(1) == ["LOOKUP_KEY"]


def test_the_row_of_an_avro_event_gives_the_outputs_schema_its_fields(kafka, workers, registry_url):
    client, conf = SchemaRegistryClient({"url": registry_url}), {"subject.name.strategy.type": "TOPIC"}
    table, source, target = kafka.topic(cleanup_policy="compact"), kafka.topic(), kafka.topic()

    def written(topic, schema, value):
        return AvroSerializer(client, json.dumps(schema), conf=conf)(
            value, SerializationContext(topic, "value")
        )

    row = record("Value", id="int", tier=["null", "string"])
    envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string")
    events = [event("c", 1, tier="gold"), event("c", 2, tier=None), event("d", 2)]
    kafka.write(table, [{"key": key, "value": written(table, envelope, value)} for key, value in events])
    kafka.write(source, [written(source, record("Order", k="int"), {"k": key}) for key in (1, 2)])
    lookup = {"topic": table, "format": "avro", "unwrap": "debezium", "match": "k", "into": "row"}
    lookup |= {"as_of": "current_timestamp()", "history": "1h", "wait": "100ms"}
    pipeline = workers.pipeline({"topic": source, "format": "avro"}, target, steps=[{"lookup": lookup}])
    workers.catch_up(pipeline, schema_registry_url=registry_url)
    read, context = AvroDeserializer(client, conf=conf), SerializationContext(target, "value")
    assert [read(value, context)["row"] for value in kafka.values(target)] == [
        {"id": 1, "tier": "gold"},
        None,
    ]
