"""What change events leave out or make up. The messages are a real connector's, unless a test builds them."""

import json

import pytest

from tests.formats.avro.support import Run, add, record, remove, replace
from tests.offline import batch, engine, load_exactly, mistakes, sent
from tests.processors.debezium.recordings import changes, every_recording, payload, recorded
from worker.schemas.registry import ReadOnlyRegistry

PLACEHOLDER = "__debezium_unavailable_value"
LARGE = ["body", "scan", "tags", "pages", "readers", "notes"]
BY_REGION = "concat(region, '/', id)"


def copy(format, table, steps=(), debezium=None, key=None, output=None, **source):
    output = {"topic": "out", "compacted": True, **(output or {})}
    output |= {"key": {"expression": key}, "tombstones": "deletes"} if key else {}
    pipeline = {
        "input": {"topic": "in", "format": format, **source},
        "steps": [{"unwrap": {"debezium": debezium or {}}}, *steps],
        "outputs": [output],
    }
    return engine(pipeline, registry=ReadOnlyRegistry()).process(batch(*changes(format, table)))


def keys(outcome):
    """Each message's key, after a minus sign if it is a tombstone."""
    return ["-" * (value is None) + key.decode() for key, value in sent(outcome).get("out", ())]


def errors(outcome):
    return [failure.error for failure in outcome.failures]


@every_recording
@pytest.mark.parametrize(
    "key", [BY_REGION, "concat(opened, id)", "pseudonym(balance, id)", "md5(to_json(_record))"]
)
def test_no_key_is_computed_from_fillers_or_from_an_unknown_earlier_row(format, key):
    outcome = copy(format, "accounts", key=key)
    [first] = keys(outcome)
    assert (first[0] != "-", errors(outcome)) == (True, ["DELETE_WITHOUT_KEY"] * 3)
    assert "full_rows: true" in outcome.failures[-1].message


@every_recording
@pytest.mark.parametrize("keys_are_typed", [False, True])
def test_the_columns_of_the_messages_key_are_trusted(format, keys_are_typed):
    outcome = copy(format, "accounts", key="concat('a', id)", key_format=format if keys_are_typed else "text")
    assert (keys(outcome), errors(outcome)) == (["a7", "a7", "a7", "-a7"], [])


@every_recording
def test_stated_full_rows_are_trusted_even_where_they_look_like_fillers(format):
    outcome = copy(format, "members", debezium={"full_rows": True}, key=BY_REGION)
    assert keys(outcome) == ["us/7", "eu/8", "us/7", "ca/7", "-us/7", "-eu/8", "-ca/7"]
    assert (errors(outcome), len(outcome.deleted_rows)) == ([], 2)


@every_recording
@pytest.mark.parametrize(
    ("steps", "key", "output", "expected"),
    [
        ([replace("region", "upper(_value)")], BY_REGION, {}, ["US/7", "EU/8", "US/7", "CA/7", "-US/7"]),
        ([replace("region", "concat(_value, '!')")], "region", {}, ["us!", "eu!", "us!", "ca!", "-us!"]),
        ([], "length(region)", {}, ["2"] * 4),
        ([{"filter": "region != 'ca'"}], BY_REGION, {}, ["us/7", "eu/8", "us/7", "-us/7"]),
        ([{"filter": "plan = 'free'"}], "id", {}, ["7"]),
        ([], BY_REGION, {"compacted": False}, ["us/7", "eu/8", "us/7", "ca/7"]),
        (
            [add("tag", "array('all', region)"), {"explode": {"field": "tag"}}],
            "tag",
            {},
            ["all", "us", "all", "eu", "all", "us", "all", "ca", "-us"],
        ),
    ],
)
def test_an_update_erases_the_keys_that_its_row_no_longer_has(format, steps, key, output, expected):
    [emitted] = copy(format, "members", steps, key=key, output=output).emitted
    messages = zip(emitted.rows, emitted.keys, emitted.values, strict=True)
    updates = [(key, value) for row, key, value in messages if row < 4]
    assert ["-" * (value is None) + key.decode() for key, value in updates] == expected


def test_an_earlier_row_that_could_have_no_key_fails_no_update():
    event = {"op": "u", "before": {"id": 7, "code": "x"}, "after": {"id": 7, "code": "5"}}
    pipeline = {"steps": [{"unwrap": "debezium"}], "key": {"expression": "int(code)"}}
    outcome = engine(pipeline | {"compacted": True, "tombstones": "deletes"}).process(batch([event]))
    assert (keys(outcome), errors(outcome)) == (["5"], [])


