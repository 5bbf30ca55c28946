"""A rule that hides or erases never misses in silence."""

import json

import pytest

from tests.offline import batch, engine, mistakes, result, sent, step

# Every way to hide or erase the field PATH.
RULES = [
    "field_remover: {remove: {names: ['PATH']}}",
    "field_replacer: {field: 'PATH', value: null}",
    "field_mapper: {fields: ['PATH'], into: h, hash: keyed}",
    "field_adder: {field: 'PATH', expression: pseudonym(_value)}",
    "delete_record: {field: 'PATH', value: CANARY}",
    "delete_record: {condition: \"PATH = 'CANARY'\"}",
]
INNER = json.dumps({"password": "CANARY"})
CONNECT = {"schema": {"type": "struct"}, "payload": {"ssn": "CANARY", "user": {"name": "CANARY"}}}


def failure(steps, record, **keys):
    outcome = engine({"steps": steps, **keys} if isinstance(steps, list) else f"steps:\n- {steps}").process(
        batch([record])
    )
    [(_, _, error, message)] = outcome.failures
    assert (error, sent(outcome)) == ("RULE_WOULD_MISS", {})
    assert "CANARY" not in message
    return message


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("path", "record", "way_out"),
    [
        ("body.password", {"body": INNER}, "parse_json: {field: body}"),
        ("body.password", {"BODY": f" [{INNER}]"}, "parse_json: {field: body}"),
        ("body.password", {"body": json.dumps(INNER)}, "parse_json"),
        ("body.password", {"body": INNER[:-3]}, "parse_json"),
        ("body.password", {"body": '{"\\u0070assword":"CANARY"}'}, "parse_json"),
        ("a.body.password", {"a": [{"body": INNER}]}, "parse_json: {field: a.body}"),
        ("a.body.password", {"a": json.dumps({"body": INNER})}, "parse_json: {field: a}"),
        ("user.name", {"user.name": "CANARY"}, "write `user.name` for that field, and `user`.`name`"),
        ("a.b.c", {"A.b": {"c": "CANARY"}}, "write `a.b`.c"),
        ("a.b.c", {"a": [{"b.c": "CANARY"}]}, "write a.`b.c`"),
        ("a.b.c", {"a.b.c": "CANARY"}, "write `a.b.c`"),
        ("ssn", CONNECT, "connect-json, or write payload.ssn"),
        ("user.name", CONNECT, "connect-json"),
        ("password", {"schema": {"type": "string"}, "payload": INNER}, "write payload.password"),
        ("ssn", {"schema": {"type": "array"}, "payload": [{"ssn": "CANARY"}]}, "write payload.ssn"),
        ("user.address", {"user.address.CANARY": 1}, "`user`.`address`"),
        ("user.address", {"user": {"address.city": "CANARY"}}, "in backticks"),
        ("legs.gps", {"legs[0].gps": "CANARY"}, "in backticks"),
        ("legs.gps", {"legs.12.gps": "CANARY"}, "in backticks"),
    ],
)
def test_a_field_that_the_rule_cannot_reach_fails_the_record(rule, path, record, way_out):
    assert way_out in failure(rule.replace("PATH", path), record)


@pytest.mark.parametrize(
    ("selection", "record", "way_out"),
    [
        ("names: [legs.0.gps]", {"legs": [{"gps": "CANARY"}]}, "write legs[0].gps"),
        ("names: ['legs[0].gps']", {"legs": {"gps": "CANARY"}}, "write legs.gps"),
        ("names: ['legs[0].gps']", {"legs[0].gps": "CANARY"}, "write `legs[0].gps`"),
        ("names: [users.*.pin]", {"users": [{"pin": "CANARY"}]}, "write users.pin"),
        ("names: [users.*.pin]", {"users.a.pin": "CANARY"}, "in backticks"),
        ("names: [users.*.pin]", {"users.a": {"pin": "CANARY"}}, "in backticks"),
        ("names: [users.*.pin]", {"users": {"a.pin": "CANARY"}}, "in backticks"),
        ("names: [user/pin]", {"user": [{"pin": "CANARY"}]}, "write user.pin"),
        ("prefixes: [site.debug_]", {"site": {"debug_a": "CANARY"}}, "own name"),
        ("suffixes: [.pin]", {"a": [{"b": {"pin": "CANARY"}}]}, "own name"),
        ("regexes: ['site\\.debug_.*']", {"a": {"site": {"debug_a": "CANARY"}}}, "own name"),
        ("contains: [pass]", {"a": [{"body": INNER}]}, "parse_json"),
        ("regexes: ['pass.*']", {"body": INNER[:-3]}, "parse_json"),
    ],
)
def test_so_does_one_that_lies_in_another_shape(selection, record, way_out):
    assert way_out in failure(f"field_remover: {{remove: {{{selection}}}}}", record)


