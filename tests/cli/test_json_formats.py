"""The commands that need no broker, on JSON Schema and Connect's JSON, from a schema's file."""

import json

import pytest

from tests.formats.connect.support import DATE, message, struct

ROW = {"id": 1, "pin": "CANARY", "day": "2022-01-08"}
CONNECT = struct("Row", id="int64", pin="string", day=DATE)
WHOLE = message(CONNECT, ROW | {"day": 19_000}).decode()
PROPERTIES = {
    "id": {"type": "integer"},
    "pin": {"type": "string"},
    "day": {"type": "string", "format": "date"},
}
FILES = [
    ("json-schema", json.dumps({"type": "object", "properties": PROPERTIES}, indent=2)),
    ("connect-json", json.dumps(CONNECT, indent=2)),
    ("connect-json", WHOLE),
]
RESULT = {"id": 1, "day": "2022-01-08", "year": 2022}


def write_pipeline(folder, format, schema=None, expression="year(day)"):
    source = {"topic": "in", "format": format}
    if schema:
        (folder / "row.json").write_text(schema, encoding="utf-8-sig")
        source["schema"] = "row.json"
    steps = [
        {"field_remover": {"remove": {"names": ["pin"]}}},
        {"field_adder": {"field": "year", "expression": expression}},
    ]
    spec = {
        "name": "p",
        "input": source,
        "steps": steps,
        "key": "drop",
        "headers": "drop",
        "outputs": [{"topic": "out"}],
    }
    (file := folder / "p.yaml").write_text(json.dumps(spec))
    return file


@pytest.mark.parametrize(
    ("format", "schema"), FILES, ids=["json-schema", "connect schema", "connect message"]
)
def test_every_command_works_from_a_file(tailrace, tmp_path, format, schema):
    file = write_pipeline(tmp_path, format, schema)
    assert tailrace("check", file).status == 0
    assert any("pin" in line and "removed" in line for line in tailrace("explain", file).out.splitlines())
    assert json.loads(tailrace("preview", file, "--json", stdin=json.dumps(ROW)).out)["value"] == RESULT
    schemas = tailrace("preview", file, "--schemas").out
    assert "year" in str(json.loads(schemas)["out-value"])
    assert "pin" not in schemas
    cases = {
        "cases": [{"name": "a row", "input": {"value": ROW}, "outputs": [{"topic": "out", "value": RESULT}]}]
    }
    (tmp_path / "p.test.yaml").write_text(json.dumps(cases))
    assert (ended := tailrace("test", file)).status == 0, ended
    draft = tailrace("init", "--schema", tmp_path / "row.json", stdin=json.dumps(ROW)).out
    assert f"format: {format}\n" in draft
    assert (
        "DATATYPE_MISMATCH" in tailrace("check", write_pipeline(tmp_path, format, schema, "id AND true")).err
    )


def test_whole_connect_messages_need_no_file_and_bare_payloads_do(tailrace, tmp_path):
    file = write_pipeline(tmp_path, "connect-json")
    assert json.loads(tailrace("preview", file, "--json", stdin=WHOLE).out)["value"] == RESULT
    assert (
        "input.schema"
        in json.loads(tailrace("preview", file, "--json", stdin=json.dumps(ROW)).out)["message"]
    )
    assert "format: connect-json\n" in tailrace("init", stdin=WHOLE).out
