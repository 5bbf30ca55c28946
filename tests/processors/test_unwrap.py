import json

import pytest

from tests.formats.avro.support import Run, record, remove
from tests.offline import batch, engine, load, mistakes, result, sent, step
from worker.authoring.explained_fields import explained_fields

SOURCE = {"connector": "postgresql", "table": "customers"}
DEBEZIUM = [{"unwrap": "debezium"}]
FULL_ROWS = [{"unwrap": {"debezium": {"full_rows": True}}}]
BY_VALUE = {"compacted": True, "tombstones": "deletes"}


def event(op, before=None, after=None):
    return {"before": before, "after": after, "source": SOURCE, "op": op, "ts_ms": 5}


def outcome(value, message_key='{"id":7}', steps=DEBEZIUM, services=None, **output):
    pipeline = {"steps": steps, "outputs": [{"topic": "out", **output}]}
    return engine(pipeline, **services or {}).process(batch([value], [message_key]))


def failure(*given, **options):
    [found] = outcome(*given, **options).failures
    return f"{found.error}: {found.message}"


@pytest.mark.parametrize(
    ("field", "given", "expected"),
    [
        ("data", '{"id":1,"data":{"a":7.50,"data":2}}', '{"a":7.50,"data":2}'),
        ("data", '{"DATA":{}}', "{}"),
        ("a.rows[1]", '{"a":{"rows":[1,{"b":2}]}}', '{"b":2}'),
        *(("data", f'{{"data":{other}}}', "NOT_AN_OBJECT") for other in ("null", "1", '"x"', "[{}]", "[]")),
        ("data", '{"id":1}', "NOT_AN_OBJECT"),
        ("a.data", '{"a":[{"data":{}}]}', "NOT_AN_OBJECT"),
    ],
)
def test_an_object_becomes_the_record_and_anything_else_fails(field, given, expected):
    assert step(f"unwrap: {{field: '{field}'}}", given) == expected


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"data": '{"pin":"CANARY"}'}, "parse_json: {field: data}"),
        ({"data": [{"pin": "CANARY"}]}, "explode"),
        ({"schema": {}, "payload": {"data": {"pin": "CANARY"}}}, "format: connect-json"),
    ],
)
def test_a_failure_names_the_way_out(given, advice):
    message = failure(given, steps=[{"unwrap": {"field": "data"}}])
    assert advice in message
    assert "CANARY" not in message


@pytest.mark.parametrize("op", "cur")
def test_the_row_after_a_change_is_the_record(op):
    changed = event(op, {"id": 7, "op": "old"}, {"id": 7, "op": "d"})
    assert sent(outcome(changed, compacted=True)) == {"out": [(b'{"id":7}', b'{"id":7,"op":"d"}')]}


@pytest.mark.parametrize("before", [{"id": 7}, None])
def test_a_delete_erases_where_the_output_is_compacted(before):
    assert sent(outcome(event("d", before), compacted=True)) == {"out": [(b'{"id":7}', None)]}
    plain = outcome(event("d", before))
    assert (sent(plain), plain.deleted_rows, plain.failures) == ({}, [0], [])


def test_a_delete_is_erased_under_the_key_that_its_row_had():
    steps = [*FULL_ROWS, {"field_mapper": {"fields": ["email"], "into": "who", "hash": "keyed"}}]
    row, options = {"id": 7, "email": "a@example.org"}, BY_VALUE | {"key": {"expression": "who"}}
    [(key, _)] = sent(outcome(event("c", None, row), steps=steps, **options))["out"]
    assert sent(outcome(event("d", row), steps=steps, **options)) == {"out": [(key, None)]}


@pytest.mark.parametrize(
    ("before", "expression"),
    [
        (None, "id"),
        ({"id": 7}, "email"),
        ({"id": 7, "email": ""}, "pseudonym(email)"),
        ({"id": 7, "customer": 0}, "customer"),
        ({"id": 7, "shop": None}, "concat_ws('-', shop, id)"),
    ],
)
def test_a_delete_that_does_not_show_its_key_fails(before, expression):
    found = failure(event("d", before), **BY_VALUE, **keyed(expression))
    assert found.startswith("DELETE_WITHOUT_KEY")


def keyed(expression):
    return {"key": {"expression": f"({expression})"}}


@pytest.mark.parametrize("key", ['{"id":0}', '{"schema":{},"payload":{"id":0}}', "0"])
def test_a_primary_key_of_zero_is_a_key(key):
    erased = outcome(event("d", {"id": 0, "email": ""}), key, **BY_VALUE, **keyed("id"))
    assert sent(erased) == {"out": [(b"0", None)]}


@pytest.mark.parametrize(
    "notice",
    [
        {"ts_ms": 5},
        {"status": "BEGIN", "id": "7:1", "event_count": None, "data_collections": None, "ts_ms": 5},
        {"source": SOURCE, "ts_ms": 5, "databaseName": "shop", "ddl": "DROP TABLE a", "tableChanges": []},
        {"op": "m", "source": SOURCE, "message": {"prefix": "p", "content": "YQ=="}},
    ],
)
def test_an_event_without_a_row_is_skipped_and_needs_no_unmatched(notice):
    skipped = outcome(notice, compacted=True, unmatched="erase")
    assert (sent(skipped), skipped.failures, skipped.skipped_rows) == ({}, [], [0])
    assert not engine({"steps": DEBEZIUM, "compacted": True}).plan.selective_topics