@every_recording
@pytest.mark.parametrize("column", LARGE)
def test_a_placeholder_fails_in_each_of_its_forms(format, column):
    outcome = copy(format, "documents", [remove(*(name for name in LARGE if name != column))])
    [failure] = outcome.failures
    assert (failure.row, failure.error, len(keys(outcome))) == (1, "VALUE_UNAVAILABLE", 1)
    assert all(part in failure.message for part in (f"in {column},", "REPLICA IDENTITY", "unavailable: pass"))


@every_recording
@pytest.mark.parametrize(
    "step",
    [
        replace("body", "pseudonym(_value)"),
        add("size", "length(body)"),
        {"field_encryptor": {"fields": ["body"], "subject": "id", "keys": "keys"}},
        {"delete_record": {"field": "body", "value": "x"}},
    ],
)
def test_no_step_takes_a_placeholder_for_data(format, step):
    [failure] = copy(format, "documents", [step, add("n", "length(body)"), remove(*LARGE)]).failures
    assert (failure.step[:6], failure.error) == ("step 2", "VALUE_UNAVAILABLE")


@every_recording
@pytest.mark.parametrize(
    "steps",
    [
        [remove(*LARGE)],
        [remove(regexes=["(?!id|title).*"])],
        [{"field_remover": {"keep": {"names": ["id", "title"]}}}],
        [{"field_renamer": {"body": "text"}}, remove("text", *LARGE[1:])],
    ],
)
def test_a_removed_column_may_hold_a_placeholder(format, steps):
    rows = [payload(value) for _, value in sent(copy(format, "documents", steps))["out"]]
    assert rows == [{"id": 1, "title": "Draft"}, {"id": 1, "title": "Final"}]


@every_recording
def test_a_row_that_is_erased_anyway_does_not_fail(format):
    outcome = copy(format, "documents", [{"delete_record": {"field": "id", "value": 1}}])
    assert (outcome.deleted_rows, errors(outcome)) == ([0, 1], [])


@every_recording
def test_a_placeholder_passes_untouched_where_the_step_says_so(format):
    steps = [
        replace("body", "pseudonym(_value)"),
        {"parse_json": {"field": "notes"}},
        {"write_json": {"field": "notes"}},
        {"field_encryptor": {"fields": ["title", "notes"], "subject": "id", "keys": "keys"}},
    ]
    outcome = copy(format, "documents", steps, {"unavailable": "pass"})
    inserted, updated = (payload(value) for _, value in sent(outcome)["out"])
    given = payload(changes(format, "documents")[0][1])["after"]
    assert (len(inserted["body"]), updated["title"] != "Final") == (32, True)
    assert [*(updated | {"title": "Final"}).items()] == [*given.items()]
    derived = copy(format, "documents", [add("size", "length(body)")], {"unavailable": "pass"})
    assert errors(derived) == ["VALUE_UNAVAILABLE"]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("string", PLACEHOLDER),
        ("bytes", PLACEHOLDER.encode()),
        ({"type": "array", "items": "long"}, [*PLACEHOLDER.encode()]),
        ({"type": "array", "items": ["null", "int"]}, [*PLACEHOLDER.encode()]),
        ({"type": "map", "values": "string"}, {PLACEHOLDER: PLACEHOLDER}),
    ],
)
def test_a_placeholder_in_avro_fails_but_not_in_the_row_of_a_delete(kind, value):
    """As Debezium's manual describes Oracle's LOBs, which hold it on both sides."""
    row = {"id": 7, "lob": value}
    schema = record("Envelope", before=record("Row", id="int", lob=kind), after=["null", "Row"], op="string")
    run = Run(schema, [{"unwrap": "debezium"}])
    assert run.message({"before": row, "after": row, "op": "u"}) == "VALUE_UNAVAILABLE"
    assert run.message({"before": row, "after": None, "op": "d"}) is None


@every_recording
@pytest.mark.parametrize(("field", "listed"), [("ID", 1004), ("amount", 12.5), ("_kafka.key.ID", "1004")])
def test_a_number_without_a_fixed_scale_is_deleted_by_its_value(format, field, listed):
    outcome = copy(
        format, "ledger", [{"delete_record": {"field": field, "value": listed}}], key_format=format
    )
    [kept] = [payload(value) for _, value in sent(outcome)["out"] if value]
    assert (outcome.deleted_rows, errors(outcome), kept["ID"]) == ([0, 2], [], {"scale": 0, "value": "A+0="})


