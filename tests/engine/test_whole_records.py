"""`_record` and `_input` in expressions."""

import json

import pytest

from tests.offline import batch, engine, load, mistakes, result, sent
from worker.authoring.comparison import more_exposed
from worker.authoring.explained_fields import explained_fields
from worker.planning.erasability import ways_to_erase

REMOVE_PIN = {"field_remover": {"remove": {"names": ["pin"]}}}
HASH_ID = {"field_replacer": {"field": "id", "expression": "'hidden'"}}
ADD_ALL = {"field_adder": {"field": "all", "expression": "to_json(_record)"}}


def explained(pipeline):
    rows = explained_fields(engine(pipeline).plan.branches[0], None)
    return {row.subject: (row.label, row.how) for row in rows}


@pytest.mark.parametrize("pushdown", [True, False])
def test_record_is_what_the_steps_above_have_left(pushdown):
    steps = [REMOVE_PIN, HASH_ID, {"filter": "to_json(_record) NOT LIKE '%1234%'"}, ADD_ALL]
    steps.append({"field_remover": {"keep": {"names": ["all"]}}})
    written = result({"steps": steps, "pushdown": pushdown}, '{"a":{"b":1},"pin":1234,"id":1234,"z":[2]}')
    assert json.loads(json.loads(written)["all"]) == {"a": {"b": 1}, "id": "hidden", "z": [2]}


def test_a_record_can_be_nested_in_itself_and_changed_there():
    pipeline = """
        steps:
        - field_adder: {field: copy, expression: _record}
        - field_replacer: {field: a.b, expression: _record.c}
    """
    assert result(pipeline, '{"a":{"b":1},"c":2}') == '{"a":{"b":2},"c":2,"copy":{"a":{"b":1},"c":2}}'


def test_explain_shows_that_a_copy_of_the_record_holds_a_field_that_is_removed_later():
    assert explained({"steps": [ADD_ALL, REMOVE_PIN]})["pin"] == ("removed", "but goes into all")
    assert explained({"steps": [REMOVE_PIN, ADD_ALL]})["pin"] == ("removed", "")


@pytest.mark.parametrize(
    "above",
    [{"unwrap": {"field": "data"}}, {"unwrap": "debezium"}, {"explode": {"field": "data", "into": "one"}}],
)
def test_record_can_be_read_anywhere(above):
    whole = "to_json(_record) IS NOT NULL"
    erase = {"delete_record": {"condition": f"NOT {whole}"}}
    steps = [{"filter": whole}, erase, above, {"filter": whole}, erase]
    steps.append({"field_adder": {"field": "digest", "expression": "pseudonym(to_json(_record))"}})
    pipeline = {"steps": steps, "headers": {"set": {"all": "to_json(_record)"}}}
    record = {"op": "c", "after": {"a": 1}, "data": [{"a": 1}] if "explode" in above else {"a": 1}}
    assert '"a":1' in result(pipeline, record)
    assert "the header all" in explained(pipeline)
    assert "only while the input lasts" in next(ways_to_erase(load(pipeline)))


FROM_INPUT = {
    "steps": [REMOVE_PIN, HASH_ID],
    "key": {"expression": "_input.id"},
    "headers": {"set": {"pin": "_input.pin", "all": "to_json(_input)"}},
    "timestamp": {"expression": "_input.pin"},
    "tombstones": "deletes",
}


def test_input_is_the_record_before_any_step():
    [emitted] = engine(FROM_INPUT).process(batch(['{"id":7,"pin":12}', '{"id":8,"pin":13}'])).emitted
    assert emitted.keys == [b"7", b"8"]
    assert emitted.values == [b'{"id":"hidden"}'] * 2
    assert emitted.headers[0] == [("pin", b"12"), ("all", b'{"id":7,"pin":12}')]
    assert emitted.timestamps == [12, 13]


def test_explain_and_its_comparison_show_what_leaves_through_input():
    assert explained(FROM_INPUT)["pin"] == (
        "removed",
        "but goes into the timestamp, the header pin, the header all",
    )
    old = engine({"steps": FROM_INPUT["steps"]}).plan
    assert any("pin" in line for line in more_exposed(engine(FROM_INPUT).plan, old, None))


