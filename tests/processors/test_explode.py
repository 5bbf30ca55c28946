import gc
import json

import pytest

from tests.formats.avro.support import Run, read, record, remove, replace
from tests.offline import batch, engine, mistakes, result, sent, step
from worker.authoring.explained_fields import explained_fields
from worker.engine.copies import MAX_RECORDS
from worker.records.types import BIGINT
from worker.schemas import model


def explode(field, into=None):
    return {"explode": {"field": field} | ({"into": into} if into else {})}


def values(outcome, topic="out"):
    return [value and json.loads(value) for _, value in sent(outcome).get(topic, ())]


@pytest.mark.parametrize(
    ("options", "given", "expected"),
    [
        ("field: r", '{"r":[1.50,null,[2],{}],"g":1}', ['{"r":1.50,"g":1}', '{"r":null,"g":1}', '{"r":[2],"g":1}', '{"r":{},"g":1}']),
        ("field: r, into: x", '{"R":[1,2],"x":0,"g":1}', ['{"x":1,"g":1}', '{"x":2,"g":1}']),
        ("field: a.r, into: x", '{"a":{"r":[1,2],"n":0}}', ['{"a":{"n":0},"x":1}', '{"a":{"n":0},"x":2}']),
        ("field: r, into: a.x", '{"r":[1,2],"a":null}', ['{"a":{"x":1}}', '{"a":{"x":2}}']),
        ("field: r, into: r.x", '{"r":[1,2]}', ['{"r":{"x":1}}', '{"r":{"x":2}}']),
        ("field: a.r, into: a", '{"a":{"r":[1,2],"n":0}}', ['{"a":1}', '{"a":2}']),
        *(("field: a.r", given, []) for given in ('{"a":{"r":[]}}', '{"a":{"r":null}}', '{"a":{}}', '{"a":null}', "{}")),
        *(("field: r", f'{{"r":{other}}}', ["NOT_AN_ARRAY"]) for other in ("0", '""', "false")),
        ("field: r", '{"r":{}}', []),
        ("field: r, into: x", '{"r":{"a":1.50,"b":{}},"g":1}', ['{"x":{"key":"a","value":1.50},"g":1}', '{"x":{"key":"b","value":{}},"g":1}']),
        ("field: a.r", '{"a":[{"r":[1]}]}', ["NOT_AN_OBJECT"]),
        ("field: a.r", '{"a":7}', ["NOT_AN_OBJECT"]),
        ("field: r, into: a.x", '{"r":[1],"a":[{},{}]}', ["NOT_AN_OBJECT"]),
        ("field: r, into: a.x", '{"r":[1],"a":7}', ["NOT_AN_OBJECT"]),
    ],
)  # fmt: skip
def test_each_element_becomes_a_record(options, given, expected):
    assert (step(f"explode: {{{options}}}", given) or "").splitlines() == expected


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"a": {"r": '["CANARY"]'}}, "parse_json: {field: a.r}"),
        ({"a": '{"r":["CANARY"]}'}, "parse_json: {field: a}"),
        ({"a": [{"r": ["CANARY"]}]}, "explode a first"),
        ({"schema": {}, "payload": {"a": {"r": ["CANARY"]}}}, "format: connect-json"),
    ],
)
def test_a_failure_names_the_way_out(given, advice):
    [failure] = engine({"steps": [explode("a.r")]}).process(batch([given])).failures
    assert advice in failure.message
    assert "CANARY" not in failure.message


@pytest.mark.parametrize("cache", [True, False])
def test_each_record_is_routed_and_one_failure_withholds_them_all(cache):
    outputs = [{"topic": "hot", "when": "100 / r < 5"}, {"topic": "out", "when": "otherwise"}]
    pipeline = {"steps": [explode("r")], "outputs": outputs, "cache": cache}
    outcome = engine(pipeline).process(batch([{"r": [50, 1, 60]}, {"r": [70, 2, 0]}, {"r": []}, {"r": [3]}]))
    assert (values(outcome, "hot"), values(outcome)) == ([{"r": 50}, {"r": 60}], [{"r": 1}, {"r": 3}])
    assert ([each.row for each in outcome.failures], outcome.skipped_rows) == ([1], [2])


