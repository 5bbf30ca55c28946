"""`root` on an output, through a worker and a purge."""

import json
import struct

import pytest

INNER = {
    "type": "record",
    "name": "Inner",
    "fields": [{"name": "n", "type": "int"}, {"name": "pin", "type": "string"}],
}
AVRO = {
    "type": "record",
    "name": "Outer",
    "fields": [{"name": "id", "type": "string"}, {"name": "a", "type": ["null", INNER]}],
}
PROTO = 'syntax = "proto3"; message Outer { string id = 1; Inner a = 2; } message Inner { int32 n = 1; string pin = 2; }'


@pytest.mark.parametrize(
    ("format", "file", "schema"), [("avro", "a.avsc", json.dumps(AVRO)), ("protobuf", "a.proto", PROTO)]
)
def test_a_nested_record_becomes_the_message_with_its_own_schema(
    kafka, workers, registry_url, format, file, schema
):
    source, typed, inner, back, letters = (kafka.topic() for _ in range(5))
    (workers.folder / file).write_text(schema)
    workers.settings["schema_registry_url"] = registry_url
    kafka.write(source, ['{"id":"x","a":{"n":1,"pin":"1234"}}', '{"id":"y"}'])
    message = {"message": "Outer"} if format == "protobuf" else {}
    workers.catch_up(workers.pipeline(source, typed, format=format, schema=file, **message))
    steps = [{"field_remover": {"remove": {"names": ["a.pin"]}}}]
    delivery = {"key": {"expression": "id"}, "headers": "drop", "tombstones": "none", "root": "a"}
    workers.catch_up(
        workers.pipeline(
            {"topic": typed, "format": format}, inner, steps=steps, dead_letter={"topic": letters}, **delivery
        )
    )
    workers.catch_up(workers.pipeline({"topic": inner, "format": format}, back, format="json"))
    assert [(message.key(), message.value()) for message in kafka.read(back)] == [(b"x", b'{"n":1}')]
    assert [letter["error"] for letter in kafka.records(letters)] == ["NULL_ROOT"]


def test_a_purge_erases_text_by_its_value_by_the_input_and_by_a_long_key(kafka, workers):
    source, requests = kafka.topic(), kafka.topic(cleanup_policy="compact")
    names, notes, keyed = (kafka.topic(cleanup_policy="compact") for _ in range(3))
    long = struct.Struct(">q").pack
    kafka.write(source, [{"key": long(id), "value": f"{id} note"} for id in (7, 8)])

    def erased_by(field):
        return [{"delete_record": {"field": field, "values_from": {"topic": requests, "key_format": "long"}}}]

    pipeline = workers.pipeline(
        {"topic": source, "format": "text", "key_format": "long"},
        {"topic": names, "root": "who", "steps": erased_by("who")},
        {"topic": notes, "root": "note", "steps": erased_by("who")},
        {"topic": keyed, "root": "note", "steps": erased_by("_kafka.key")},
        steps=[
            {"field_adder": {"field": "who", "expression": "split_part(value, ' ', 1)"}},
            {"field_adder": {"field": "note", "expression": "split_part(value, ' ', 2)"}},
        ],
        format="text",
    )
    workers.catch_up(pipeline)
    kafka.write(requests, [{"key": long(7), "value": "{}"}])
    receipt = json.loads(workers.start("purge", pipeline, "--yes", "--json").exits(0).stdout)
    assert [topic["judged_by"] for topic in receipt["topics"]] == [["value"], ["input"], ["value"]]
    for topic in (names, notes, keyed):
        assert [message.key() for message in kafka.read(topic) if message.value() is None] == [long(7)]
