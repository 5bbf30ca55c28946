"""Output schemas that change from one run to the next, on a real registry that wants backward compatibility."""

import json
from types import SimpleNamespace

import jsonschema
import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from tests.formats.avro.support import add, remove, replace
from tests.formats.json_schema.test_json_schema import TEXT, WHOLE, closed, keep, opened
from tests.formats.json_schema.test_spellings import DECIMAL, optional, struct
from tests.formats.protobuf.support import PROTO3, classes, unframed
from tests.offline import batch, load
from tests.servers.client import unique
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.formats.framing import prefix_for
from worker.planning.services import Services
from worker.records.errors import ServiceRefused
from worker.schemas.registry import ReadOnlyRegistry, SchemaText
from worker.schemas.registry_client import SchemaRegistry


class Subject:
    """Each run has a client of its own, as a new worker would."""

    def __init__(self, url):
        self.url, self.topic = url, unique("out")
        self.name = f"{self.topic}-value"
        self.client = SchemaRegistryClient({"url": url})

    def _written(self, spec, data, inputs=None, files=None, registers=True):
        settings = SimpleNamespace(
            schema_registry_url=self.url, schema_registry={}, register_schemas=registers
        )
        pipeline = load(spec, files=files or {})
        engine = Engine(pipeline, Services(registry=inputs, output_registry=SchemaRegistry(settings)))
        check_schemas(pipeline, engine.codecs)
        outcome = engine.process(batch([data]))
        assert not outcome.failures
        [written] = outcome.emitted[0].values
        self.id = int.from_bytes(written[1:5])
        self.read_back = engine.codecs.read_output(self.topic, written, None)
        return written

    def json(self, schema, record, *steps, registers=True):
        inputs = ReadOnlyRegistry()
        data = prefix_for(inputs.add("in-value", SchemaText("JSON", json.dumps(schema))))
        spec = {"input": {"topic": "in", "format": "json-schema"}, "steps": steps}
        spec |= {"outputs": [{"topic": self.topic}]}
        value = json.loads(
            self._written(spec, data + json.dumps(record).encode(), inputs, None, registers)[5:]
        )
        self.schema = json.loads(self.client.get_schema(self.id).schema_str)
        jsonschema.validate(value, self.schema)
        return value

    def protobuf(self, files, record, registers=True):
        spec = {"outputs": [{"topic": self.topic, "format": "protobuf", "schema": "o.proto"}]}
        encoded = {name: text.encode() for name, text in files.items()}
        return unframed(self._written(spec, record, None, encoded, registers))[1]


@pytest.fixture
def subject(registry_url):
    return Subject(registry_url)


def like_connect(**fields):
    return struct(**{name: optional(field) for name, field in fields.items()})


@pytest.mark.parametrize("shape", [closed, opened, like_connect])
def test_json_schema_fields_come_and_go(subject, shape):
    schema = shape(id=WHOLE, a=TEXT, b=TEXT, site=shape(city=TEXT, zip=TEXT))
    record = {"id": 1, "a": "x", "b": "y", "site": {"city": "Lyon", "zip": "1"}}
    fewer, more = remove("a", "b", "site.zip"), (add("n", "id + 1"), add("site.n", "3"))
    assert "a" not in subject.json(schema, record, remove("a"))
    assert subject.json(schema, record, fewer) == {"id": 1, "site": {"city": "Lyon"}}
    assert subject.json(schema, record, fewer, *more) == {"id": 1, "site": {"city": "Lyon", "n": 3}, "n": 2}
    versions = subject.client.get_versions(subject.name)
    subject.json(schema, record, fewer, *more, registers=False)
    subject.json(schema, record, fewer, *more)
    assert subject.client.get_versions(subject.name) == versions
    assert subject.json(schema, record) == record
    assert subject.json(schema, record, {"field_replacer": {"field": "b", "value": None}})["b"] is None
    assert subject.json(schema, record, keep(names=["id"])) == {"id": 1}