def test_explain_shows_a_hashed_field_that_leaves_unhashed_through_input():
    steps = [{"field_replacer": {"field": "id", "expression": "pseudonym(_value)"}}]
    headers = {"raw": "_input.id", "hashed": "pseudonym(_input.id)", "copied": "concat(id)"}
    label, how = explained({"steps": steps, "headers": {"set": headers}})["id"]
    assert (label, how) == ("hashed", "pseudonym(_value); but goes unhidden into the header raw")


@pytest.mark.parametrize(
    ("spread", "name"), [({"merge": {"field": "user"}}, "id"), ({"flatten": {}}, "user_id")]
)
def test_explain_shows_that_also_of_a_field_with_a_new_name(spread, name):
    steps = [spread, {"field_replacer": {"field": name, "expression": "pseudonym(_value)"}}]
    _, how = explained({"steps": steps, "headers": {"set": {"raw": "_input.user.id"}}})[name]
    assert how.endswith("; but goes unhidden into the header raw")


def test_a_tombstone_has_no_input():
    assert "reads the value" in mistakes({"key": {"expression": "_input.id"}})[0]
    made = engine({"headers": {"set": {"id": "coalesce(_input.id, 0)"}}})
    [emitted] = made.process(batch([None], ["k"])).emitted
    assert (emitted.values, emitted.headers) == ([None], [None])


def test_a_deleted_record_gets_its_tombstone_under_the_key_from_input():
    steps = [HASH_ID, {"delete_record": {"field": "pin", "value": 1}}]
    made = engine(FROM_INPUT | {"steps": steps, "compacted": True})
    assert sent(made.process(batch(['{"id":7,"pin":1}']))) == {"out": [(b"7", None)]}


def test_input_is_refused_in_steps_and_in_the_key_of_a_table_of_changes():
    assert "exists only in an output's" in mistakes({"steps": [{"filter": "_input.a"}]})[0]
    assert result({"steps": [{"filter": "`_input` = 1"}]}, '{"_input":1}')
    changes = FROM_INPUT | {"steps": [{"unwrap": "debezium"}], "compacted": True}
    assert "would keep its old key" in mistakes(changes)[0]


def test_the_audit_finds_a_hidden_value_that_leaves_through_input(workers):
    headers = {"set": {"who": "_input.pin"}}
    pipeline = workers.pipeline("in", "out", steps=[REMOVE_PIN], key="drop", headers=headers)
    (samples := workers.folder / "samples.jsonl").write_text('{"pin":"123456","a":1}\n')
    printed = workers.start("preview", pipeline, samples, "--strict").exits(1).stdout
    assert "the value of pin is hidden, but still leaves in header who" in printed


def test_both_are_typed_by_the_inputs_schema(kafka, workers, registry_url):
    source, typed, target = kafka.topic(), kafka.topic(), kafka.topic()
    fields = [{"name": "id", "type": "int"}, {"name": "pin", "type": ["null", "long"]}]
    (schema := workers.folder / "in.avsc").write_text(
        json.dumps({"type": "record", "name": "R", "fields": fields})
    )
    kafka.write(source, ['{"id":7,"pin":12}', '{"id":8,"pin":null}'])
    workers.settings["schema_registry_url"] = registry_url
    workers.catch_up(workers.pipeline(source, typed, format="avro", schema=str(schema)))
    pipeline = workers.pipeline(
        {"topic": typed, "format": "avro"},
        target,
        steps=[REMOVE_PIN, {"filter": "_record IS NOT NULL"}, ADD_ALL],
        key={"expression": "named_struct('pin', _input.pin)"},
        headers={"set": {"all": "to_json(_input)"}},
        tombstones="none",
    )
    workers.catch_up(pipeline)
    first, second = kafka.read(target)
    assert first.value().endswith(b'{"id":7}')
    assert first.headers() == [("all", b'{"id":7,"pin":12}')]
    assert first.key()[:5] == second.key()[:5]  # One schema, though the second has a null.
