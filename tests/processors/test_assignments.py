"""`field_replacer`, `field_adder` and `field_renamer`."""

import pytest

from tests.offline import mistakes, step


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("expression: salary*2", "100"),
        ("expression: '\"MyCompany\"'", '"MyCompany"'),
        ("expression: '\"012345\"'", '"012345"'),
        ("value: MyCompany", '"MyCompany"'),
        ('value: "012345"', '"012345"'),
        ("value: 100", "100"),
        ("expression: 100", "100"),
        ("value: 1.50", "1.50"),
        ("value: null", "null"),
        ("value: NO", '"NO"'),
        ("value: 2024-01-01", '"2024-01-01"'),
        ("value: {a: [1, on]}", '{"a":[1,"on"]}'),
        ("expression: _value + 1", "51"),
    ],
)
def test_a_rule_writes_its_value(rule, value):
    assert step(f"field_replacer: {{field: salary, {rule}}}", '{"salary":50}') == f'{{"salary":{value}}}'


@pytest.mark.parametrize(
    ("written", "offer"), [('"MyCompany"', "'\"MyCompany\"'"), ("'012345'", "'\"012345\"'")]
)
def test_quotes_that_yaml_would_eat_are_refused(written, offer):
    [mistake] = mistakes(f"steps: [field_replacer: {{field: a, expression: {written}}}]")
    assert f"expression: {offer}" in mistake


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("field_replacer: [{field: a, expression: string(a)}, {field: b, expression: a || a}]", '{"a":1,"b":0}', '{"a":"1","b":"11"}'),
        ("field_replacer: {field: absent, value: 1}", '{"a":1}', '{"a":1}'),
        ("field_replacer: {field: legs.lat, expression: 'round(_value, 2)'}", '{"legs":[{"lat":1.234},null,{}]}', '{"legs":[{"lat":1.23},null,{}]}'),
        ("field_replacer: {field: after.pin, value: null}", '{"after":{"pin":"p1"}}', '{"after":{"pin":null}}'),
        ("field_replacer: {field: pin, value: 0}", '{"pin":1,"PIN":2}', '{"pin":0,"PIN":0}'),
        ("field_replacer: {field: lat, expression: cast(lat AS double)}", '{"lat":"CANARY"}', "CAST_INVALID_INPUT"),
        ("field_adder: {field: n, expression: id}", '{"id":1,"ID":2}', '{"id":1,"ID":2,"n":1}'),
        ("field_adder: {field: n, expression: Id}", '{"id":1,"ID":2}', "AMBIGUOUS_REFERENCE"),
        ("field_adder: {field: n, expression: '`rack-id` + rack-id'}", '{"rack-id":1,"rack":5,"id":3}', '{"rack-id":1,"rack":5,"id":3,"n":3}'),
        ("field_adder: {field: s, expression: string(n)}", '{"n":9007199254740993}', '{"n":9007199254740993,"s":"9007199254740993"}'),
        ("field_adder: {field: a.b.c, value: 1}", "{}", '{"a":{"b":{"c":1}}}'),
        ("field_adder: {field: a.b, value: 1}", '{"a":null}', '{"a":null}'),
        ("field_adder: {field: a.b, value: 1}", '{"a":7}', "NOT_AN_OBJECT"),
        ("field_renamer: {a: z}", '{"a":7.2500,"b":2}', '{"z":7.2500,"b":2}'),
        ("field_renamer: {a: b}", '{"a":1,"b":2}', '{"b":1}'),
        ("field_renamer: {a: b.c}", '{"a":1,"b":null}', '{"b":{"c":1}}'),
        ("field_renamer: {legs.a: legs.b}", '{"legs":[{"a":1},{}]}', '{"legs":[{"b":1},{}]}'),
    ],
)  # fmt: skip
def test_a_step_changes_what_it_names(text, before, after):
    assert step(text, before) == after


USERS = '{"users":{"u1":{"pin":1.26,"digits":1},"u2":{"pin":2.55,"digits":0},"u3":null}}'


@pytest.mark.parametrize(
    ("text", "after"),
    [
        ("field_replacer: {field: users.*.pin, expression: 'round(_value, 1)'}", '{"u1":{"pin":1.3,"digits":1},"u2":{"pin":2.6,"digits":0},"u3":null}'),
        ("field_replacer: {field: users.*.pin, expression: '_value * _parent.digits'}", '{"u1":{"pin":1.26,"digits":1},"u2":{"pin":0.0,"digits":0},"u3":null}'),
        ("field_replacer: {field: users.*, value: 0}", '{"u1":0,"u2":0,"u3":0}'),
        ("field_adder: {field: users.*.n, expression: _parent.digits + 1}", '{"u1":{"pin":1.26,"digits":1,"n":2},"u2":{"pin":2.55,"digits":0,"n":1},"u3":null}'),
        ("field_remover: {remove: {names: [users.*.pin, users.u1.digits]}}", '{"u1":{},"u2":{"digits":0},"u3":null}'),
        ("field_remover: {keep: {names: [users.*.digits]}}", '{"u1":{"digits":1},"u2":{"digits":0},"u3":null}'),
        ("field_renamer: {users.*.pin: users.*.p}", '{"u1":{"p":1.26,"digits":1},"u2":{"p":2.55,"digits":0},"u3":null}'),
    ],
)  # fmt: skip
def test_a_star_is_every_field_and_parent_is_the_object_that_holds_the_target(text, after):
    assert step(text, USERS) == f'{{"users":{after}}}'


def test_one_value_cannot_go_to_every_field():
    assert "no single field" in mistakes("steps: [field_renamer: {pin: users.*}]")[0]


def test_a_field_under_one_of_two_spellings_of_its_parent_is_not_moved():
    assert step("field_renamer: {a.A: a}", {"a": 1, "A": {"a": 1}}) == '{"a":1,"A":{"a":1}}'
    assert step("field_renamer: {Id.a: a}", {"id": 1, "ID": {"a": 1}}) == "AMBIGUOUS_REFERENCE"
