"""`keep: {values: …}` lets plain values out, and fails a record in which one has become an object."""

import json
from pathlib import Path

import pytest

from tests.formats.avro.support import record
from tests.offline import batch, engine, mistakes, result
from worker.records.types import BINARY
from worker.records.values import Packed

CANARY = {"name": "CANARY"}


def keeping(*values, **others):
    return {"steps": [{"field_remover": {"keep": {"values": list(values), **others}}}]}


@pytest.mark.parametrize("value", ['"ok"', "7.2500", "null", "true", "[]", '[1,null,["x"]]'])
def test_a_plain_value_stays_as_it_came(value):
    given = f'{{"status":{value},"pin":{{"a":1}},"site":{{"city":{value},"who":{{}}}},"geo":{{"x":1}}}}'
    expected = f'{{"status":{value},"site":{{"city":{value}}},"geo":{{"x":1}}}}'
    assert result(keeping("status", "site.city", names=["geo"]), given) == expected


@pytest.mark.parametrize("value", [CANARY, {}, [CANARY], ["ok", [[CANARY]]]])
@pytest.mark.parametrize(
    ("path", "holding"),
    [
        ("status", lambda value: {"status": value}),
        ("status", lambda value: {"status": "ok", "STATUS": value}),
        ("legs.gps", lambda value: {"legs": [{"gps": 1}, {"gps": value}]}),
        ("legs[1]", lambda value: {"legs": [1, value]}),
        ("legs[1].gps", lambda value: {"legs": [1, {"gps": value}]}),
        ("users.*", lambda value: {"users": {"CANARY": value}}),
        ("users.*.n", lambda value: {"users": {"CANARY": {"n": value}}}),
    ],
)
def test_an_object_fails_the_record_also_after_the_reader_has_learnt_the_shape(path, holding, value):
    tested = engine(keeping(path))
    tested.process(batch([holding("ok")] * 3))
    outcome = tested.process(batch([holding("ok"), holding(value), holding("ok")]))
    [failure] = outcome.failures
    assert (failure.row, failure.error) == (1, "NOT_A_VALUE")
    assert failure.message.startswith(f"{path} is kept") and "CANARY" not in failure.message


def test_an_object_in_an_element_that_is_not_kept_does_no_harm():
    assert result(keeping("legs[1]"), {"legs": [CANARY, 2]}) == '{"legs":[2]}'


def test_a_message_that_protobuf_has_packed_is_an_object():
    check, _ = engine(keeping("status")).plan.operations
    computed = []

    class Scope:
        def compute(self, computation, path):
            computed.append(path)

    check.apply({"status": Packed(BINARY, b"CANARY")}, Scope())
    assert computed == ["status"]


def test_only_keep_takes_values():
    assert "unknown key 'values'" in mistakes("steps: [{field_remover: {remove: {values: [a]}}}]")[0]


def connect(value):
    kind = {"type": "struct", "fields": [{"field": "name", "type": "string"}]}
    kind = kind if isinstance(value, dict) else {"type": "string"}
    fields = [{"field": "n", "type": "int32"}, {"field": "status", **kind}]
    return {"schema": {"type": "struct", "fields": fields}, "payload": {"n": 1, "status": value}}


WHO = record("Who", name="string")
PROTO = 'syntax = "proto3"; message R { int32 n = 1; %s status = 2; message Who { string name = 1; } }'
JSON_SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}, "status": {}}}


@pytest.mark.parametrize(
    ("format", "schema", "value"),
    [
        ("avro", record("R", n="int", status=["string", WHO]), "ok"),
        ("avro", record("R", n="int", status=["string", WHO]), CANARY),
        ("avro", record("R", n="int", status={"type": "array", "items": WHO}), [CANARY]),
        ("avro", record("R", n="int", status={"type": "map", "values": "string"}), CANARY),
        ("protobuf", PROTO % "string", "ok"),
        ("protobuf", PROTO % "Who", CANARY),
        ("protobuf", PROTO % "repeated Who", [CANARY]),
        ("protobuf", PROTO % "map<string, string>", CANARY),
        ("json-schema", JSON_SCHEMA, "ok"),
        ("json-schema", JSON_SCHEMA, CANARY),
        ("connect-json", None, "ok"),
        ("connect-json", None, CANARY),
    ],
)
def test_in_every_format(tailrace, format, schema, value):
    source = {"topic": "in", "format": format}
    if schema:
        Path("schema").write_text(schema if isinstance(schema, str) else json.dumps(schema))
        source["schema"] = "schema"
    frame = {"name": "p", "input": source, "key": "keep", "headers": "drop", "outputs": [{"topic": "out"}]}
    Path("p.yaml").write_text(json.dumps(frame | keeping("status")))
    line = json.dumps({"n": 1, "status": value} if schema else connect(value))
    _, out, _ = tailrace("preview", "p.yaml", "--json", stdin=f"{line}\n" * 600)
    shown = [json.loads(line) for line in out.splitlines()]
    expected = {"status": "ok"} if value == "ok" else "NOT_A_VALUE"
    assert [message.get("error") or message["value"] for message in shown] == [expected] * 600


def test_the_diff_lists_a_value_that_may_now_be_an_object(tailrace, pipeline):
    text = "key: keep\nheaders: drop\nsteps: [{field_remover: {keep: {%s: [status], prefixes: [t_]}}}]"
    plain, whole = pipeline(text % "values"), pipeline(text % "names", "whole.yaml")
    assert tailrace("explain", plain, "--diff", whole).status == 0
    status, out, _ = tailrace("explain", whole, "--diff", plain)
    assert (status, "out: status may leave now as an object" in out) == (1, True)
