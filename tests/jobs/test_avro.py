"""Avro against a real registry, written and read with Confluent's own serializers."""

import json
import uuid
from decimal import Decimal
from types import SimpleNamespace

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext
from pydantic import SecretStr

from tests.formats.avro.support import add, logical, record, remove, replace
from tests.servers.client import EAGER_COMPACTION, unique
from tests.servers.stub_registry import stub_registry
from worker.formats.framing import prefix_for
from worker.schemas.registry_client import SchemaRegistry

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
SITE = record("plant.Site", city="string", zip="string")
READING = record(
    "plant.Reading", id="long", pin="string", price=logical("bytes", "decimal", precision=6, scale=2)
)
ONE = {"id": 1, "pin": "CANARY", "price": Decimal("-12.34")}


class Topics:
    def __init__(self, kafka, workers, url):
        self.kafka, self.workers, self.client = kafka, workers, SchemaRegistryClient({"url": url})
        self.source, self.target = kafka.topic(), kafka.topic(**EAGER_COMPACTION)
        self.name = unique("pipeline")
        workers.settings["schema_registry_url"] = url

    def serialize(self, schema, value, topic, part="value", references=()):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return AvroSerializer(self.client, schema, conf=BY_TOPIC)(value, SerializationContext(topic, part))

    def write(self, schema, value, key="k", **options):
        self.kafka.write(
            self.source, [{"key": key, "value": self.serialize(schema, value, self.source, **options)}]
        )

    def pipeline(self, *steps, source=None, **keys):
        source = {"topic": self.source, "format": "avro", **(source or {})}
        return self.workers.pipeline(
            source, self.target, name=self.name, steps=steps, **{"key": "keep", "headers": "keep", **keys}
        )

    def read(self, part="value", isolation="read_committed"):
        read, runtime = AvroDeserializer(self.client, conf=BY_TOPIC), SerializationContext(self.target, part)
        return [read(getattr(each, part)(), runtime) for each in self.kafka.read(self.target, isolation)]


@pytest.fixture
def topics(kafka, workers, registry_url):
    return Topics(kafka, workers, registry_url)


def test_each_version_of_the_input_gets_its_own_derived_schema(topics, kafka, workers):
    site_subject = unique("site")
    topics.client.register_schema(site_subject, Schema(json.dumps(SITE), "AVRO"))
    later = READING | {
        "fields": [*READING["fields"], {"name": "site", "type": ["null", "plant.Site"], "default": None}]
    }
    topics.write(READING, ONE, "a")
    reference = SchemaReference("plant.Site", site_subject, 1)
    topics.write(later, ONE | {"site": {"city": "Lyon", "zip": "CANARY"}}, "b", references=[reference])
    kafka.write(topics.source, [b"\x00\x7f\xff\xff\xff\x02", b"CANARY"])
    letters = kafka.topic()
    pipeline = topics.pipeline(
        remove("pin", "site.zip"), replace("id", "id * 100"), dead_letter={"topic": letters}
    )
    workers.catch_up(pipeline)

    first = {"id": 100, "price": Decimal("-12.34")}
    assert topics.read() == [first, first | {"site": {"city": "Lyon"}}]
    assert [each["error"] for each in kafka.records(letters)] == ["UNKNOWN_SCHEMA", "INVALID_AVRO"]
    registered = topics.client.get_latest_version(f"{topics.target}-value")
    assert registered.version == 2
    assert not {"pin", "zip"} & set(registered.schema.schema_str.split('"'))


def test_a_new_field_is_compatible_and_a_new_type_is_refused_before_consuming(topics, kafka, workers):
    topics.write(READING, ONE, "a")
    workers.catch_up(topics.pipeline(remove("pin")))
    topics.write(READING, ONE, "b")
    workers.catch_up(topics.pipeline({"field_mapper": {"fields": ["pin"], "into": "digest", "hash": "md5"}}))
    assert len(topics.read()[1]["digest"]) == 32

    topics.write(READING, ONE, "c")
    refused = workers.catch_up(topics.pipeline(remove("pin"), replace("id", "string(id)")), status=1)
    assert f"not compatible with subject {topics.target}-value" in refused.stderr
    assert "DATATYPE_MISMATCH" in workers.catch_up(topics.pipeline(add("x", "id AND true")), status=2).stderr
    assert kafka.committed(topics.name, topics.source) == {0: 2}


