"""Connect's JSON, without a broker."""

import json
from decimal import Decimal

import pytest

from tests.formats.avro.support import add, remove, replace
from tests.formats.connect.support import (
    DATA,
    DATE,
    TIME,
    TIMESTAMP,
    array,
    decimal,
    mapping,
    message,
    optional,
    struct,
    through_connect,
    typed,
)
from tests.offline import batch, engine, load, sent
from worker.engine.engine import Engine
from worker.planning.services import Services
from worker.records.projection import ALL_PENDING

INPUT = {"topic": "in", "format": "connect-json"}
PLACE = struct("shop.Place", city="string", pin=optional("string", default="CANARY"))
# A field's schema, its value as Connect writes it, and as a JSON output does.
FIELDS = {
    "tiny": ("int8", -128, -128),
    "long": ("int64", 2**63 - 1, 2**63 - 1),
    "single": ("float", 0.1, 0.1),
    "double": (optional("double"), 1e-7, 1e-7),
    "flag": (typed("boolean", doc="Whether."), True, True),
    "data": ("bytes", "AP8=", "AP8="),
    "price": (decimal(2, **{"connect.decimal.precision": "6"}), "+y4=", -12.34),
    "hundreds": (decimal(-2), "Bw==", 700),
    "day": (DATE, 19_000, "2022-01-08"),
    "time": (TIME, 3_600_001, 3_600_001),
    "at": (TIMESTAMP, -1, "1969-12-31T23:59:59.999Z"),
    "born": (typed("int32", name="io.debezium.time.Date", version=1), 1, "1970-01-02"),
    "micro": (typed("int64", name="io.debezium.time.MicroTimestamp", version=1), 1000, "1970-01-01T00:00:00.001"),
    "zoned": (typed("string", name="io.debezium.time.ZonedTimestamp"), "2024-01-01T00:00:00Z", "2024-01-01T00:00:00Z"),
    "state": (typed("string", name="io.debezium.data.Enum", parameters={"allowed": "on,off"}, default="on"), "off", "off"),
    "days": (array(optional(DATE)), [0, None], ["1970-01-01", None]),
    "by_name": (mapping("string", "int32"), {"a": 1}, {"a": 1}),
    "by_number": (mapping("int32", DATE), [[7, 0]], {"7": "1970-01-01"}),
    "by_place": (
        mapping(PLACE, "int32"), [[{"city": "Lyon", "pin": "1"}, 2]], [{"key": {"city": "Lyon", "pin": "1"}, "value": 2}]
    ),
    "home": (optional(PLACE), {"city": "Łódź", "pin": "2"}, {"city": "Łódź", "pin": "2"}),
    "work": (optional(PLACE), None, None),
}  # fmt: skip
ROW = struct("db-1.shop.Value", **{name: each[0] for name, each in FIELDS.items()})
PAYLOAD = {name: each[1] for name, each in FIELDS.items()}


def process(messages, *steps, output="connect-json"):
    """What the output gets for each message, or the failure."""
    outputs = [{"topic": "out", "format": output}]
    running = engine({"input": INPUT, "steps": list(steps), "outputs": outputs})
    outcomes = (running.process(batch([each])) for each in messages)
    return [each.failures[0] if each.failures else sent(each)["out"][0][1] for each in outcomes]


def one(schema, payload, *steps, **options):
    [result] = process([message(schema, payload)], *steps, **options)
    assert isinstance(result, bytes), result
    return json.loads(result)


def fields_of(schema):
    return {each["field"]: each for each in schema["fields"]}


@pytest.mark.parametrize("name", FIELDS)
def test_a_type_passes_unchanged_and_has_its_form_in_json(name):
    kind, value, as_json = FIELDS[name]
    assert one(struct(x=kind), {"x": value}) == {"schema": struct(x=kind), "payload": {"x": value}}
    assert one(struct(x=kind), {"x": value}, output="json") == {"x": as_json}