def test_a_json_schema_subject_in_the_first_releases_spelling_still_evolves(subject):
    schema = like_connect(price=DECIMAL, a=TEXT, b=TEXT)
    fields = {name: TEXT | {"type": ["string", "null"]} for name in "ab"}
    fields = {"price": DECIMAL | {"type": ["number", "null"]}} | fields
    first = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Row", "type": "object"}
    text = json.dumps(first | {"properties": fields}, separators=(",", ":"))
    id, record = subject.client.register_schema(subject.name, Schema(text, "JSON")), {"price": 1.5, "a": "x"}
    assert (subject.json(schema, record, registers=False), subject.id) == (record, id)
    assert subject.json(schema, record) == record
    assert subject.json(schema, record, remove("a"), add("n", "1")) == {"price": 1.5, "n": 1}


def test_an_untyped_field_that_the_first_release_gave_a_type_still_evolves(subject):
    fields = {"v": {"type": ["array", "null"], "items": WHOLE}}
    subject.client.register_schema(subject.name, Schema(json.dumps(closed(**fields)), "JSON"))
    assert subject.json(closed(v={"items": WHOLE}), {"v": "x"}) == {"v": "x"}


def test_a_subject_that_checks_nothing_gets_the_exact_schema(subject):
    subject.json(opened(id=WHOLE), {"id": 1})
    subject.client._rest_client.put(f"config/{subject.name}", body={"compatibility": "NONE"})
    subject.json(opened(id=WHOLE), {"id": 1}, add("n", "id + 1"))
    assert "integer" in subject.schema["properties"]["n"]["type"]


def test_a_refusal_names_the_cause(subject):
    subject.json(closed(id=WHOLE), {"id": 1})
    with pytest.raises(ServiceRefused, match=r"#/properties/id/type"):
        subject.json(closed(id=WHOLE), {"id": 1}, replace("id", "string(id)"))


def proto_files(site="string city = 1;"):
    sites, kinds = f"{unique('site')}.proto", f"{unique('kind')}.proto"
    return {
        "o.proto": f'{PROTO3} import "{sites}"; message Order {{ geo.Site site = 1; }}',
        sites: f'syntax = "proto3"; package geo; import "{kinds}"; message Site {{ {site} Kind kind = 2; }}',
        kinds: 'syntax = "proto3"; package geo; enum Kind { SHOP = 0; }',
    }


def test_a_protobuf_file_is_registered_with_its_imports_as_references(subject):
    files, record = proto_files(), {"site": {"city": "Lyon"}}
    _, sites, _ = files
    with pytest.raises(ServiceRefused, match="lacks the output's schema"):
        subject.protobuf(files, record, registers=False)
    body = subject.protobuf(files, record)
    assert classes(files["o.proto"], (*files.items(),)[1:])().FromString(body).site.city == "Lyon"
    [reference] = subject.client.get_schema(first := subject.id).references
    assert (reference.name, reference.subject, reference.version) == (sites, sites, 1)
    subject.protobuf(files, record, registers=False)
    assert subject.id == first

    files[sites] = files[sites].replace("Kind kind", "string zip = 3; Kind kind")
    subject.protobuf(files, {"site": {"zip": "1"}})
    assert subject.read_back["site"]["zip"] == "1"


def test_a_protobuf_subject_that_is_one_file_stays_so(subject):
    text = f"""{PROTO3} message Order {{ .shop.Geo.Site site = 1; }}
    message Geo {{ message Site {{ string city = 1; .shop.Geo.Kind kind = 2; }} enum Kind {{ SHOP = 0; }} }}"""
    subject.client.register_schema(subject.name, Schema(text, "PROTOBUF"))
    subject.protobuf(proto_files("string city = 1; string zip = 3;"), {"site": {"zip": "1"}})
    assert subject.read_back["site"]["zip"] == "1"
    assert not subject.client.get_schema(subject.id).references


def test_a_protobuf_wrapper_is_registered_and_read(subject):
    name = f"{unique('order')}.proto"
    files = {
        "o.proto": f'syntax = "proto3"; import public "{name}";',
        name: PROTO3 + "message Order { int32 id = 1; }",
    }
    subject.protobuf(files, {"id": 7})
    assert subject.read_back["id"].value == 7
