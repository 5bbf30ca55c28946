import json

import pytest

from tests.formats.avro.support import Run, record, remove, replace
from tests.offline import result
from worker.authoring.explained_fields import explained_fields

PARSE, WRITE = {"parse_json": {"field": "body"}}, {"write_json": {"field": "body"}}
TEXT = '{"town":null,"amt":12345678901234567.89,"a":[1,2.5],"é":-0,"e":1E5}'


@pytest.mark.parametrize("text", [TEXT, "[]", '"five"', "7.2500", "false", None])
def test_it_is_the_inverse_of_parse_json(text):
    assert json.loads(result({"steps": [PARSE, WRITE]}, {"body": text, "n": 1})) == {"body": text, "n": 1}


def test_a_missing_field_stays_missing_and_a_path_reaches_every_element():
    given = {"r": [{"body": [1]}, {}, {"body": {}}]}
    assert (
        result("steps: [{write_json: {field: r.body}}]", given) == '{"r":[{"body":"[1]"},{},{"body":"{}"}]}'
    )


def test_avro_gets_a_string_and_keeps_what_no_rule_names():
    run = Run(record("R", body=["null", "string"]), [PARSE, remove("body.pin"), WRITE])
    assert run.value({"body": '{"pin":"CANARY",' + TEXT[1:]}) == {"body": TEXT}
    assert run.value({"body": None}) == {"body": None}
    assert run.fields["body"]["type"] == ["null", "string"]


def test_a_record_of_a_schema_becomes_a_string():
    run = Run(record("R", body=record("B", n="int", town=["null", "string"])), [WRITE])
    assert run.value({"body": {"n": 1, "town": None}}) == {"body": '{"n":1,"town":null}'}
    assert run.fields["body"]["type"] == "string"


def test_explain_shows_the_fields_within_the_text():
    steps = [PARSE, remove("body.pin"), replace("body.user", "pseudonym(_value)"), WRITE]
    run = Run(record("R", body="string"), steps)
    for schema in (None, *run.engine.codecs.values.latest_schemas()):
        rows = {fate.subject: fate.label for fate in explained_fields(run.engine.plan.branches[0], schema)}
        assert [rows[f"body.{name}"] for name in ("pin", "user", "(any other)")] == [
            "removed",
            "hashed",
            "kept",
        ]
