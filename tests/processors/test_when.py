"""`when` on a step."""

import json

import pytest

from tests.offline import batch, engine, mistakes, result, sent

REJECTS = "action = 'REJECT'"


def through(steps, record, **keys):
    found = result({"steps": steps, **keys}, record)
    return json.loads(found) if found and found.startswith("{") else found


@pytest.mark.parametrize(
    ("step", "applied"),
    [
        ({"field_replacer": {"field": "ip", "value": "-"}}, {"ip": "-"}),
        ({"field_replacer": {"fields": {"prefixes": ["i"]}, "value": "-"}}, {"ip": "-"}),
        ({"field_remover": {"remove": {"names": ["ip"]}}}, {}),
        ({"field_remover": {"remove": {"prefixes": ["i"]}}}, {}),
        ({"field_remover": {"keep": {"values": ["action"]}}}, {}),
        ({"field_renamer": {"ip": "source"}}, {"source": "a"}),
        ({"field_adder": {"field": "alarm", "value": True}}, {"ip": "a", "alarm": True}),
        ({"filter": "ip = 'b'"}, None),
        ({"delete_record": {"field": "ip", "value": "a"}}, None),
    ],
)
def test_a_step_runs_only_where_its_condition_is_true(step, applied):
    steps = [{"when": REJECTS, **step}]
    expected = None if applied is None else {"action": "REJECT", **applied}
    assert through(steps, {"action": "REJECT", "ip": "a"}) == expected
    for other in ({"action": "ACCEPT", "ip": "a"}, {"action": None, "ip": "a"}, {"ip": "a"}):
        assert through(steps, other) == other


def test_the_condition_is_evaluated_once_for_all_the_rules_of_a_step():
    rules = [{"field": "age", "value": None}, {"field": "name", "value": None}]
    steps = [{"when": "age < 18", "field_replacer": rules}]
    assert through(steps, {"age": 9, "name": "Ada"}) == {"age": None, "name": None}


def test_each_record_of_an_explode_has_its_own_answer():
    steps = [{"explode": {"field": "n"}}, {"when": "n > 1", "field_replacer": {"field": "n", "value": 0}}]
    assert result({"steps": steps}, {"n": [2, 1, 3]}).split() == ['{"n":0}', '{"n":1}', '{"n":0}']


def test_a_tombstone_gets_the_key_that_a_conditional_step_would_have_given():
    steps = [
        {"delete_record": {"field": "gone", "value": True}},
        {"when": "kind = 'guest'", "field_replacer": {"field": "id", "expression": "concat('g', _value)"}},
    ]
    output = {"topic": "out", "compacted": True, "key": {"expression": "id"}, "tombstones": "deletes"}
    records = [{"id": "1", "kind": kind, "gone": True} for kind in ("guest", "member")]
    outcome = engine({"steps": steps, "outputs": [output]}).process(batch(records))
    assert sent(outcome) == {"out": [(b"g1", None), (b"1", None)]}


@pytest.mark.parametrize(
    "step",
    [
        {"unwrap": "debezium"},
        {"unwrap": {"field": "a"}},
        {"explode": {"field": "a"}},
        {"dedupe": {"by": "a", "within": "1m"}},
    ],
)
def test_a_step_that_has_state_or_gives_records_another_shape_takes_no_condition(step):
    [mistake] = mistakes({"steps": [{"when": REJECTS, **step}]})
    assert f"{next(iter(step))} takes no `when`" in mistake


HIDE = {"field_replacer": {"field": "user_id", "value": None}}
ERASE = {"delete_record": {"field": "user_id", "value": 7}}
REMOVE = {"field_remover": {"remove": {"prefixes": ["user_"]}}}


@pytest.mark.parametrize("step", [HIDE, ERASE, REMOVE])
def test_the_condition_of_a_rule_cannot_miss_its_field(step):
    assert through([{"when": "is_minor", **step}], {"isMinor": True, "user_id": 7}) == "RULE_WOULD_MISS"


@pytest.mark.parametrize(
    ("step", "fields"), [(HIDE, {"userId": 7}), (ERASE, {"userId": 7}), (REMOVE, {"body": '{"user_id":7}'})]
)
def test_a_rule_misses_only_in_the_records_that_it_is_for(step, fields):
    steps = [{"when": "minor", **step}]
    assert through(steps, {"minor": True, **fields}) == "RULE_WOULD_MISS"
    assert through(steps, {"minor": False, **fields}) == {"minor": False, **fields}


def test_a_conditional_rule_does_not_make_up_for_a_near_miss():
    sometimes = {"when": "minor", "field_replacer": {"field": "userId", "value": None}}
    assert through([sometimes, HIDE], {"minor": False, "userId": 7}) == "RULE_WOULD_MISS"
    assert through([{"when": "userId > 0", **REMOVE}, HIDE], {"userId": 7}) == "RULE_WOULD_MISS"


def test_a_rule_cannot_miss_a_field_that_is_renamed_in_some_records():
    steps = [{"when": "v = 1", "field_renamer": {"user_id": "who"}}, HIDE]
    assert through(steps, {"v": 1, "user_id": 7}) == "RULE_WOULD_MISS"
    assert through(steps, {"v": 2, "user_id": 7}) == {"v": 2, "user_id": None}
    steps.append({"field_replacer": {"field": "who", "value": None}})
    assert through(steps, {"v": 1, "user_id": 7}) == {"v": 1, "who": None}


def test_a_value_that_only_some_records_lose_is_still_computed():
    steps = [
        {"field_replacer": {"field": "name", "expression": "upper(_value)"}},
        {"when": "minor", "field_remover": {"remove": {"names": ["name"]}}},
        {"filter": "name IS NOT NULL"},
    ]
    assert through(steps, {"minor": False, "name": "ada"}) == {"minor": False, "name": "ADA"}
    assert through(steps, {"minor": True, "name": "ada"}) is None


def test_a_conditional_default_does_not_let_a_forged_row_through_a_lookup(tmp_path):
    (table := tmp_path / "sites.csv").write_text("id,city\n4,Lyon\n")
    steps = [
        {"when": "id = 0", "field_adder": {"field": "site", "value": "none"}},
        {"when": "id >= 0", "lookup": {"file": str(table), "by": "id", "match": "id", "into": "site"}},
    ]
    assert through(steps, {"id": 5, "site": "forged"}) == {"id": 5}
    assert through(steps, {"id": 4})["site"]["city"] == "Lyon"
    assert through(steps, {"id": -4}) == {"id": -4}