@pytest.mark.parametrize("decimals", ["BASE64", "NUMERIC"])
def test_connect_reads_what_is_written_from_what_connect_wrote(decimals):
    [written] = through_connect([message(ROW, PAYLOAD)], decimals)
    steps = [
        remove(suffixes=["pin"]),
        replace("state", "upper(_value)"),
        {"field_replacer": {"field": "flag", "value": None}},
        add("total", "price * 2"),
        add("next", "date_add(day, 1)"),
        add("hour", "date_trunc('hour', at)"),
        add("parts", "named_struct('list', array(born), 'map', map('a', data))"),
    ]
    [untouched], [changed] = process([written]), process([written], *steps)
    [schemaless] = process([message(None, {"a": [1], "pin": 2})], steps[0])
    again = [
        json.loads(each, parse_float=Decimal)
        for each in through_connect([untouched, changed, schemaless], "NUMERIC")
    ]
    assert json.loads(untouched) == json.loads(written)
    assert again[1]["schema"] == json.loads(changed)["schema"]
    assert again[1]["payload"] == again[0]["payload"] | {
        "by_place": [[{"city": "Lyon"}, 2]],
        "home": {"city": "Łódź"},
        "state": "OFF",
        "flag": None,
        "total": Decimal("-24.68"),
        "next": 19_001,
        "hour": -3_600_000,
        "parts": {"list": [1], "map": {"a": "AP8="}},
    }
    assert fields_of(again[1]["schema"])["hour"]["name"] == DATA + "Timestamp"
    assert again[2] == {"schema": None, "payload": {"a": [1]}}
    assert b"CANARY" not in changed
    assert b"on,off" not in changed


@pytest.mark.parametrize("how", [{"value": None}, {"value": "x"}, {"expression": "pseudonym(_value)"}])
def test_a_replaced_field_loses_its_default_and_parameters_and_keeps_its_doc(how):
    kind = optional("string", default="CANARY", doc="Kept.", parameters={"allowed": "CANARY"})
    result = one(struct(x=kind), {"x": "CANARY"}, {"field_replacer": {"field": "x", **how}})
    assert result["schema"] == struct(x=optional("string", doc="Kept."))


def test_a_missing_field_takes_its_default_and_a_null_stays_null():
    schema = struct(
        a=typed(DATE, default=3),
        b=optional("int32", default=4),
        c=optional("int32", default=5),
        d=optional("bytes"),
    )
    assert one(schema, {"a": None, "c": None})["payload"] == {"a": 3, "b": 4, "c": None, "d": None}


@pytest.mark.parametrize("extra", [{}, {"b": None}])
def test_a_field_that_the_schema_does_not_name_is_dropped(extra):
    result = one(struct(a="int32", b=optional("int32")), {"a": 1, "pin": "CANARY", **extra}, output="json")
    assert result == {"a": 1, "b": None}


USUAL = [name for name in FIELDS if name not in ("by_number", "by_place")]


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [remove(suffixes=["pin", "ay"])],
        [add("total", "price * 2"), add("next", "date_add(days[0], 1)"), add("copy", "row")],
        [{"field_renamer": {"at": "when", "row.milli": "micro"}}],
        [
            replace("row.days", "array(date_add(day, 1))"),
            replace("rows.price", "_value + 1"),
            remove("rows.at"),
        ],
        [{"field_remover": {"keep": {"names": ["row.at", "single", "by_name.a"]}}}],
        [{"unwrap": {"field": "row"}}, replace("at", "date_trunc('day', _value)")],
        [{"explode": {"field": "rows", "into": "one"}}, add("year", "year(one.day)")],
    ],
)
@pytest.mark.parametrize("price", ["+y4=", -12.34])
def test_reading_only_what_the_steps_need_changes_no_result(steps, price):
    kinds = {name: FIELDS[name][0] for name in USUAL} | {
        "milli": typed("int64", name="io.debezium.time.Timestamp")
    }
    values = {name: FIELDS[name][1] for name in USUAL} | {"milli": 7, "price": price}
    schema = struct(**kinds, row=struct("Row", **kinds), rows=array(struct("Row", **kinds)))
    messages = [message(schema, values | {"row": values, "rows": [values] * 2})] * 4
    pipeline = load({"input": INPUT, "steps": steps})
    sparse, whole = (Engine(pipeline, Services(), projects=each) for each in (True, False))
    for each in messages:
        found, expected = (
            [json.loads(value) for _, value in sent(one.process(batch([each])))["out"]]
            for one in (sparse, whole)
        )
        assert found == expected
    assert (sparse.codecs.projecting.pending != ALL_PENDING) == isinstance(price, str), (
        "the short way is taken"
    )


