"""Protobuf on a real broker and registry. Confluent's serializer writes it, and protoc's classes read it."""

import io
import json

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import text_format

from tests.formats.protobuf.support import (
    PROTO2,
    PROTO3,
    WELL_KNOWN,
    add,
    classes,
    one_line,
    read_strictly,
    remove,
    replace,
    unframed,
)
from tests.servers.client import EAGER_COMPACTION, unique

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
ORDER = PROTO3 + "message Order { int64 id = 1; string pin = 2; }"
KEY = PROTO3 + "message Key { int64 id = 1; }"


class Topics:
    def __init__(self, kafka, workers, url):
        self.kafka, self.workers, self.client = kafka, workers, SchemaRegistryClient({"url": url})
        self.source, self.target = kafka.topic(), kafka.topic(**EAGER_COMPACTION)
        self.name = unique("pipeline")
        workers.settings["schema_registry_url"] = url

    def serialize(self, schema, text, name="shop.Order", imports=(), topic=None, part="value"):
        kind = classes(schema, imports)(name)
        context = SerializationContext(topic or self.source, part)
        return ProtobufSerializer(kind, self.client, BY_TOPIC)(text_format.Parse(text, kind()), context)

    def write(self, *arguments, key="k", **options):
        self.kafka.write(self.source, [{"key": key, "value": self.serialize(*arguments, **options)}])

    def pipeline(self, *steps, source=(), **keys):
        source = {"topic": self.source, "format": "protobuf", **dict(source)}
        keys = {"key": "keep", "headers": "keep", **keys}
        return self.workers.pipeline(source, self.target, name=self.name, steps=steps, **keys)

    def schema(self, data):
        return self.client.get_schema(unframed(data)[0]).schema_str

    def read(self, name="shop.Order", part="value"):
        messages = []
        for data in filter(None, (getattr(each, part)() for each in self.kafka.read(self.target))):
            message = read_strictly(self.schema(data), unframed(data)[1], name)
            assert ProtobufDeserializer(type(message), BY_TOPIC)(data) == message
            messages.append(one_line(message))
        return messages


@pytest.fixture
def topics(kafka, workers, registry_url):
    return Topics(kafka, workers, registry_url)


def test_all_kinds_of_field_go_through_and_bad_messages_fail_alone(topics, kafka, workers):
    file = f"{unique('site')}.proto"
    imports = (
        (file, 'syntax = "proto3"; package geo; message Site { string city = 1; string zip_pin = 2; }'),
    )
    schema = f"""{PROTO3}{WELL_KNOWN} import "{file}";
    message First {{ string other = 1; }}
    message Shop {{
      map<string, string> ahead = 1;
      message Other {{ int32 n = 1; }}
      message Order {{
        int64 id = 1; string pin = 2; geo.Site site = 3; repeated Order parts = 4; State state = 5;
        oneof contact {{ string email = 6; sint64 phone = 7; }}
        map<int32, geo.Site> stops = 8;
        google.protobuf.Timestamp at = 9; google.protobuf.Int32Value count = 10; google.protobuf.Duration took = 11;
        google.protobuf.Struct meta = 12; google.protobuf.Any detail = 13; optional uint64 big = 14;
      }}
    }}
    enum State {{ NEW = 0; PAID = 1; }}"""
    kept = (
        'site { city: "Lyon" %s} parts { %sparts { id: 3 } } state: 42 phone: -1 stops { key: 1 value { %s} } '
        "at { seconds: 1 nanos: 999999999 } count { } took { seconds: 2 } "
        'meta { fields { key: "a" value { bool_value: true } } } big: 0'
    )
    secrets = ('zip_pin: "CANARY" ', 'pin: "CANARY" ', 'zip_pin: "CANARY" ')
    good = topics.serialize(schema, 'id: 1 pin: "CANARY" ' + kept % secrets, "shop.Shop.Order", imports)
    packed = topics.serialize(
        schema, 'detail { type_url: "a/b" value: "CANARY" }', "shop.Shop.Order", imports
    )
    unknown_field = b"\xa2\x06\x06CANARY"
    bad = [b"CANARY", b"\0\x7f\xff\xff\xff\0CANARY", good[:-1], good[:5] + b"\2\x10CANARY", packed]
    kafka.write(topics.source, [{"key": "k", "value": each} for each in (*bad, good + unknown_field)])
    steps = remove(suffixes=["pin"]), replace("id", "id * 100")
    pipeline = topics.pipeline(
        *steps, source={"message": "Shop.Order"}, dead_letter={"topic": (letters := kafka.topic())}
    )
    worker = workers.catch_up(pipeline)

    assert topics.read("shop.Shop.Order") == ["id: 100 " + kept % ("", "", "")]
    [written] = kafka.values(topics.target)
    assert "pin" not in topics.schema(written)
    assert "reserved 2;" in topics.schema(written)
    assert [each["error"] for each in kafka.records(letters)] == [
        *("INVALID_PROTOBUF", "UNKNOWN_SCHEMA", "INVALID_PROTOBUF", "INVALID_PROTOBUF", "RULE_WOULD_MISS")
    ]
    assert b"CANARY" not in b"".join([written, *kafka.values(letters), worker.stderr.encode()])


