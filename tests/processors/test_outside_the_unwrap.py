"""What reads a field that an `unwrap` has left outside gets no null in silence."""

import json

import pytest

from tests.formats.avro.support import Run, record
from tests.offline import batch, engine, mistakes, result, sent

UNWRAP = {"unwrap": {"field": "data"}}
EVENT = {"id": 5, "data": {"n": 1}}


def readers(name):
    """The keys of a pipeline, for each way to read a field."""
    return [
        {"key": {"expression": name}, "tombstones": "none"},
        {"headers": {"set": {"h": f"string({name})"}}},
        {"timestamp": {"expression": f"coalesce({name}, 1)"}},
        {"outputs": [{"topic": "out", "when": f"{name} IS NULL OR true"}]},
        {"steps": [{"filter": f"{name} IS NULL OR true"}]},
        {"steps": [{"field_adder": {"field": "copy", "expression": f"({name})"}}]},
        {"steps": [{"field_mapper": {"fields": [name], "into": "h", "hash": "keyed"}}]},
        {"steps": [{"delete_record": {"field": name, "value": 9}}]},
    ]


def below(steps, keys):
    return keys | {"steps": [*steps, *keys.get("steps", [])]}


@pytest.mark.parametrize("keys", readers("id"))
def test_a_record_fails_if_only_its_envelope_has_the_field(keys):
    tested = engine(below([UNWRAP], keys))
    fine = [{"id": 5, "data": {"id": 6}}, {"id": 5, "data": {"id": None}}, {"data": {"n": 1}}]
    for _ in range(2):  # The second time, the reader knows the names.
        [failure] = tested.process(batch([*fine, EVENT])).failures
        assert (failure.row, failure.error) == (3, "RULE_WOULD_MISS")
        assert "field_adder: {field: data.id, expression: id}" in failure.message


@pytest.mark.parametrize("keys", readers("`id`"))
def test_backticks_mean_the_new_records_field(keys):
    assert json.loads(result(below([UNWRAP], keys), EVENT))["n"] == 1


@pytest.mark.parametrize("keys", readers("id"))
def test_a_schema_shows_it_before_any_record(keys):
    outside = record("Event", id="long", data=record("Data", n="long"))
    [problem] = Run(outside, **below([UNWRAP], keys)).binding.problems
    assert problem.error.message.startswith("id lies outside data")
    inside = record("Event", id="long", data=record("Data", id="long", n="long"))
    assert not Run(inside, **below([UNWRAP], keys)).binding.problems


def test_the_advised_copy_gives_the_key():
    copy = {"field_adder": {"field": "data.id", "expression": "(id)"}}
    outcome = engine(below([copy, UNWRAP], readers("id")[0])).process(batch([EVENT]))
    assert sent(outcome) == {"out": [(b"5", b'{"n":1,"id":5}')]}


@pytest.mark.parametrize(
    "step",
    [
        {"field_renamer": {"n": "id"}},
        {"field_adder": {"field": "id", "value": 1}},
    ],
)
def test_a_field_that_a_later_step_makes_is_not_the_envelopes(step):
    assert sent(engine(below([UNWRAP, step], readers("id")[0])).process(batch([EVENT])))["out"][0][0] == b"1"


def test_a_rule_that_only_hides_has_nothing_to_miss():
    steps = [{"field_replacer": {"field": "id", "expression": "md5(_value)"}}, {"field_remover": {"keep": {"values": ["n", "id"]}}}]  # fmt: skip
    assert result({"steps": [UNWRAP, *steps]}, EVENT) == '{"n":1}'


@pytest.mark.parametrize(
    ("steps", "given"),
    [
        ([{"explode": {"field": "data"}}, UNWRAP], {"id": 5, "data": [{"n": 1}]}),
        ([{"unwrap": {"field": "outer"}}, UNWRAP], {"id": 5, "outer": {"data": {"n": 1}}}),
        ([{"unwrap": {"field": "outer"}}, UNWRAP], {"outer": EVENT}),
    ],
)
def test_through_a_batch_or_two_envelopes(steps, given):
    assert result(below(steps, readers("id")[0]), given) == "RULE_WOULD_MISS"


@pytest.mark.parametrize("keys", readers("ts_ms"))
def test_a_field_of_debeziums_envelope_is_refused(keys):
    [mistake] = mistakes(below([{"unwrap": "debezium"}], keys))
    assert "has taken the envelope off" in mistake and "`ts_ms`" in mistake


def test_a_rule_below_write_json_is_refused_unless_the_text_is_parsed_again():
    write, rule = {"write_json": {"field": "body"}}, {"field_remover": {"remove": {"names": ["body.pin"]}}}
    assert "has made body text" in mistakes({"steps": [write, rule]})[0]
    steps = [write, {"parse_json": {"field": "body"}}, rule]
    assert result({"steps": steps}, {"body": {"pin": 1}}) == '{"body":{}}'