def test_doubles_keep_their_spelling():
    start = message(struct(x=array("double")), {"x": []})[:-4]
    values = [b"[1.0E10,7.2500]", b"[5]", b'["NaN","-Infinity"]']
    results = process([start + each + b"}}" for each in values], output="json")
    assert results == [b'{"x":%b}' % each for each in values]


def test_schemas_may_alternate_and_stand_in_any_order_or_layout():
    first, second = struct(a="int32"), struct(a="string")
    messages = [
        message(first, {"a": 1}),
        message(second, {"a": "1"}),
        json.dumps({"payload": {"a": 1}, "schema": first}, indent=1).encode() + b"\n",
        b"\xef\xbb\xbf" + json.dumps({"schema": second, "payload": {"a": "1"}}).encode(),
    ]
    assert process(messages * 2) == messages[:2] * 4


GOOD = message(struct(a="int8"), {"a": 1})


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (GOOD[:-1], "INVALID_JSON"),
        (GOOD + b"}", "INVALID_JSON"),
        (b"\0\0\0\0\1CANARY", "INVALID_JSON"),
        (GOOD[:-2] + b',"b":"CANARY\xff"}}', None),
        (b'{"a":"CANARY"}', "INVALID_CONNECT"),
        (GOOD[:-1] + b',"more":"CANARY"}', "INVALID_CONNECT"),
        (message(None, None), "INVALID_CONNECT"),
        (message(typed("string"), "CANARY"), "INVALID_CONNECT"),
        *(
            (message(struct(a="int8"), {"a": each}), "INVALID_CONNECT")
            for each in (128, 1.5, "CANARY", None, True)
        ),
        *(
            (message(struct(a="double"), {"a": each}), "INVALID_CONNECT")
            for each in ("CANARY", True, [1.5], None)
        ),
        (message(struct(a="float"), {"a": 1e300}), "INVALID_CONNECT"),
        (message(struct(a="bytes"), {"a": "CANARY!"}), "INVALID_CONNECT"),
        (message(struct(a=DATE), {"a": "CANARY"}), "INVALID_CONNECT"),
        (message(struct(a=decimal(1)), {"a": 1.25}), "INVALID_CONNECT"),
        (message(struct(a=decimal(1)), {"a": "AQEB" * 10_000}), "INVALID_CONNECT"),
        (message(struct(a=mapping("int8", "int8")), {"a": [["CANARY"]]}), "INVALID_CONNECT"),
        (message(struct(a="CANARY"), {"a": 1}), "INVALID_SCHEMA"),
        (message(struct(a=decimal("CANARY")), {"a": 1}), "INVALID_SCHEMA"),
        (message(struct(a=decimal(10**9)), {"a": 1}), "INVALID_SCHEMA"),
        (message({"type": "struct", "fields": "CANARY"}, {}), "INVALID_SCHEMA"),
        (message("CANARY", {}), "INVALID_SCHEMA"),
    ],
    ids=lambda each: "" if isinstance(each, bytes) else None,
)
def test_a_bad_message_fails_alone_and_is_not_quoted(data, error):
    before, result, after = process([GOOD, data, GOOD])
    assert before == after == GOOD
    assert result == GOOD if error is None else result.error == error
    assert "CANARY" not in str(result)


def test_json_becomes_connect_json_by_a_schema_file():
    schema = struct(
        price=decimal(2), at=TIMESTAMP, state=typed("string", default="new"), note=optional("string")
    )
    outputs = [{"topic": "out", "format": "connect-json", "schema": "order.json"}]
    pipeline = load({"outputs": outputs}, files={"order.json": message(schema, None)})
    good = {"price": 12.5, "at": "1970-01-01T00:00:01Z"}
    bad = [good | {"price": "1250"}, good | {"price": 0.125}, good | {"more": 1}, {"price": 1}]
    outcome = Engine(pipeline, Services()).process(batch([good, *bad]))
    [(_, written)] = sent(outcome)["out"]
    assert json.loads(written) == {
        "schema": schema,
        "payload": {"price": "BOI=", "at": 1000, "state": "new", "note": None},
    }
    assert [each.error for each in outcome.failures] == ["CONNECT_MISMATCH"] * len(bad)