@every_recording
def test_such_a_number_finds_its_row_and_takes_part_in_expressions(format, tmp_path):
    (table := tmp_path / "plans.csv").write_text("id,plan\n1004,gold\n")
    steps = [
        {"lookup": {"file": str(table), "by": "id", "match": "ID", "into": "account"}},
        {"delete_record": {"condition": "ID = 1005"}},
        add("twice", "double(amount * 2)"),
    ]
    outcome = copy(format, "ledger", steps, output={"format": "json"})
    [row] = [json.loads(value) for _, value in sent(outcome)["out"] if value]
    assert (row["account"]["plan"], row["twice"], errors(outcome)) == ("gold", 25, [])


@pytest.mark.parametrize("output", ["connect-json", "json", "avro", "protobuf"])
def test_infinity_passes(output):
    outcome = copy("connect-json", "times", output={"format": output})
    assert (len(keys(outcome)), errors(outcome)) == (3, [])


def test_infinite_milliseconds_become_infinite_microseconds():
    pipeline = {"input": {"topic": "in", "format": "connect-json"}, "steps": [{"unwrap": "debezium"}]}
    built = engine(pipeline | {"outputs": [{"topic": "out", "format": "avro"}]}, registry=ReadOnlyRegistry())
    messages = sent(built.process(batch(*changes("connect-json", "times"))))["out"][1:]
    rows = [built.codecs.read_output("out", value, None) for _, value in messages]
    assert [(row["millis"].value, row["micros"].value) for row in rows] == [(2**63 - 1,) * 2, (-(2**63),) * 2]


def test_infinity_names_its_column_where_the_output_cannot_hold_it():
    failures = copy("connect-json", "times", output={"format": "json-schema"}).failures
    assert ["field ratio" in failure.message for failure in failures] == [True, True]


@every_recording
def test_mongodb_documents_are_copied_and_an_update_without_one_is_skipped(format):
    _, message_keys, values = zip(*recorded(format, "mongodb"), strict=True)
    pipeline = {
        "input": {"topic": "in", "format": format},
        "steps": [{"parse_json": {"field": "after"}}, {"unwrap": "debezium"}, remove("email")],
        "outputs": [{"topic": "out", "format": "json", "compacted": True}],
    }
    outcome = engine(pipeline).process(batch(values, message_keys))
    assert [value and json.loads(value) for _, value in sent(outcome)["out"]] == [
        {"_id": 1, "plan": "free"},
        {"_id": 2, "plan": "free"},
        {"_id": 1, "plan": "gold"},
        None,
    ]
    assert (outcome.skipped_rows, errors(outcome)) == ([3], [])


@pytest.mark.parametrize("format", ["connect-json", "avro", "protobuf"])
def test_an_output_that_needs_a_schema_for_mongodbs_documents_is_refused_with_the_line_to_add(format):
    steps = [{"parse_json": {"field": "after"}}, {"unwrap": "debezium"}]
    [mistake] = mistakes({"input": {"topic": "in", "format": format}, "steps": steps})
    assert "add format: json to the output" in mistake


def test_a_compacted_output_below_an_explode_states_its_key():
    text = "name: a\ninput: {topic: in}\nsteps: [{explode: {field: a}}]\noutputs: [{topic: out, compacted: true}]\n"
    [mistake] = mistakes(text.encode(), load_exactly)
    assert "only the last would stay" in mistake
    assert load_exactly(f"{text}key: keep".encode())


@pytest.mark.parametrize("value", ["~gone~", "fmdvbmV+", ["~gone~"], [*b"~gone~"]])
def test_a_connectors_own_placeholder_can_be_stated(value):
    event = {"op": "u", "before": None, "after": {"id": 1, "body": value}}
    for options, expected in (({"placeholder": "~gone~"}, ["VALUE_UNAVAILABLE"]), ({}, [])):
        assert (
            errors(engine({"steps": [{"unwrap": {"debezium": options}}]}).process(batch([event]))) == expected
        )


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (replace("after.body", "pseudonym(_value)"), ["VALUE_UNAVAILABLE"]),
        ({"unwrap": {"field": "after"}}, ["VALUE_UNAVAILABLE"]),
        (replace("after.title", "pseudonym(_value)"), []),
        (remove("after.body"), []),
    ],
)
def test_a_placeholder_is_no_data_without_the_debezium_step_either(step, expected):
    event = {"op": "u", "before": None, "after": {"title": "Final", "body": PLACEHOLDER}}
    assert errors(engine({"steps": [step]}).process(batch([event]))) == expected
