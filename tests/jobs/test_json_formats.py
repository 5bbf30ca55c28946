"""JSON Schema and Connect's JSON through the `tailrace` command, on a real broker and registry."""

import json

import jsonschema
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import SerializationContext

from tests.formats.avro.support import add, remove, replace
from tests.formats.connect.support import message, struct, through_connect
from tests.servers.client import unique

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
JSON_TYPES, CONNECT_TYPES = {int: "integer", str: "string"}, {int: "int64", str: "string"}
both = pytest.mark.parametrize("format", ["json-schema", "connect-json"])


def json_schema(record):
    properties = {name: {"type": JSON_TYPES[type(each)]} for name, each in record.items()}
    return {
        "title": "Row",
        "type": "object",
        "properties": properties,
        "required": [*record],
        "additionalProperties": False,
    }


def connect_schema(record):
    return struct("Row", **{name: CONNECT_TYPES[type(each)] for name, each in record.items()})


class Topics:
    def __init__(self, kafka, workers, url):
        self.kafka, self.workers, self.client = kafka, workers, SchemaRegistryClient({"url": url})
        self.source, self.target, self.name = (
            kafka.topic(),
            kafka.topic(cleanup_policy="compact"),
            unique("job"),
        )
        workers.settings["schema_registry_url"] = url

    def serialize(self, format, record, topic, part="value", schema=None, references=()):
        if format == "connect-json":
            return message(connect_schema(record), record)
        registered = Schema(json.dumps(schema or json_schema(record)), "JSON", list(references))
        return JSONSerializer(registered, self.client, conf=BY_TOPIC)(
            record, SerializationContext(topic, part)
        )

    def write(self, format, topic, key, value):
        parts = {"key": key, "value": value}
        self.kafka.write(
            topic, [{part: self.serialize(format, each, topic, part) for part, each in parts.items()}]
        )

    def pipeline(self, format, *steps, source=None, outputs=(), **keys):
        source = {"topic": self.source, "format": format, **(source or {})}
        keys = {"key": "keep", "headers": "keep", **keys}
        return self.workers.pipeline(source, self.target, *outputs, name=self.name, steps=steps, **keys)

    def read(self, format, data, part="value"):
        if data is None or format == "connect-json":
            return data and json.loads(data)["payload"]
        value = JSONDeserializer(None, schema_registry_client=self.client, conf=BY_TOPIC)(
            data, SerializationContext(self.target, part)
        )
        jsonschema.validate(value, json.loads(self.client.get_schema(int.from_bytes(data[1:5])).schema_str))
        return value

    def results(self, format):
        return [
            (self.read(format, each.key(), "key"), self.read(format, each.value()))
            for each in self.kafka.read(self.target)
        ]


@pytest.fixture
def topics(kafka, workers, registry_url):
    return Topics(kafka, workers, registry_url)


def test_json_schema_with_references_and_versions_goes_to_every_kind_of_reader(topics, kafka, workers):
    site, subject = json_schema({"city": "", "zip": ""}) | {"title": "Site"}, unique("site")
    topics.client.register_schema(subject, Schema(json.dumps(site), "JSON"))
    first = {"id": 1, "pin": "CANARY"}
    later = json_schema(first)
    later["properties"]["site"] = {"oneOf": [{"type": "null"}, {"$ref": "site.json"}]}
    second, references = (
        first | {"site": {"city": "Lyon", "zip": "CANARY"}},
        [SchemaReference("site.json", subject, 1)],
    )
    values = [
        topics.serialize("json-schema", first, topics.source),
        topics.serialize("json-schema", second, topics.source, schema=later, references=references),
    ]
    bad = [b"\x00\x7f\xff\xff\xff{}", b'{"pin":"CANARY"}', values[0][:-3], values[0][:5] + b'{"id":"CANARY"}']
    kafka.write(topics.source, [{"key": "k", "value": each} for each in values + bad])
    letters, avro, connect = kafka.topic(), kafka.topic(), kafka.topic()
    outputs = [{"topic": avro, "format": "avro"}, {"topic": connect, "format": "connect-json"}]
    steps = remove("pin", "site.zip"), replace("id", "id * 100")
    workers.catch_up(topics.pipeline("json-schema", *steps, outputs=outputs, dead_letter={"topic": letters}))

    expected = [{"id": 100}, {"id": 100, "site": {"city": "Lyon"}}]
    assert [topics.read("json-schema", each) for each in kafka.values(topics.target)] == expected
    read_avro = AvroDeserializer(topics.client, conf=BY_TOPIC)
    assert [read_avro(each, SerializationContext(avro, "value")) for each in kafka.values(avro)] == expected
    assert [json.loads(each)["payload"] for each in through_connect(kafka.values(connect))] == expected
    errors = [each["error"] for each in kafka.records(letters)]
    assert errors == ["UNKNOWN_SCHEMA", "INVALID_JSON_SCHEMA", "INVALID_JSON", "INVALID_JSON_SCHEMA"]
    assert b"CANARY" not in b"".join(kafka.values(letters))
    registered = topics.client.get_latest_version(f"{topics.target}-value")
    assert registered.version == 2
    assert not {"pin", "zip"} & set(registered.schema.schema_str.split('"'))


def test_a_new_field_is_compatible_and_a_new_type_is_refused_before_consuming(topics, kafka, workers):
    for steps in ([], [add("more", "id + 1")]):
        topics.write("json-schema", topics.source, {"id": 1}, {"id": 1})
        workers.catch_up(topics.pipeline("json-schema", *steps))
    topics.write("json-schema", topics.source, {"id": 1}, {"id": 1})
    refused = workers.catch_up(topics.pipeline("json-schema", replace("id", "string(id)")), status=1)
    assert f"not compatible with subject {topics.target}-value" in refused.stderr
    assert [value for _, value in topics.results("json-schema")] == [{"id": 1}, {"id": 1, "more": 2}]


@both
def test_keys_lookups_and_purge(topics, kafka, workers, format):
    table = kafka.topic(cleanup_policy="compact")
    topics.write(format, table, {"id": 1}, {"id": 1, "city": "Lyon", "zip": "CANARY"})
    for number in (0, 1):
        topics.write(format, topics.source, {"id": number}, {"id": number, "pin": "CANARY"})
    lookup = {"topic": table, "format": format, "key_format": format, "match": "id", "into": "site"}
    steps = [{"lookup": lookup | {"fields": ["city"]}}, remove("pin")]
    keys = {"source": {"key_format": format}, "key": {"expression": "named_struct('n', _kafka.key.id)"}}
    workers.catch_up(topics.pipeline(format, *steps, **keys))
    erasing = topics.pipeline(format, {"delete_record": {"field": "id", "value": 1}}, *steps, **keys)
    workers.start("purge", erasing, "--yes").exits(0)
    assert topics.results(format) == [
        ({"n": 0}, {"id": 0} | ({"site": None} if format == "connect-json" else {})),
        ({"n": 1}, {"id": 1, "site": {"city": "Lyon"}}),
        ({"n": 1}, None),
    ]


@both
def test_a_failed_record_is_replayed(topics, kafka, workers, format):
    topics.target, letters = kafka.topic(), {"topic": kafka.topic()}
    topics.write(format, topics.source, {"id": 0}, {"id": 0})
    workers.catch_up(topics.pipeline(format, add("share", "6 DIV id"), dead_letter=letters))
    assert topics.results(format) == []
    workers.start(
        "replay", topics.pipeline(format, add("share", "6 DIV (id + 1)"), dead_letter=letters)
    ).exits(0)
    assert topics.results(format) == [({"id": 0}, {"id": 0, "share": 6})]