def test_a_step_below_changes_each_record_apart():
    steps = [explode("r"), replace("site.n", "_value + r")]
    assert result({"steps": steps}, {"site": {"n": 10}, "r": [1, 2]}).splitlines() == [
        '{"site":{"n":11},"r":1}',
        '{"site":{"n":12},"r":2}',
    ]


def test_a_delete_erases_the_key_of_each_record_that_it_takes():
    output = {"compacted": True, "tombstones": "deletes", "key": {"expression": "r.id"}}
    given = batch([{"g": 1, "r": [{"id": 1}, {"id": 2}]}])
    above = engine({"steps": [{"delete_record": {"field": "g", "value": 1}}, explode("r")], **output})
    assert sent(above.process(given)) == {"out": [(b"1", None), (b"2", None)]}
    below = engine({"steps": [explode("r"), {"delete_record": {"field": "r.id", "value": 1}}], **output})
    assert sent(below.process(given)) == {"out": [(b"1", None), (b"2", b'{"g":1,"r":{"id":2}}')]}


@pytest.mark.parametrize(
    ("steps", "given", "limit"),
    [
        ([explode("r")], {"r": [0] * (MAX_RECORDS + 1)}, "100,000 records"),
        ([explode("r"), explode("s")], {"r": [0] * 400, "s": [0] * 400}, "100,000 records"),
        ([explode("r")], {"r": [0] * 5_000, "text": "x" * 100_000}, "MiB"),
        ([explode("a.r")], {"a": {"r": [0] * 1_000, **dict.fromkeys(map(str, range(10_000)))}}, "MiB"),
    ],
)
def test_a_message_past_a_limit_fails_and_the_next_passes(steps, given, limit):
    outcome = engine({"steps": steps}).process(batch([given, {"r": [1], "s": [1], "a": {"r": [1]}}]))
    [failure] = outcome.failures
    assert (failure.row, failure.error) == (0, "LIMIT_EXCEEDED")
    assert limit in failure.message
    assert len(values(outcome)) == outcome.done - 1


def test_a_batch_leaves_no_cycles_that_would_keep_it_in_memory():
    tested = engine({"steps": [explode("r"), explode("r")]})
    records = 5_000  # Far more than the garbage that other tests' threads make meanwhile.
    gc.collect()
    gc.disable()
    try:
        tested.process(batch([{"r": [[1, 2], [3]]}] * records))
        assert gc.collect() < records / 2
    finally:
        gc.enable()


def test_the_largest_array_passes_and_ends_its_batch():
    outcome = engine({"steps": [explode("r")]}).process(batch([{"g": 1, "r": [0] * MAX_RECORDS}] * 3))
    assert (outcome.done, len(outcome.emitted[0].rows), outcome.failures) == (1, MAX_RECORDS, [])


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        ([explode("r", "x"), remove("r.pin")], "write x.pin"),
        ([explode("a.*")], "no single field"),
        ([explode("r[0]")], "leave the position out"),
    ],
)
def test_mistakes_are_refused_at_load(steps, advice):
    [mistake] = mistakes({"steps": steps})
    assert advice in mistake


def test_explain_follows_the_element():
    steps = [explode("readings", "reading"), remove("reading.pin"), replace("reading.lat", "round(_value)")]
    rows = {
        fate.subject: fate[1:] for fate in explained_fields(engine({"steps": steps}).plan.branches[0], None)
    }
    assert rows["readings.pin"] == ("removed", "")
    assert rows["reading.(any other)"] == ("renamed", "from readings.(any other)")


@pytest.mark.parametrize("into", [None, "line"])
def test_the_derived_schema_has_the_element(into):
    lines = ["null", {"type": "array", "items": record("Line", n="int", pin="string")}]
    name = into or "lines"
    run = Run(record("Order", id="long", lines=lines), [explode("lines", into), remove(f"{name}.pin")])
    assert [*run.fields] == ["id", name]
    assert [each["name"] for each in run.fields[name]["type"][-1]["fields"]] == ["n"]
    assert run.value({"id": 1, "lines": [{"n": 2, "pin": "x"}]}) == {"id": 1, name: {"n": 2}}
    assert (run.message({"id": 1, "lines": None}), run.failures) == (None, [])


