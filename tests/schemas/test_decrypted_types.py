"""A decryptor's first record lacks the field, and a real registry judges the schemas that follow."""

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.offline import batch, engine, sent
from tests.servers.client import unique
from worker.config.settings import Settings
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS
from worker.jobs.services import open_registry
from worker.records import types
from worker.schemas.model import STRING, Field, Record, Scalar, nullable
from worker.schemas.registry import ReadOnlyRegistry

OPTIONS = {"fields": ["user.age"], "keys": "keys"}


@pytest.mark.parametrize("format", [name for name, format in FORMATS.items() if format.uses_registry])
@pytest.mark.parametrize(
    ("kind", "age"),
    [(Scalar(types.BIGINT), 41), (STRING, "old"), (Record("Age", [Field("years", STRING)]), {"years": "9"})],
)
def test_the_real_type_may_follow_a_record_without_the_field(format, kind, age, registry_url):
    registry = open_registry(Settings(schema_registry_url=registry_url))
    source, sealed, target = map(unique, ("in", "sealed", "open"))
    SchemaRegistryClient({"url": registry_url}).set_compatibility(f"{target}-value", "BACKWARD")
    user = Record("User", [Field("age", kind)])
    schema = Record("Item", [Field("id", STRING), Field("user", nullable(user))])
    write = FORMATS[format].writer(FormatOptions("value", (source,), registry), schema, None).write
    reader = FORMATS[format].reader(FormatOptions("value", (target,), registry))

    def by_a_new_worker(step, input_topic, output_topic, data):
        frame = {"input": {"topic": input_topic, "format": format}, "outputs": [{"topic": output_topic}]}
        outcome = engine(frame | {"steps": [step]}, registry=registry).process(batch([data]))
        assert not outcome.failures
        return sent(outcome)[output_topic][0][1]

    written = []
    for value in (None, None, {"age": age}, None):
        data = write({"id": "7", "user": value})
        data = by_a_new_worker({"field_encryptor": OPTIONS | {"subject": "id"}}, source, sealed, data)
        written.append(by_a_new_worker({"field_decryptor": OPTIONS}, sealed, target, data))
        assert reader.read(written[-1], None)[0].get("user") == value
    assert written[0] == written[1] != written[3]
    assert written[2][:5] == written[3][:5]


@pytest.mark.parametrize("format", ["connect-json", "protobuf"])
def test_a_format_without_a_type_for_null_leaves_out_a_null_of_unknown_type(format):
    registry, schema = (
        ReadOnlyRegistry(),
        Record("Item", [Field("id", STRING), Field("age", nullable(STRING))]),
    )
    data = (
        FORMATS["avro"]
        .writer(FormatOptions("value", ("in",), registry), schema, None)
        .write({"id": "7", "age": None})
    )
    step = {"field_decryptor": {"fields": ["age"], "keys": "keys"}}
    built = engine(
        {"input": {"topic": "in", "format": "avro"}, "format": format, "steps": [step]}, registry=registry
    )
    [(_, written)] = sent(built.process(batch([data])))["out"]
    record, published = FORMATS[format].reader(FormatOptions("value", ("out",), registry)).read(written, None)
    assert (record, [field.name for field in published.fields]) == ({"id": "7"}, ["id"])