def test_with_registering_off_it_uses_what_preview_printed(topics, workers):
    topics.write(READING, ONE)
    pipeline = topics.pipeline(remove("pin"))
    assert "preview --schemas" in workers.catch_up(pipeline, status=1, register_schemas="false").stderr
    for subject, schema in json.loads(
        workers.start("preview", pipeline, "--schemas").exits(0).stdout
    ).items():
        topics.client.register_schema(subject, Schema(json.dumps(schema, indent=2), "AVRO"))
    workers.catch_up(pipeline, register_schemas="false")
    assert topics.read() == [{"id": 1, "price": Decimal("-12.34")}]


def test_json_becomes_avro_by_a_schema_file(topics, kafka, workers):
    (workers.folder / "reading.avsc").write_text(json.dumps(READING))
    kafka.write(topics.source, [{"key": "k", "value": '{"id":1,"pin":"CANARY","price":-12.34}'}])
    workers.catch_up(topics.pipeline(source={"format": "json"}, format="avro", schema="reading.avsc"))
    assert topics.read() == [ONE]


def test_an_avro_table_adds_its_fields_to_the_schema(topics, kafka, workers):
    table = kafka.topic(cleanup_policy="compact")
    row = topics.serialize(SITE, {"city": "Lyon", "zip": "69001"}, table)
    kafka.write(table, [{"key": topics.serialize({"type": "long"}, 1, table, "key"), "value": row}])
    for number in (1, 2):
        topics.write(READING, ONE | {"id": number}, f"k{number}")
    lookup = {
        "topic": table,
        "format": "avro",
        "key_format": "avro",
        "match": "id",
        "into": "site",
        "fields": ["city"],
    }
    workers.catch_up(topics.pipeline({"lookup": lookup}))
    assert [each["site"] for each in topics.read()] == [{"city": "Lyon"}, None]


@pytest.mark.parametrize("steps", [[], [remove("id")]], ids=["by value", "by the input"])
def test_a_purge_erases_avro_under_avro_keys(topics, kafka, workers, steps):
    for number, pin in ((1, "CANARY"), (2, "other")):
        key = topics.serialize(record("Key", id="long"), {"id": number}, topics.source, "key")
        topics.write(READING, ONE | {"id": number, "pin": pin}, key)
    keys = {"source": {"key_format": "avro"}, "key": {"expression": "named_struct('n', _kafka.key.id)"}}
    workers.catch_up(topics.pipeline(*steps, **keys))
    assert topics.read("key") == [{"n": 1}, {"n": 2}]
    pipeline = topics.pipeline({"delete_record": {"field": "id", "value": 1}}, *steps, **keys)
    assert "1 key tombstoned" in workers.start("purge", pipeline, "--yes").exits(0).stdout

    def pins():
        return [each["pin"] for each in topics.read(isolation="read_uncommitted") if each]

    kafka.compact(topics.target, until=lambda: pins() == ["other"])


def test_each_output_has_its_own_format_schema_and_subject(topics, kafka, workers):
    own = record(
        "Own",
        id="long",
        price=logical("bytes", "decimal", precision=9, scale=3),
        note=("string", {"default": "none"}),
    )
    (workers.folder / "own.avsc").write_text(json.dumps(own))
    topics.write(READING, ONE, topics.serialize(record("Key", id="long"), {"id": 7}, topics.source, "key"))
    derived, as_json, with_file = kafka.topic(), kafka.topic(), kafka.topic()
    pipeline = workers.pipeline(
        {"topic": topics.source, "format": "avro", "key_format": "avro"},
        derived,
        {"topic": as_json, "format": "json"},
        {"topic": with_file, "schema": "own.avsc"},
        steps=[remove("pin")],
        key={"expression": "named_struct('n', _kafka.key.id)"},
        headers="drop",
    )
    workers.catch_up(pipeline)

    assert [(each.key(), each.value()) for each in kafka.read(as_json)] == [
        (b'{"n":7}', b'{"id":1,"price":-12.34}')
    ]
    expected = {"id": 1, "price": Decimal("-12.34")}
    for topics.target, value in ((derived, expected), (with_file, expected | {"note": "none"})):
        assert (topics.read("key"), topics.read()) == ([{"n": 7}], [value])
    assert json.loads(topics.client.get_latest_version(f"{with_file}-value").schema.schema_str) == own
    subjects = {
        each for each in topics.client.get_subjects() if each.startswith((derived, as_json, with_file))
    }
    assert subjects == {f"{topic}-{part}" for topic in (derived, with_file) for part in ("key", "value")}


