import json

import pytest

from tests.formats.avro.support import Run, add, record, remove, replace
from tests.offline import batch, engine, mistakes, result, step
from worker.authoring.audit import Audit
from worker.authoring.explained_fields import explained_fields
from worker.authoring.samples import Sampler, try_out

PARSE = {"parse_json": {"field": "body"}}
BACK = replace("body", "to_json(_value)")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (' {"a": 7.2500, "b": [1, "x", null], "é": -0}\n', '{"a":7.2500,"b":[1,"x",null],"é":-0}'),
        ('\ufeff[1]', "[1]"),
        ("5", "5"),
        ('"five"', '"five"'),
        ("null", "null"),
    ],
)  # fmt: skip
def test_text_becomes_the_value_that_it_spells(text, expected):
    assert result({"steps": [PARSE]}, {"body": text, "n": 1}) == f'{{"body":{expected},"n":1}}'


@pytest.mark.parametrize(
    "given", ['{"body":null}', "{}", '{"body":{"a":"[1]"}}', '{"body":["x"]}', '{"body":1.50}']
)
def test_what_is_not_text_stays(given):
    assert result({"steps": [PARSE]}, given) == given


def test_a_path_reaches_every_element():
    given = {"r": [{"body": "[1]"}, {}, {"body": "{}"}]}
    assert step("parse_json: {field: r.body}", given) == '{"r":[{"body":[1]},{},{"body":{}}]}'


@pytest.mark.parametrize("text", ["", "CANARY", '{"pin":"CANARY"', '{"pin":"CANARY"} {}', "NaN", "[" * 5_000])
def test_text_that_is_not_json_fails_without_being_quoted(text):
    [failure] = engine({"steps": [PARSE]}).process(batch([{"body": text}])).failures
    assert (failure.error, failure.message[:8]) == ("INVALID_JSON", "in body:")
    assert "CANARY" not in failure.message


@pytest.mark.parametrize("remover", [remove("body.pin"), remove(contains=["pin"])])
def test_rules_below_reach_into_it_and_to_json_turns_it_back(remover):
    given = {"body": '{"pin":"1","user":{"n":1,"tags":[1,"x"]},"total":7.5}'}
    cleaned = json.loads(result({"steps": [PARSE, remover, BACK]}, given))
    assert cleaned == {"body": '{"user":{"n":1,"tags":[1,"x"]},"total":7.5}'}
    assert result({"steps": [PARSE, remover]}, {"body": json.dumps(given["body"])}) == "RULE_WOULD_MISS"
    assert result({"steps": [remover, PARSE]}, given) == "RULE_WOULD_MISS"


def test_a_condition_below_sees_the_value():
    assert result({"steps": [PARSE, {"filter": "body.n > 1"}]}, {"body": '{"n":2}'}) == '{"body":{"n":2}}'
    assert "has removed it" in mistakes({"steps": [remove("body"), PARSE]})[0]


def test_explain_shows_what_becomes_of_the_fields_inside():
    run = Run(record("R", body="string"), [PARSE, remove("body.password")], format="json")
    for schema in (None, *run.engine.codecs.values.latest_schemas()):
        rows = {fate.subject: fate.label for fate in explained_fields(run.engine.plan.branches[0], schema)}
        assert (rows["body.password"], rows["body.(any other)"]) == ("removed", "kept")


def test_the_audit_follows_a_value_inside():
    tested = engine({"steps": [PARSE, remove("body.pin")]})
    line = json.dumps({"body": '{"pin":"s3cret-77","n":1}', "note": "it is s3cret-77"}).encode()
    audit = Audit(tested.plan)
    audit.see(next(try_out(tested, [Sampler(tested, 1).sample(1, line, envelope=False)])))
    assert [each.text for each in audit.findings()] == [
        "out: the value of body.pin is hidden, but still leaves in field note"
    ]


@pytest.mark.parametrize(("kind", "text"), [("string", '{"pin":1,"n":2}'), ("bytes", b'{"pin":1,"n":2}')])
def test_from_avro_to_avro_it_must_be_turned_back(kind, text):
    schema, steps = record("R", body=["null", kind]), [PARSE, remove("body.pin"), add("n", "int(body.n)")]
    run = Run(schema, [*steps, BACK])
    assert run.value({"body": text}) == {"body": '{"n":2}', "n": 2}
    assert run.value({"body": None}) == {"body": None, "n": None}
    assert Run(schema, steps, format="json").message({"body": text}) == b'{"body":{"n":2},"n":2}'
    [problem] = Run(schema, steps).binding.problems
    assert "to_json" in problem.error.message
