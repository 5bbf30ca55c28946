"""The remover's criteria in `field_replacer` and `field_encryptor`."""

import json

import pytest

from tests.offline import mistakes, result

MARK = "concat(_value, '!')"


def through(steps, record):
    found = result({"steps": steps}, record)
    return json.loads(found) if found.startswith("{") else found


def replacing(fields, expression=MARK):
    return [{"field_replacer": {"fields": fields, "expression": expression}}]


def test_each_listed_field_is_replaced_once_at_any_depth():
    record = {"A_ID": "a", "n": "n", "m": "m", "legs": [{"b_id": "b"}, {"b_id": "c"}], "s": {"c_id": "d"}}
    fields = {"suffixes": ["_id"], "contains": ["_i"], "names": ["n", "legs[0].b_id", "s.*"]}
    assert through(replacing(fields), record) == {
        "A_ID": "a!",
        "n": "n!",
        "m": "m",
        "legs": [{"b_id": "b!"}, {"b_id": "c!"}],
        "s": {"c_id": "d!"},
    }


def test_a_matched_object_is_replaced_as_a_whole():
    steps = replacing({"regexes": ["x.*"]}, "to_json(_value)")
    assert through(steps, {"x1": {"x2": 1}}) == {"x1": '{"x2":1}'}


def test_a_rule_reads_the_object_around_each_field():
    steps = replacing({"suffixes": ["_at"]}, "concat(_value, _parent.zone, id)")
    record = {"id": "7", "legs": [{"left_at": "9", "zone": "Z"}]}
    assert through(steps, record)["legs"] == [{"left_at": "9Z7", "zone": "Z"}]


def test_a_list_of_paths_is_short_for_names():
    assert through(replacing(["a", "b"]), {"a": "1", "b": "2", "c": "3"}) == {"a": "1!", "b": "2!", "c": "3"}


@pytest.mark.parametrize(
    "step",
    [
        replacing({"prefixes": ["pin"], "names": ["user_id"]})[0],
        {
            "field_encryptor": {
                "fields": {"prefixes": ["pin"], "names": ["user_id"]},
                "subject": "id",
                "keys": "k",
            }
        },
    ],
)
@pytest.mark.parametrize("fields", [{"body": '{"pin":1}'}, {"card.pin": 1}, {"userId": 1}])
def test_a_selection_never_misses_in_silence(step, fields):
    assert through([step], {"id": 7, **fields}) == "RULE_WOULD_MISS"


def test_what_a_selection_encrypts_comes_back():
    record = {"user_id": 7, "email": "a@b.c", "legs": [{"stop_id": 1.5}], "town": "Lyon"}
    fields = {"suffixes": ["_id"], "names": ["email", "user_id"]}
    encrypt = {"field_encryptor": {"fields": fields, "subject": "user_id", "keys": "keys"}}
    hidden = through([encrypt], record)
    assert hidden["town"] == "Lyon"
    assert all(
        len(value) > 40 for value in (hidden["user_id"], hidden["email"], hidden["legs"][0]["stop_id"])
    )
    decrypt = {"field_decryptor": {"fields": ["user_id", "email", "legs.stop_id"], "keys": "keys"}}
    assert through([decrypt], hidden) == record


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ({"field": "a", "fields": ["b"]}, "cannot go together"),
        ({"fields": {}}, "no field is listed"),
        ({"fields": {"names": ["a", "a.b"]}}, "overlap"),
    ],
)
def test_mistakes(rule, problem):
    [mistake] = mistakes({"steps": [{"field_replacer": rule | {"value": None}}]})
    assert problem in mistake


def test_a_delete_below_a_pattern_that_hashes_its_field_is_refused():
    steps = [
        *replacing({"suffixes": ["_id"]}, "pseudonym(_value)"),
        {"delete_record": {"field": "user_id", "value": 7}},
    ]
    [mistake] = mistakes({"steps": steps})
    assert "has hashed it" in mistake