def test_a_fixed_uuid_an_invalid_decimal_and_a_key_of_bare_bytes(topics, kafka, workers):
    id = uuid.UUID(int=0xCAFE)
    schema = record(
        "Odd",
        id=logical("fixed", "uuid", size=16) | {"name": "Id"},
        amount=logical("bytes", "decimal", precision=2, scale=5),
    )
    value_id = topics.client.register_schema(f"{topics.source}-value", Schema(json.dumps(schema), "AVRO"))
    key = topics.serialize({"type": "bytes"}, b"k1", topics.source, "key")
    assert key[5:] == b"k1"
    kafka.write(topics.source, [{"key": key, "value": prefix_for(value_id) + id.bytes + b"\x02\xff"}])
    as_json = kafka.topic()
    pipeline = workers.pipeline(
        {"topic": topics.source, "format": "avro", "key_format": "avro"},
        topics.target,
        {
            "topic": as_json,
            "format": "json",
            "steps": [add("seen", "concat_ws(' ', upper(id), amount < 0, string(_kafka.key))")],
        },
    )
    workers.catch_up(pipeline)
    assert kafka.records(as_json) == [{"id": str(id), "amount": -1e-05, "seen": f"{str(id).upper()} true k1"}]
    assert [(each.key(), each.value()[5:]) for each in kafka.read(topics.target)] == [
        (key, id.bytes + b"\x02\xff")
    ]


@pytest.mark.parametrize(
    ("properties", "is_fresh"), [({}, False), ({"cache_latest_ttl_sec": SecretStr("0")}, True)]
)
def test_the_latest_schema_is_cached_as_the_client_documents(topics, registry_url, properties, is_fresh):
    settings = SimpleNamespace(
        schema_registry_url=registry_url, schema_registry=properties, register_schemas=True
    )
    registry, subject = SchemaRegistry(settings), unique("subject")
    first = topics.client.register_schema(subject, Schema(json.dumps(record("R", n="int")), "AVRO"))
    assert registry.latest(subject) == first
    second = topics.client.register_schema(subject, Schema(json.dumps(record("R", n="long")), "AVRO"))
    assert registry.latest(subject) == (second if is_fresh else first)


def test_the_outputs_may_have_a_registry_of_their_own(topics, kafka, workers):
    asked = []

    def second_registry(method, path, headers):
        asked.append((method, path.partition("?")[0], headers["Authorization"]))
        if path.partition("?")[0].endswith("/versions") and path.startswith("/subjects"):
            return 200, {"id": 777_777}
        return 404, {"error_code": 40401, "message": "Subject not found."}

    topics.write(READING, ONE, topics.serialize(SITE, {"city": "a", "zip": "b"}, topics.source, "key"))
    with stub_registry(second_registry) as url:
        own = {"output_schema_registry_url": url, "output_schema_registry__bearer_auth_token": "second"}
        kept = topics.pipeline(source={"key_format": "avro"})
        assert "add key: {expression: _kafka.key}" in workers.catch_up(kept, status=2, **own).stderr
        workers.catch_up(
            topics.pipeline(source={"key_format": "avro"}, key={"expression": "_kafka.key"}), **own
        )
    [message] = kafka.read(topics.target)
    assert message.key()[:5] == message.value()[:5] == prefix_for(777_777)
    assert ("POST", f"/subjects/{topics.target}-value/versions", "Bearer second") in asked
    assert not any(topics.source in path or "/schemas/ids" in path for _, path, _ in asked)
    assert not any(topics.target in subject for subject in topics.client.get_subjects())


def test_each_topic_of_a_pattern_has_its_own_output_and_subject(topics, kafka, workers):
    db, rows = unique("db"), {"readings": (READING, ONE), "sites": (SITE, {"city": "Lyon", "zip": "CANARY"})}
    for table, (schema, value) in rows.items():
        kafka.write(name := kafka.create(f"{db}.{table}"), [topics.serialize(schema, value, name)])
    source = {"pattern": rf"{db}\.(?<table>.+)", "format": "avro"}
    steps = [{"field_remover": {"remove": {"names": ["pin", "zip"]}}}]
    file = workers.pipeline(source, f"clean-{db}.{{table}}", steps=steps, key="keep", headers="keep")
    workers.catch_up(file, "--create-topics")
    for table, fields in {"readings": ["id", "price"], "sites": ["city"]}.items():
        topics.target = f"clean-{db}.{table}"
        schema = json.loads(topics.client.get_latest_version(f"{topics.target}-value").schema.schema_str)
        assert [each["name"] for each in schema["fields"]] == fields
        assert topics.read() == [{name: rows[table][1][name] for name in fields}]