def test_a_producer_adds_a_field_while_the_worker_runs(topics, kafka, workers):
    first = PROTO2 + "message Order { required int64 id = 1; optional string pin = 2; %s}"
    topics.write(first % "", 'id: 1 pin: "CANARY"', key="a")
    worker = workers.start("run", topics.pipeline(remove(suffixes=["pin"]), add("twice", "id * 2")))
    worker.until(lambda: kafka.values(topics.target))
    later = (
        first % "optional Site site = 3; message Site { optional string city = 1; optional string pin = 2; }"
    )
    topics.write(later, 'id: 2 site { city: "Lyon" pin: "CANARY" }', key="b")
    topics.write(first % "", "id: 3", key="c")
    worker.until(lambda: len(kafka.values(topics.target)) == 3)
    worker.stop()

    expected = ["id: 1 twice: 2", 'id: 2 site { city: "Lyon" } twice: 4', "id: 3 twice: 6"]
    assert topics.read() == expected
    # A consumer that has only the newest schema reads the older messages too.
    latest = topics.client.get_latest_version(f"{topics.target}-value")
    bodies = [unframed(each)[1] for each in kafka.values(topics.target)]
    assert [one_line(read_strictly(latest.schema.schema_str, each)) for each in bodies] == expected
    assert latest.version == 2


def test_versions_in_any_order_and_new_steps_are_compatible_but_a_new_type_is_not(topics, kafka, workers):
    later = ORDER.replace("}", "Site site = 3; } message Site { string zip = 1; }")
    old, new = topics.serialize(ORDER, "id: 1"), topics.serialize(later, 'id: 2 site { zip: "z" }')
    kafka.write(topics.source, [{"key": "a", "value": new}, {"key": "b", "value": old}])
    workers.catch_up(topics.pipeline(add("one", "1")))
    kafka.write(topics.source, [{"key": "c", "value": old}, {"key": "d", "value": new}])
    workers.catch_up(topics.pipeline(remove("pin", "site")))
    assert topics.read() == ['id: 2 site { zip: "z" } one: 1', "id: 1 one: 1", "id: 1", "id: 2"]

    topics.write(later, "id: 3")
    worker = workers.catch_up(topics.pipeline(remove("pin", "site"), replace("id", "string(id)")), status=1)
    assert "not compatible" in worker.stderr
    assert (
        len(kafka.read(topics.target, "read_uncommitted")),
        kafka.committed(topics.name, topics.source),
    ) == (4, {0: 4})


def test_keys_a_lookup_topic_and_a_purge(topics, kafka, workers):
    table, site = (
        kafka.topic(cleanup_policy="compact"),
        PROTO3 + "message Site { int64 id = 1; string city = 2; }",
    )
    kafka.write(
        table, [{"key": "1", "value": topics.serialize(site, 'id: 1 city: "Lyon"', "shop.Site", topic=table)}]
    )
    for number in (1, 2):
        key = topics.serialize(KEY, f"id: {number}", "shop.Key", part="key")
        topics.write(ORDER, f"id: {number}", key=key)
    lookup = {"topic": table, "format": "protobuf", "match": "id", "into": "site", "fields": ["city"]}
    keys = {"source": {"key_format": "protobuf"}, "key": {"expression": "named_struct('n', _kafka.key.id)"}}
    workers.catch_up(topics.pipeline({"lookup": lookup}, **keys))
    assert (topics.read(), topics.read("Key", "key")) == (
        ['id: 1 site { city: "Lyon" }', "id: 2"],
        ["n: 1", "n: 2"],
    )

    pipeline = topics.pipeline({"delete_record": {"field": "id", "value": 1}}, {"lookup": lookup}, **keys)
    assert "1 key tombstoned" in workers.start("purge", pipeline, "--yes").exits(0).stdout
    *published, tombstone = kafka.read(topics.target)
    assert tombstone.value() is None
    assert tombstone.key() != published[-1].key()
    assert topics.read("Key", "key")[-1] == "n: 1"


def test_an_id_in_a_header_and_a_replay(topics, kafka, workers):
    schema = PROTO3 + "message Other {} message Order { int64 id = 1; }"
    topics.target, framed = kafka.topic(), topics.serialize(schema, "id: 0")
    headers = [("__value_schema_id", framed)]
    kafka.write(
        topics.source, [{"key": "a", "value": b"\x08\x02", "headers": headers}, {"key": "b", "value": framed}]
    )
    keys = {"dead_letter": {"topic": kafka.topic()}}
    workers.catch_up(topics.pipeline(add("half", "4 / id"), **keys))
    assert (
        "1 replayed"
        in workers.start("replay", topics.pipeline(add("half", "4 / (id + 1)"), **keys)).exits(0).stdout
    )
    assert topics.read() == ["id: 2 half: 2.0", "half: 4.0"]


def test_bare_protobuf_and_bare_avro_need_no_registry(kafka, workers):
    avro = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}
    (workers.folder / "order.proto").write_text(ORDER)
    (workers.folder / "order.avsc").write_text(json.dumps(avro))
    as_protobuf, as_avro = (
        {"format": format, "schema": f"order.{suffix}", "framing": "none"}
        for format, suffix in (("protobuf", "proto"), ("avro", "avsc"))
    )
    first, second, third, letters = (kafka.topic() for _ in range(4))
    kafka.write(first, [classes(ORDER)()(id=7, pin="CANARY").SerializeToString(), b"", b"\0\0\0\0\1\0"])
    keys = {"key": {"expression": "named_struct('n', id)"}, "tombstones": "none", "headers": "drop"}
    source, target = {"topic": first, **as_protobuf}, {"topic": second, **as_avro}
    workers.catch_up(
        workers.pipeline(source, target, steps=[remove("pin")], dead_letter={"topic": letters}, **keys)
    )
    written = [
        (each.key(), fastavro.schemaless_reader(io.BytesIO(each.value()), avro))
        for each in kafka.read(second)
    ]
    assert written == [(b'{"n":7}', {"id": 7}), (b'{"n":0}', {"id": 0})]
    assert [each["error"] for each in kafka.records(letters)] == ["INVALID_PROTOBUF"]

    workers.catch_up(workers.pipeline(target, {"topic": third, **as_protobuf}))
    assert kafka.values(third) == [b"\x08\x07", b""]  # An empty message is no tombstone.
