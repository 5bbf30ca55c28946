"""A delete rule lets a record pass only if it could compare the record's value."""

import json

import pytest

from tests.offline import mistakes, result

MISS = "RULE_WOULD_MISS"


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "ids.txt").write_text("7\n")
    return {"values_from": {"file": str(tmp_path / "ids.txt")}}


def outcome(rule, record, above=()):
    """`passes`, `deleted` or the error."""
    got = result({"steps": [*above, {"delete_record": rule}]}, record)
    return "deleted" if got is None else "passes" if got.startswith("{") else got


@pytest.mark.parametrize(
    ("field", "record", "expected"),
    [
        ("id", {"id": 7}, "deleted"),
        ("id", {"ID": 8}, "passes"),
        ("id", {"id": None}, "passes"),
        ("id", {"id": []}, "passes"),
        ("id", {"customer": 7}, MISS),
        ("`id`", {}, MISS),
        ("user.id", {"user": None}, "passes"),
        ("user.id", {"user": {"number": 7}}, MISS),
        ("user.id", {"user": 7}, MISS),
        ("user.id", {}, MISS),
        ("users.id", {"users": []}, "passes"),
        ("users.id", {"users": [{"id": 8}, None, {"id": None}]}, "passes"),
        ("users.id", {"users": [{"id": 8}, {"number": 7}]}, MISS),
        ("users.id", {"users": [{"number": 8}, {"id": 7}]}, "deleted"),
        ("users[1].id", {"users": [{"id": 7}]}, MISS),
        ("users.*.id", {"users": {"count": 1, "a": {"id": 8}}}, "passes"),
        ("users.*.id", {"users": {}}, "passes"),
        ("users.*.id", {"users": {"a": {"number": 7}}}, MISS),
    ],
)
def test_a_list_needs_its_field_unless_the_rule_says_otherwise(listed, field, record, expected):
    assert outcome({"field": field, **listed}, record) == expected
    lenient = "passes" if expected == MISS else expected
    assert outcome({"field": field, "missing": "keep", **listed}, record) == lenient
    assert outcome({"field": field, "value": 7}, record) == lenient


def test_missing_goes_only_with_a_list():
    assert "values_from" in mistakes("steps: [delete_record: {field: id, value: 7, missing: keep}]")[0]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"digits": "Bw=="}, MISS),
        ({}, MISS),
        ([8, {"n": 9}], MISS),
        ([{"n": 9}, 7], "deleted"),
        (True, "passes"),
    ],
)
def test_an_object_cannot_be_compared(listed, value, expected):
    for rule in ({"value": 7}, {"missing": "keep", **listed}):
        assert outcome({"field": "id", **rule}, {"id": value}) == expected


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("digits", "expected"), [("07", MISS), ("37", "deleted")])
def test_bytes_fail_unless_they_spell_a_listed_value(exact, digits, expected):
    above = [{"field_adder": {"field": "id", "expression": "unhex(digits)"}}]
    rule = {"field": "id", "value": 7, "exact_match": exact}
    assert outcome(rule, json.dumps({"digits": digits}), above) == expected
