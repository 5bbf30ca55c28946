"""`input.root` and `headers.set`."""

import pytest

from tests.formats.avro.support import Run, record, remove
from tests.offline import batch, engine, load, load_exactly, mistakes, result
from worker.authoring.comparison import more_exposed
from worker.authoring.explained_fields import explained_fields
from worker.formats.framing import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER

ROOTED = {"input": {"topic": "in", "root": "r"}}
SINGLES = [{"explode": {"field": "r"}}, {"unwrap": {"field": "r"}}, remove("pin")]
GIVEN = [("trace", b"7"), ("Source", b"old"), ("who", b"me")]


@pytest.mark.parametrize("value", ["[1,{}]", "7.50", '"x"', "null", '{"a":1}'])
def test_any_json_value_is_read_as_the_root(value):
    assert result(ROOTED, f"\ufeff {value}\n") == f'{{"r":{value}}}'


@pytest.mark.parametrize("value", ["", '1,"x":2', '[1],"r":[2]', "[1", '1}{"r":2'])
def test_what_is_not_one_json_value_fails(value):
    assert result(ROOTED, value) == "INVALID_JSON"


def test_an_array_without_a_root_names_it():
    assert "input.root" in engine({}).process(batch(["[1]"])).failures[0].message
    assert "not a path" in mistakes({"input": {"topic": "in", "root": "a.b"}})[0]


def test_a_rule_that_leaves_the_root_out_of_its_path_is_refused():
    for step in remove("pin"), {"delete_record": {"field": "pin", "value": 1}}:
        [mistake] = mistakes(ROOTED | {"steps": [step]})
        assert mistake.endswith("write r.pin")


def test_a_top_level_array_becomes_single_records():
    assert result(ROOTED | {"steps": SINGLES}, '[{"n":1,"pin":2},{"n":3}]') == '{"n":1}\n{"n":3}'
    schema = {"type": "array", "items": record("Reading", n="int", pin="int")}
    run = Run(schema, SINGLES, input={"root": "r"})
    assert (run.schema["name"], run.value([{"n": 1, "pin": 2}])) == ("Reading", {"n": 1})
    assert Run("string", input={"root": "r"}).value("x") == {"r": "x"}


def headers(rule, value='{"id":7,"at":{"a":1},"none":null}', **keys):
    outcome = engine({"headers": rule, **keys}).process(batch([value], ["k"], [GIVEN]))
    return outcome.failures or outcome.emitted[0].headers[0]


@pytest.mark.parametrize(
    ("beside", "kept"),
    [({}, []), ({"keep": ["trace", "source"]}, GIVEN[:1]), ({"remove": ["trace"]}, GIVEN[2:])],
)
def test_a_set_header_replaces_the_one_of_its_name(beside, kept):
    assert headers(beside | {"set": {"source": "_kafka.topic"}}) == [*kept, ("source", b"in")]


def test_in_json_a_quoted_word_is_a_field():
    text = b'{"name":"n","input":{"topic":"in"},"outputs":[{"topic":"out","headers":{"set":{"a":"id"}}}]}'
    assert load_exactly(text).outputs[0].headers.set == {"a": "id"}


def test_a_header_is_its_values_text_and_null_leaves_it_out():
    rule = {
        "a": "(id + 1)",
        "b": "(at)",
        "c": "unhex('ff')",
        "who": "(none)",
        "d": "_kafka.headers.who",
        "e": "''",
    }
    assert headers({"keep": ["who"], "set": rule}) == [
        ("a", b"8"),
        ("b", b'{"a":1}'),
        ("c", b"\xff"),
        ("d", b"me"),
        ("e", b""),
    ]
    assert headers({"set": {"a": "(none)"}}) is None
    assert headers({"set": {"a": "id / 0"}})[0].step == "out headers"


def test_a_tombstone_gets_the_headers_that_need_no_value_and_a_deleted_record_none():
    rule = {"set": {"source": "_kafka.topic", "id": "coalesce(id, 0)"}}
    assert headers(rule, None) == [("source", b"in")]
    assert headers(rule, compacted=True, steps=[{"delete_record": {"field": "id", "value": 7}}]) is None


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ('{set: {a: "x"}}', "write \"'x'\""),
        ("{set: {a: uper(id)}}", "upper"),
        ("{set: {}}", ""),
        ("{set: {a: id}, keep: [b], remove: [c]}", "cannot go together"),
        (f"{{set: {{{KEY_SCHEMA_HEADER}: id}}}}", "cannot be set"),
        (f"{{set: {{{VALUE_SCHEMA_HEADER}: id}}}}", "cannot be set"),
        ("{set: {a: pin}}\nsteps: [{field_remover: {remove: {names: pin}}}]", "has removed it"),
    ],
)
def test_mistakes_are_refused_at_load(rule, advice):
    [mistake] = mistakes(f"headers: {rule}")
    assert advice in mistake


def test_a_hiding_function_in_a_header_needs_the_key_stated_and_the_secret():
    text = b"{name: n, input: {topic: in}, outputs: [{topic: out, headers: {set: {value: pseudonym(id)}}}]}"
    assert "its key is not stated" in mistakes(text, load_exactly)[0]
    assert load("headers: {set: {who: pseudonym(id)}}").needs_secret


def test_a_variable_is_filled_as_data_and_never_shown():
    pipeline = load("""headers: {set: {site: "'${SITE}'"}}""", {"SITE": "o'CANARY"})
    assert pipeline.outputs[0].headers.set == {"site": "'${SITE}'"}


def test_explain_and_its_diff_show_a_set_header():
    hashed, plain = (
        engine(f"headers: {{set: {{who: {each}}}}}\nsteps: [{{unwrap: {{field: a}}}}]").plan
        for each in ("pseudonym(id)", "_kafka.key")
    )
    assert ("the header who", "hashed", "pseudonym(id)") in explained_fields(hashed.branches[0], None)
    dropped, shown = (
        engine({"key": "drop", "headers": each}).plan for each in ("drop", {"set": {"who": "_kafka.key"}})
    )
    assert more_exposed(shown, dropped, None) == ["out: the key leaves now, as it is, in _kafka.headers.who"]
    assert not more_exposed(plain, plain, None)
