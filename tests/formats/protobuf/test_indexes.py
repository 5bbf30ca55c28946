"""Which message the indexes in a frame stand for."""

import json
from base64 import b64encode

import pytest

from tests.formats.protobuf.support import PROTO3, classes, remove
from tests.offline import batch, engine, load
from worker.engine.engine import Engine
from worker.formats.framing import prefix_for
from worker.formats.protobuf.indexes import write_indexes
from worker.planning.services import Services
from worker.schemas.registry import ReadOnlyRegistry, Reference, SchemaText
from worker.tables.table import Tables
from worker.tables.topic import TopicTable

NESTED = "message Note { string text = 1; } message Card { string pin = 1; }"
OUTER = f"{PROTO3} message Outer {{ map<string, string> tags = 1; {NESTED} }}"
ENTRY = "message TagsEntry { option map_entry = true; string key = 1; string value = 2; }"
SPELLED_OUT = f"{PROTO3} message Outer {{ repeated TagsEntry tags = 1; {ENTRY} {NESTED} }}"
BODY, NOTE, CARD = b"\x0a\x041234", {"text": "1234"}, {}


def read(schema, indexes, references=(), **source):
    """The record without its `pin`, or the failure."""
    registry = ReadOnlyRegistry()
    prefix = prefix_for(registry.add("in-value", SchemaText("PROTOBUF", schema, references)))
    spec = {"input": {"topic": "in", "format": "protobuf", **source}, "steps": [remove("pin")]}
    outcome = engine(spec | {"format": "json"}, registry=registry).process(
        batch([prefix + write_indexes(indexes) + BODY])
    )
    return outcome.failures[0] if outcome.failures else json.loads(outcome.emitted[0].values[0])


@pytest.mark.parametrize(
    ("indexes", "source", "record"),
    [
        ([0, 0], {}, NOTE),
        ([0, 2], {}, CARD),
        ([0, 1], {"message_indexes": "java"}, CARD),
        ([0, 1], {"message_indexes": "python"}, NOTE),
        ([0, 1], {"message_indexes": "java", "message": "Note"}, CARD),
        ([0, 1], {"message": "Outer.Card"}, CARD),
        ([0, 1], {"message": "Outer.Note"}, NOTE),
    ],
)
def test_indexes_are_read_where_one_message_can_be_meant(indexes, source, record):
    assert read(OUTER, indexes, **source) == record


@pytest.mark.parametrize("source", [{}, {"message": "Outer"}])
def test_indexes_that_can_mean_two_messages_fail_until_the_pipeline_says_which(source):
    failure = read(OUTER, [0, 1], **source)
    assert failure.error == "AMBIGUOUS_MESSAGE"
    assert "add message_indexes: java or message_indexes: python" in failure.message


def test_a_stated_counting_is_the_only_one():
    assert read(OUTER, [0, 2], message_indexes="java").error == "INVALID_PROTOBUF"


def test_a_lookup_states_how_its_topic_counts():
    registry = ReadOnlyRegistry()
    row = prefix_for(registry.add("rows-value", SchemaText("PROTOBUF", OUTER))) + b"\4\0\2" + BODY
    lookup = {"topic": "rows", "format": "protobuf", "match": "id", "into": "row", "message_indexes": "java"}
    [operation] = engine({"steps": [{"lookup": lookup}]}, tables=Tables()).plan.operations
    table = TopicTable(operation.effects.tables[0], registry)
    table.apply(b"k", row, None)
    assert table.get_many(["k"]) == {"k": {"pin": "1234"}}


def test_both_count_an_entry_that_the_schema_spells_out():
    descriptor = b64encode(classes(OUTER)("shop.Outer").DESCRIPTOR.file.serialized_pb).decode()
    for schema in (SPELLED_OUT, descriptor):
        assert [read(schema, [0, index]) for index in (1, 2)] == [NOTE, CARD]


def test_a_wrapper_stands_for_the_file_that_it_imports():
    wrapper, references = (
        'syntax = "proto3"; import public "a.proto";',
        (Reference("a.proto", PROTO3 + NESTED),),
    )
    assert [read(wrapper, [index], references, message="Card") for index in (0, 1)] == [NOTE, CARD]


@pytest.mark.parametrize(
    ("message", "counting", "indexes"),
    [("Note", None, [0, 0]), ("Note", "python", [0, 1]), ("Card", "java", [0, 1]), ("Card", "python", [0, 2]), ("Card", None, None)],
)  # fmt: skip
def test_an_output_writes_no_indexes_that_can_mean_two_messages_unasked(message, counting, indexes):
    output = {"topic": "out", "format": "protobuf", "schema": "o.proto", "message": message}
    spec = {"outputs": [output | ({"message_indexes": counting} if counting else {})]}
    writing = Engine(load(spec, files={"o.proto": OUTER.encode()}), Services(registry=ReadOnlyRegistry()))
    outcome = writing.process(batch([{}]))
    if indexes:
        [written] = outcome.emitted[0].values
        assert written[5:] == write_indexes(indexes)
        assert list(writing.codecs.read_output("out", written, None)) == [
            {"Note": "text", "Card": "pin"}[message]
        ]
    else:
        assert outcome.failures[0].error == "AMBIGUOUS_MESSAGE"
        assert writing.codecs.untyped.problems
