"""Runs a pipeline over Avro without a broker, and reads what it writes with another library."""

import io
import json

import fastavro

from tests.offline import batch, engine, sent
from worker.formats.framing import prefix_for
from worker.schemas.registry import ReadOnlyRegistry, SchemaText


def record(name, /, **fields):
    """A field is a type, or a tuple of its type and its other attributes."""
    pairs = ((field, *(each if isinstance(each, tuple) else (each, {}))) for field, each in fields.items())
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t, **rest} for n, t, rest in pairs],
    }


def logical(kind, name, **rest):
    return {"type": kind, "logicalType": name, **rest}


def body(schema, value):
    fastavro.schemaless_writer(out := io.BytesIO(), schema, value)
    return out.getvalue()


def read(schema, data, **options):
    stream = io.BytesIO(data)
    value = fastavro.schemaless_reader(stream, schema, **options)
    assert not stream.read()
    return value


class Run:
    """One pipeline and one writer schema."""

    def __init__(self, schema, steps=(), tables=None, **keys):
        self.writer = schema
        self.registry = ReadOnlyRegistry()
        self.prefix = self.register(schema)
        source = {"topic": "in", "format": "avro", **keys.pop("input", {})}
        services = {"registry": self.registry} | ({"tables": tables} if tables else {})
        self.engine = engine({"input": source, "steps": list(steps), **keys}, **services)

    def register(self, schema, subject="in-value"):
        return prefix_for(self.registry.add(subject, SchemaText("AVRO", json.dumps(schema))))

    def schema_of(self, message):
        return json.loads(self.registry.schema(int.from_bytes(message[1:5])).text)

    def message(self, value):
        """What the output gets for a value or a body. The error class if it fails, and None if nothing."""
        data = value if isinstance(value, bytes) else body(self.writer, value)
        outcome = self.engine.process(batch([self.prefix + data]))
        self.failures = outcome.failures
        return (
            outcome.failures[0].error if outcome.failures else sent(outcome).get("out", [(None, None)])[0][1]
        )

    def value(self, value, **options):
        message = self.message(value)
        assert isinstance(message, bytes), self.failures
        return read(self.schema_of(message), message[5:], **options)

    @property
    def binding(self):
        codecs = self.engine.codecs
        return codecs.for_schemas(codecs.values.schema_of(self.prefix, None), None)

    @property
    def schema(self):
        assert not self.binding.problems
        return json.loads(self.binding.registrations[0].schema.text)

    @property
    def fields(self):
        return {field["name"]: field for field in self.schema["fields"]}


def remove(*names, **patterns):
    return {"field_remover": {"remove": ({"names": list(names)} if names else {}) | patterns}}


def replace(field, expression):
    return {"field_replacer": {"field": field, "expression": f"({expression})"}}


def add(field, expression):
    return {"field_adder": {"field": field, "expression": f"({expression})"}}