def test_a_pattern_for_the_top_level_does_not_miss_in_connects_envelope():
    assert "connect-json" in failure("field_remover: {remove: {prefixes: [ss]}, nested: false}", CONNECT)


def test_a_rename_that_would_miss_what_a_later_step_hides_fails():
    rename, record = {"field_renamer": {"user.name": "n"}}, {"user.name": "CANARY"}
    assert "`user.name`" in failure([rename, {"field_remover": {"remove": {"names": ["n"]}}}], record)
    assert json.loads(result({"steps": [rename]}, record)) == record


def test_a_delete_does_not_miss_a_value_that_is_wrapped_in_an_object():
    assert "write id.*" in failure("delete_record: {field: id, value: CANARY}", {"id": {"$oid": "CANARY"}})
    assert step("delete_record: {field: id.*, value: CANARY}", {"id": {"$oid": "CANARY"}}) is None


def test_a_star_reaches_names_with_dots():
    record = {"hosts": {"10.0.0.1": {"pin": 1}, "a@b.org": {"pin": 2}}}
    got = step("field_replacer: {field: hosts.*.pin, value: 0}", record)
    assert got == '{"hosts":{"10.0.0.1":{"pin":0},"a@b.org":{"pin":0}}}'


def test_a_delete_does_not_miss_what_a_step_above_computes_for_it():
    steps = [
        {"field_adder": {"field": "n", "expression": "lower(user.id)"}},
        {"delete_record": {"field": "n", "value": 7}},
    ]
    assert "`user.id`" in failure(steps, {"user.id": "CANARY"})


@pytest.mark.parametrize("rule", [{"field": "id", "value": 7}, {"condition": "id = 7"}])
def test_a_delete_above_an_unwrap_does_not_miss_a_field_inside(rule):
    steps = [{"delete_record": rule}, {"unwrap": {"field": "data"}}]
    assert "move the rule below" in failure(steps, {"data": {"id": 7}})
    assert result({"steps": steps}, {"id": 1, "data": {"id": 7}}) == '{"id":7}'
    assert result({"steps": steps}, {"data": {"n": 7}}) == '{"n":7}'


def test_explode_does_not_skip_an_array_with_a_dot_in_its_name():
    assert "write `a.b`" in failure("explode: {field: a.b}", {"a.b": ["CANARY"]})


def test_a_delete_does_not_miss_a_framed_key_that_is_read_as_text():
    running = engine({"steps": [{"delete_record": {"condition": "_kafka.key = 'u7'"}}]})
    outcome = running.process(batch(["{}", "{}"], [b"\0\0\0\0\1\4u7", "u7"]))
    assert ("key_format" in outcome.failures[0].message, outcome.deleted_rows) == (True, [1])


def test_a_delete_does_not_miss_in_a_keys_envelope():
    steps = [{"delete_record": {"condition": "_kafka.key.ssn = 'CANARY'"}}]
    running = engine({"input": {"topic": "in", "key_format": "json"}, "steps": steps})
    assert "key_format: connect-json" in running.process(batch(["{}"], [CONNECT])).failures[0].message