def test_the_elements_of_a_union_keep_their_branches():
    run = Run(record("R", r={"type": "array", "items": ["null", "int", "long", "string"]}), [explode("r")])
    outcome = run.engine.process(batch([run.prefix + b"\x08\x00\x02\x02\x04\x02\x06\x02a\x00"]))
    messages = [value for _, value in sent(outcome)["out"]]
    assert [read(run.schema_of(each), each[5:])["r"] for each in messages] == [None, 1, 1, "a"]
    assert len(set(messages)) == 4


def test_explain_follows_an_element_into_an_object_that_a_later_step_names_whole():
    steps = [explode("r", "site.r"), {"field_renamer": {"site": "place"}}, remove("gone")]
    steps.insert(0, {"filter": "site IS NOT NULL"})
    rows = {
        fate.subject: fate.how for fate in explained_fields(engine({"steps": steps}).plan.branches[0], None)
    }
    assert (rows["place.r"], rows["place.(any other)"]) == ("from r", "from site.(any other)")


VALS = {"id": 1, "vals": {"t": 21, "email": "CANARY", "value": {"n": 2, "pin": 3}}}
BY_PATTERN = {"field_remover": {"remove": {"contains": ["mail"]}}}


@pytest.mark.parametrize("pushdown", [True, False])
@pytest.mark.parametrize(
    ("above", "below", "expected"),
    [
        ([], [{"field_remover": {"keep": {"names": ["r.key"]}}}], [{"key": name} for name in VALS["vals"]]),
        ([], [{"filter": "r.key = 'value'"}, remove("r.value.pin")], [{"key": "value", "value": {"n": 2}}]),
        ([BY_PATTERN], [remove("r.value")], [{"key": "t"}, {"key": "value"}]),
        ([], [remove("r.email")], "NOT_AN_ARRAY"),
        ([], [{"field_renamer": {"r": "s"}}, replace("s.email", "'x'")], "NOT_AN_ARRAY"),
        ([], [BY_PATTERN], "NOT_AN_ARRAY"),
        ([], [{"filter": "r.key != 't'"}, BY_PATTERN], "RULE_WOULD_MISS"),
    ],
)
def test_no_rule_misses_a_field_that_has_become_an_entry(above, below, expected, pushdown):
    pipeline = {"steps": [*above, explode("vals", "r"), *below], "pushdown": pushdown}
    outcome = engine(pipeline).process(batch([VALS] * 3))
    if isinstance(expected, str):
        assert [failure.error for failure in outcome.failures] == [expected] * 3
        assert not values(outcome)
    else:
        assert [value["r"] for value in values(outcome)] == expected * 3


@pytest.mark.parametrize("kind", [{"type": "map", "values": "long"}, record("V", a="long", b="long")])
def test_the_entries_of_an_avro_map_or_record_have_a_schema(kind):
    added = {"field_adder": {"field": "twice", "expression": "size(vals) * vals[name]"}}
    steps = [added, explode("vals", "r"), {"filter": "r.value > 1"}]
    run = Run(record("R", name="string", vals=kind), steps)
    assert run.value({"name": "b", "vals": {"a": 1, "b": 2}}) == {
        "name": "b",
        "r": {"key": "b", "value": 2},
        "twice": 4,
    }


PAIR = model.Record(None, [model.Field(name, model.Scalar(BIGINT)) for name in ("pin", "value")])


@pytest.mark.parametrize(
    ("kind", "stays_out"), [(None, set()), (PAIR, set()), (model.Array(PAIR), {"vals.pin"})]
)
def test_explain_knows_that_an_entrys_value_may_be_any_field(kind, stays_out):
    steps = [explode("vals", "r"), {"field_remover": {"keep": {"names": ["r.value"]}}}]
    schema = kind and model.Record(None, [model.Field("vals", kind)])
    rows = explained_fields(engine({"steps": steps}).plan.branches[0], schema)
    gone = {row.subject for row in rows if (row.label, row.how) == ("removed", "")}
    assert {subject for subject in gone if "vals" in subject} == stays_out
