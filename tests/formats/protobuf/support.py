"""Protobuf as its users have it: classes that protoc has made, apart from any code of Tailrace's."""

import json
import tempfile
from functools import cache
from pathlib import Path

import google.type
import grpc_tools
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from grpc_tools import protoc

from tests.offline import SECRET, batch, load
from worker.engine.engine import Engine
from worker.formats.framing import prefix_for
from worker.planning.services import Services
from worker.schemas.registry import ReadOnlyRegistry, Reference, SchemaText
from worker.tables.table import Tables

INCLUDES = [Path(grpc_tools.__file__).parent / "_proto", Path(*google.type.__path__).parent.parent]
PROTO3, PROTO2 = ('syntax = "proto3"; package shop; ', 'syntax = "proto2"; package shop; ')
WELL_KNOWN = "".join(
    f'import "google/protobuf/{name}.proto"; '
    for name in ("any", "duration", "struct", "timestamp", "wrappers")
)


@cache
def classes(text, imports=()):
    """Gives the class of a message by its full name. `imports` are pairs of a name and a text."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in [("main.proto", text), *imports]:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(content)
        paths = [f"-I{each}" for each in (folder, *INCLUDES)]
        assert protoc.main(["", *paths, "--include_imports", f"-o{folder}/out", "main.proto"]) == 0, text
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return lambda name="shop.Order": message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def unframed(data):
    """The schema's id and the body. Tailrace puts a message first at each level of its file."""
    assert data[0] == 0
    assert not any(data[6 : 6 + data[5] // 2])
    return int.from_bytes(data[1:5]), data[6 + data[5] // 2 :]


def read_strictly(text, body, name="shop.Order"):
    message = classes(text)(name).FromString(body)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size, "It has fields that its schema lacks"
    return message


def one_line(message):
    return text_format.MessageToString(message, as_one_line=True, as_utf8=True)


def remove(*names, **patterns):
    return {"field_remover": {"remove": {"names": list(names), **patterns} if names else patterns}}


def replace(field, expression):
    return {"field_replacer": {"field": field, "expression": expression}}


def add(field, expression):
    return {"field_adder": {"field": field, "expression": expression}}


class Trial:
    """A pipeline over Protobuf, with a registry in memory. Messages are given and shown in text format."""

    def __init__(self, schema, *steps, name="shop.Order", imports=(), registry=None, projects=True, **keys):
        self.registry, self.name = registry or ReadOnlyRegistry(), name
        self.input_class = classes(schema, imports)(name)
        text = SchemaText("PROTOBUF", schema, tuple(Reference(*each) for each in imports))
        self.prefix = prefix_for(self.registry.identify("in-value", text)) + b"\0"
        files = {file: content.encode() for file, content in keys.pop("files", {}).items()}
        spec = {"input": {"topic": "in", "format": "protobuf"}, "steps": steps, **keys}
        services = Services(SECRET, registry=self.registry, tables=Tables())
        self.engine = Engine(load(spec, files=files), services, projects=projects)

    def body(self, text):
        return text_format.Parse(text, self.input_class()).SerializePartialToString()

    def outcome(self, given):
        return self.engine.process(
            batch([self.prefix + (self.body(given) if isinstance(given, str) else given)])
        )

    def written(self, given):
        outcome = self.outcome(given)
        assert not outcome.failures
        return outcome.emitted[0].values[0]

    def failure(self, given):
        [failure] = self.outcome(given).failures
        assert "CANARY" not in failure.message
        return f"{failure.error}: {failure.message}"

    def json(self, given):
        return json.loads(self.written(given))

    def message(self, given, name=None):
        id, body = unframed(self.written(given))
        self.schema = self.registry.schema(id).text
        return read_strictly(self.schema, body, name or self.name)

    def __call__(self, given, name=None):
        return one_line(self.message(given, name))