@pytest.mark.parametrize(
    ("selection", "record", "left"),
    [
        ("names: [body.password]", {"body": "my password: x"}, None),
        ("names: [body.password]", {"body": '{"other":1}'}, None),
        ("names: [body.password]", {"body": "[INFO] password: changed"}, None),
        ("contains: [pass]", {"body": '["password"]'}, None),
        ("names: [pin]", CONNECT, None),
        ("names: [user.name]", {"user.id": 1, "user.names": 2, "name.user": 3}, None),
        ("names: [a.b.c]", {"a.b": {"d": 1}}, None),
        ("names: [users.*.pin]", {"users.count": 1, "users": {"a@b.org": {"n": 1}}}, None),
        ("names: [k8s.io/name, app/id]", {"app/id": 1, "app": {"n": 1}}, {"app": {"n": 1}}),
        ("prefixes: [site.debug_]", {"site.debug_a": 1, "site": {"n": 1}}, {"site": {"n": 1}}),
        ("names: ['`user`.`name`']", {"user.name": 1, "user": {"name": 2}}, {"user.name": 1, "user": {}}),
        ("names: [user.name, '`user.name`']", {"user.name": 1, "user": {"name": 2}}, {"user": {}}),
        ("names: [body], contains: [pass]", {"body": INNER}, {}),
        ("names: [payload.ssn, payload.user]", CONNECT, {**CONNECT, "payload": {}}),
        ("names: [caf\u00e9]", {"cafe\u0301": 1}, {}),
    ],
)
def test_a_field_that_is_absent_or_taken_is_no_error(selection, record, left):
    got = step(f"field_remover: {{remove: {{{selection}}}}}", record)
    assert json.loads(got) == (record if left is None else left)


@pytest.mark.parametrize("rule", [*RULES[:5], "field_renamer: {'PATH': b}"])
@pytest.mark.parametrize(
    ("path", "way_out"),
    [
        ("debug_*", "prefixes: [debug_]"),
        ("^debug_.*", "prefixes: [debug_]"),
        ("*_token", "suffixes: [_token]"),
        ("user.*mail*", "contains: [mail]"),
        ("a*b", "regexes: ['a.*b']"),
        ("$.user.pin", "write user.pin"),
        (".user.pin", "write user.pin"),
        ("/user/pin", "write user.pin"),
        ("users[*].pin", "write users.pin"),
        ('user["pin"]', "write user.pin"),
        ("user->pin", "write user.pin"),
        ("pin, ssn", "write a list, [pin, ssn]"),
        ("_kafka.timestamp", "`timestamp:`"),
        ("_kafka.headers.who", "`headers:`"),
    ],
)
def test_another_tools_path_is_refused_with_the_spelling_that_works(rule, path, way_out):
    [mistake] = mistakes(f"steps:\n- {rule.replace('PATH', path)}")
    assert way_out in mistake


@pytest.mark.parametrize("name", ["debug_*", "$.a", "/a", "a, b", "_kafka", "*"])
def test_in_backticks_it_is_a_name(name):
    assert step(f"field_remover: {{remove: {{names: ['`{name}`']}}}}", {name: 1, "n": 2}) == '{"n":2}'


@pytest.mark.parametrize(
    "text", ["steps: [field_remover: {remove: {prefixes: [debug_*]}}]", "headers: {remove: [x-*]}"]
)
def test_a_star_is_refused_where_it_is_no_wildcard(text):
    assert "no wildcard here" in mistakes(text)[0]


@pytest.mark.parametrize(
    ("selection", "way_out"),
    [
        ("regexes: ['debug_*']", "prefixes: [debug_]"),
        ("regexes: ['^debug_']", "prefixes: [debug_]"),
        ("regexes: ['_token$']", "suffixes: [_token]"),
        ("prefixes: ['^debug_']", "leave it out"),
        ("contains: 'pin, ssn'", "write a list, [pin, ssn]"),
    ],
)
def test_a_pattern_in_another_notation_is_refused(selection, way_out):
    [mistake] = mistakes(f"steps: [field_remover: {{remove: {{{selection}}}}}]")
    assert way_out in mistake
