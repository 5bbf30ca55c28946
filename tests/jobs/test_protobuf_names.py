"""Aliases, ambiguous indexes and Any, through `run` and `purge` on a real broker and registry."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.schema_registry import Schema

from tests.formats.protobuf.support import PROTO3, remove
from tests.formats.protobuf.test_aliases import CONSENT
from tests.formats.protobuf.test_any import CARD, CARDS, ORDER, WITHOUT_PIN, shown
from tests.formats.protobuf.test_indexes import BODY, OUTER
from tests.jobs.test_protobuf import Topics
from worker.formats.framing import prefix_for


@pytest.fixture
def topics(kafka, workers, registry_url):
    return Topics(kafka, workers, registry_url)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "input_expires"),
    [({"field": "state", "value": "WITHDRAWN"}, True), ({"condition": "state = 'WITHDRAWN'"}, False)],
)
def test_an_alias_is_erased_from_every_output(topics, kafka, workers, rule, input_expires):
    plain, hashed = (kafka.topic(cleanup_policy="compact") for _ in range(2))
    hashing = {"field_replacer": {"field": "state", "expression": "pseudonym(_value)"}}
    outputs = [topics.target, {"topic": plain, "format": "json"}, {"topic": hashed, "steps": [hashing]}]

    def pipeline(*steps):
        source = {"topic": topics.source, "format": "protobuf"}
        return workers.pipeline(source, *outputs, name=topics.name, steps=steps, key="keep", headers="keep")

    topics.write(CONSENT, "state: WITHDRAWN", key="a")
    topics.write(CONSENT, 'note: "REVOKED"', key="b")
    workers.catch_up(pipeline())
    if input_expires:
        kafka.delete_before(TopicPartition(topics.source, 0, 2))
    workers.start("purge", erasing := pipeline({"delete_record": rule}), "--yes").exits(0)
    topics.write(CONSENT, "state: WITHDRAWN", key="c")
    workers.catch_up(erasing)
    for topic in (topics.target, plain, hashed):
        latest = {message.key(): message.value() for message in kafka.read(topic)}
        assert [key for key, value in latest.items() if value is not None] == [b"b"]


def test_javas_indexes_fail_until_they_are_stated_and_an_any_is_opened(topics, kafka, workers):
    topics.target, letters = kafka.topic(), {"topic": kafka.topic()}
    topics.write(ORDER, f"detail {CARD}", "shop.Order", CARDS)
    id = topics.client.register_schema(f"{topics.source}-outer", Schema(OUTER, "PROTOBUF"))
    kafka.write(topics.source, [{"key": "k", "value": prefix_for(id) + b"\4\0\2" + BODY}])
    steps, keys = [remove(suffixes=["pin"])], {"dead_letter": letters, "subject_strategy": "topic_record"}
    workers.catch_up(topics.pipeline(*steps, **keys))
    assert topics.read() == [shown(f"detail {WITHOUT_PIN}")]
    assert [letter["error"] for letter in kafka.records(letters["topic"])] == ["AMBIGUOUS_MESSAGE"]

    workers.start("replay", topics.pipeline(*steps, source={"message_indexes": "java"}, **keys)).exits(0)
    card = kafka.values(topics.target)[1]
    assert (card[5:], "message Card" in topics.schema(card)) == (b"\4\0\0", True)


def test_a_purge_finds_confluents_decimal_at_any_scale(topics, kafka, workers):
    schema = PROTO3 + 'import "confluent/type/decimal.proto"; message Order {confluent.type.Decimal id = 1;}'
    schema_id = topics.client.register_schema(f"{topics.source}-value", Schema(schema, "PROTOBUF"))
    for key, digits, scale in (("a", 100400, 2), ("b", 1004, 0), ("c", 1004, 2)):
        decimal = b"\x0a\3" + digits.to_bytes(3) + bytes([0x18, scale])
        value = prefix_for(schema_id) + bytes([0, 0x0A, len(decimal)]) + decimal
        kafka.write(topics.source, [{"key": key, "value": value}])
    workers.catch_up(topics.pipeline())
    kafka.delete_before(TopicPartition(topics.source, 0, 3))
    workers.start("purge", topics.pipeline({"delete_record": {"field": "id", "value": 1004}}), "--yes").exits(
        0
    )
    latest = {message.key(): message.value() for message in kafka.read(topics.target)}
    assert [key for key, value in latest.items() if value is not None] == [b"c"]