def test_a_truncate_fails_only_where_an_output_is_compacted():
    assert outcome(event("t")).skipped_rows == [0]
    assert failure(event("t"), compacted=True).startswith("TRUNCATED")
    assert failure(event("t"), services={"compacted": frozenset({"out"})}).startswith("TRUNCATED")
    outputs = [{"topic": "out", "steps": DEBEZIUM}, {"topic": "whole", "compacted": True}]
    assert [*sent(engine({"outputs": outputs}).process(batch([event("t")], ["k"])))] == ["whole"]


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"id": 7, "name": "CANARY", "ts_ms": 5}, "flattens"),
        ({"id": 7, "op": "d", "name": "CANARY"}, "flattens"),
        ({"id": 7, "op": "t", "name": "CANARY"}, "flattens"),
        ({}, "flattens"),
        (event("CANARY", None, {"id": 7}), "not one of"),
        (event(5, None, {"id": 7}), "not one of"),
        (event("c"), "after is not an object"),
        (event("c", None, '{"name":"CANARY"}'), "parse_json: {field: after}"),
        ({"schema": {}, "payload": event("d", {"id": 7})}, "format: connect-json"),
    ],
)
def test_what_is_no_change_event_fails(given, advice):
    message = failure(given)
    assert message.startswith("NOT_A_CHANGE_EVENT")
    assert advice in message
    assert "CANARY" not in message


def test_rows_that_come_as_text_are_parsed_first():
    steps = [{"parse_json": {"field": side}} for side in ("before", "after")] + DEBEZIUM
    options = BY_VALUE | keyed("id") | {"steps": steps}
    assert sent(outcome(event("c", None, '{"id":7}'), **options)) == {"out": [(b"7", b'{"id":7}')]}
    assert sent(outcome(event("d", '{"id":7}'), **options)) == {"out": [(b"7", None)]}


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        ([*DEBEZIUM, remove("after.email")], "write email, or `after`.`email` if"),
        ([*DEBEZIUM, {"delete_record": {"field": "before.id", "value": 7}}], "write id,"),
        ([*DEBEZIUM, {"filter": "op != 'r'"}], "move the rule above"),
        ([*DEBEZIUM, {"filter": "source.table = 'a'"}], "move the rule above"),
        ([{"unwrap": {"field": "a.b"}}, remove("a.b.pin")], "write pin,"),
        ([remove("email"), *DEBEZIUM], "move it below"),
        ([remove("email"), {"unwrap": {"field": "data"}}], "move it below"),
        ([{"delete_record": {"field": "id", "value": 7}}, *DEBEZIUM], "move it below"),
    ],
)
def test_a_rule_on_the_wrong_side_is_refused(steps, advice):
    [mistake] = mistakes({"steps": steps})
    assert advice in mistake


def test_rules_on_the_right_side_are_not():
    copy = {"field_adder": {"field": "after.table", "expression": "source.table"}}
    steps = [
        {"filter": "op != 'r'"},
        remove("after.a", "source.db"),
        copy,
        *DEBEZIUM,
        remove("`after`.`b`", "source"),
    ]
    row = {"a": 1, "after": {"b": 2}, "source": "web"}
    assert json.loads(result({"steps": steps}, event("c", None, row))) == {"after": {}, "table": "customers"}


@pytest.mark.parametrize(
    "options", ["maxwell", "{field: a.*}", "{}", "{path: a}", "{field: null}", "{field: a, debezium: {}}"]
)
def test_other_options_are_refused(options):
    assert mistakes(f"steps: [{{unwrap: {options}}}]")
    assert load("steps: [{unwrap: {field: a}}]")


def test_explain_follows_the_row():
    [branch] = engine({"steps": [*DEBEZIUM, remove("email")]}).plan.branches
    rows = {fate.subject: fate.label for fate in explained_fields(branch, None)}
    assert (rows["after.email"], rows["before"], rows["(any other)"]) == ("removed", "removed", "renamed")


ROW = record("Row", id="int", email="string", city=(["null", "string"], {"default": None}))
ENVELOPE = record("Envelope", before=["null", ROW], after=["null", "Row"], op="string")


def test_the_derived_schema_is_the_rows():
    run = Run(ENVELOPE, [*FULL_ROWS, remove("email")], **BY_VALUE, key={"expression": "id"})
    assert (run.schema["name"], {name: each["type"] for name, each in run.fields.items()}) == (
        "Row",
        {"id": "int", "city": ["null", "string"]},
    )
    row = {"id": 7, "email": "a@example.org", "city": None}
    assert run.value({"before": None, "after": row, "op": "c"}) == {"id": 7, "city": None}
    assert run.message({"before": row, "after": None, "op": "d"}) is None
    assert not run.failures


def test_a_schema_shows_at_the_start_that_it_is_no_event():
    assert not Run(record("Heartbeat", ts_ms="long"), DEBEZIUM).binding.problems
    assert [each.error.code for each in Run(ROW, DEBEZIUM).binding.problems] == ["NOT_A_CHANGE_EVENT"]
    assert [each.error.code for each in Run(ROW, [{"unwrap": {"field": "id"}}]).binding.problems] == [
        "NOT_AN_OBJECT"
    ]
