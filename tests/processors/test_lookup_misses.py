"""What a miss leaves at `into`, and rows that are no objects."""

import json

import pytest

from tests.formats.avro.support import Run, add, record
from tests.offline import engine, result
from worker.authoring.cases import CaseTables, differences, load_cases
from worker.schemas.registry import ReadOnlyRegistry
from worker.tables.layout import Layout
from worker.tables.topic import TopicSource, TopicTable

FORGED = {"tier": "forged"}


@pytest.fixture
def lookup(tmp_path):
    (tmp_path / "customers.csv").write_text("id,tier\n1,gold\n")
    usual = {"file": str(tmp_path / "customers.csv"), "by": "id", "match": "k", "into": "c", "fields": "tier"}
    return lambda **options: {"lookup": usual | options}


def after(steps, given):
    return json.loads(result({"steps": steps}, given))


@pytest.mark.parametrize(
    ("options", "given", "expected"),
    [
        ({}, {"k": 2, "c": FORGED, "n": 1}, {"k": 2, "n": 1}),
        ({}, {"C": FORGED}, {}),
        ({}, {"k": 1, "c": FORGED}, {"k": 1, "c": {"tier": "gold"}}),
        ({"into": "a.c"}, {"k": 2, "a": [{"c": FORGED, "n": 1}, 7]}, {"k": 2, "a": [{"n": 1}, 7]}),
        ({"into": "a.c"}, {"k": 2}, {"k": 2}),
        ({"into": "a[1]"}, {"k": 2, "a": [0, FORGED, 2]}, {"k": 2, "a": [0, None, 2]}),
        (
            {"into": "a.c", "match": "_parent.k"},
            {"a": [{"k": 1, "c": FORGED}, {"k": 2, "c": FORGED}]},
            {"a": [{"k": 1, "c": {"tier": "gold"}}, {"k": 2}]},
        ),
    ],
)
def test_a_miss_removes_what_the_producer_put_at_into(lookup, options, given, expected):
    assert after([lookup(**options)], given) == expected


def test_a_miss_leaves_a_default_and_an_earlier_row(lookup):
    default = {"field_adder": {"field": "c", "value": {"tier": "none"}}}
    assert after([default, lookup()], {"k": 2, "c": FORGED})["c"] == {"tier": "none"}
    fallback = [lookup(), lookup(match="parent")]
    assert after(fallback, {"k": 1, "parent": 2, "c": FORGED})["c"] == {"tier": "gold"}
    assert "c" not in after(fallback, {"k": 2, "parent": 2, "c": FORGED})
    in_output = {"steps": [default], "outputs": [{"topic": "out", "steps": [lookup()]}]}
    assert json.loads(result(in_output, {"k": 2}))["c"] == {"tier": "none"}


@pytest.mark.parametrize(
    "above",
    [
        [{"field_renamer": {"other": "c"}}],
        [{"field_adder": {"field": "c.seen", "value": True}}],
        [{"field_replacer": {"field": "`c`.`tier`", "expression": "upper(_value)"}}],
        [{"field_adder": {"field": "c", "value": 1}}, {"unwrap": {"field": "inner"}}],
    ],
)
def test_a_miss_removes_the_producers_value_after_a_step_has_moved_or_changed_it(lookup, above):
    given = {"k": 2, "c": FORGED, "other": FORGED, "inner": {"k": 2, "c": FORGED}}
    if "field_renamer" in above[0]:
        del given["c"]
    assert "c" not in after([*above, lookup()], given)


def test_a_miss_leaves_null_in_avro(lookup):
    run = Run(record("Order", k="long", c=record("Own", tier="string"), n="int"), [lookup(), add("m", "n")])
    rows = [run.value({"k": key, "c": FORGED, "n": 7}) for key in (1, 2)]
    assert rows == [{"k": 1, "c": {"tier": "gold"}, "n": 7, "m": 7}, {"k": 2, "c": None, "n": 7, "m": 7}]


def test_a_topics_row_may_be_any_json_value():
    table = TopicTable(TopicSource("tiers", "json", "text", Layout()), ReadOnlyRegistry())
    rows = {"a": 42, "b": [1, 2], "c": "gold", "d": False}
    for key, row in [("e", 1), *rows.items(), ("e", None)]:
        table.apply(key.encode(), json.dumps(row).encode(), None)
    assert table.get_many([*"abcde"]) == rows


def test_a_test_files_row_may_be_any_json_value(tmp_path):
    (tmp_path / "p.test.yaml").write_text("""
tables: {cache: [{key: a, value: 0}]}
cases: [{name: number, input: {value: {k: a}}, outputs: [{topic: out, value: {k: a, n: 0}}]}]
""")
    cases = load_cases(tmp_path / "p.test.yaml")
    steps = "steps: [lookup: {connection: cache, key: '{key}', match: k, into: n}]"
    assert differences(engine(steps, tables=CaseTables(cases)), cases.cases[0]) == []
