"""Values on their way from Avro, and to it."""

import json
import math
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.formats.avro.support import Run, logical, read, record
from tests.offline import batch, engine, mistakes, sent

TO_JSON = {"outputs": [{"topic": "out", "format": "json"}]}
ENUM = {"type": "enum", "name": "E", "symbols": ["a", "b"]}
LONGEST = b"\xfe" + b"\xff" * 8 + b"\x01"


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ([record("Open", n="int"), record("Shut", n="int")], b"\x02\x0e"),
        (["string", ENUM], b"\x02\x00"),
        ([ENUM, "string"], b"\x02\x02a"),
        (["int", "long"], b"\x02\x02"),
        (["double", "long"], b"\x02" + LONGEST),
        (["double", "float"], b"\x02\x01\x00\xa0\x7f"),
        ([{"type": "map", "values": "int"}, record("S", n="int")], b"\x02\x02"),
        (["bytes", {"type": "fixed", "name": "F", "size": 1}], b"\x02x"),
        ((["int", "null"], {"default": 3}), b"\x02"),
        (logical("long", "timestamp-millis"), LONGEST),
        (logical("string", "uuid"), b"\x0cNO-UID"),
        (logical("bytes", "decimal", precision=2, scale=1), b"\x06\x00\x7f\xff"),
        ("double", struct.pack("<d", math.nan)),
        ("double", struct.pack("<d", -0.0)),
    ],
)
def test_an_untouched_value_keeps_its_bytes(kind, data):
    assert Run(record("R", x=kind)).message(data)[5:] == data


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("float", math.nan, '"NaN"'),
        ("float", 0.1, "0.1"),
        ("double", 1e7, "1.0E7"),
        ("bytes", b"\x00\xff", '"AP8="'),
        (logical("int", "date"), date(2020, 4, 8), '"2020-04-08"'),
        (logical("long", "timestamp-millis"), 1586380104915, '"2020-04-08T21:08:24.915Z"'),
        (logical("bytes", "decimal", precision=6, scale=2), Decimal("-12.30"), "-12.30"),
        (["null", "string", ENUM], ("E", "b"), '"b"'),
        ({"type": "map", "values": ["null", "int"]}, {"k": None}, '{"k":null}'),
    ],
)
def test_avro_becomes_json_as_spark_writes_it(kind, value, text):
    assert Run(record("R", x=kind), **TO_JSON).message({"x": value}).decode() == f'{{"x":{text}}}'


@pytest.mark.parametrize(
    ("kind", "data", "problem"),
    [
        ("string", b"\x08ab", "cut off"),
        ("double", b"\x00\x00", "cut off"),
        ("int", b"", "cut off"),
        ("int", b"\x02\x00", "left over"),
        ("int", b"\x80\x80\x80\x80\x10", "32 bits"),
        ("long", b"\xff" * 11, "64 bits"),
        ("string", b"\x02\xe9", "not UTF-8"),
        ("string", b"\x01", "negative length"),
        ("bytes", LONGEST, "cut off"),
        ("boolean", b"\x02", "neither 0 nor 1"),
        (["null", "int"], b"\x04", "union index"),
        (["int", "null"], b"\x01", "union index"),
        (ENUM, b"\x01", "enum index"),
        ({"type": "array", "items": "null"}, LONGEST + b"\x00", "1,000,000 elements"),
        (["null", "R"], b"\x02" * 100_000 + b"\x00", "100 deep"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_data_fails_its_record(kind, data, problem):
    run = Run(record("R", x=kind))
    assert run.message(data) == "INVALID_AVRO"
    assert problem in run.failures[0].message


def test_bad_framing_fails_only_its_own_record():
    run = Run(record("R", x="int"))
    messages = [
        b"",
        b"\x00\x00",
        b"\x07" + run.prefix[1:] + b"\x02",
        b"\x00\x00\x00\x00\x09\x02",
        run.prefix + b"\x02",
    ]
    outcome = run.engine.process(batch(messages))
    assert [each.error for each in outcome.failures] == [*["INVALID_AVRO"] * 3, "UNKNOWN_SCHEMA"]
    assert len(sent(outcome)["out"]) == 1


def test_a_schema_id_header_is_read_and_never_forwarded():
    run = Run(record("R", x="int"))
    outcome = run.engine.process(batch([b"\x02"], headers=[[("__value_schema_id", run.prefix), ("a", b"1")]]))
    assert (outcome.emitted[0].values[0][5:], outcome.emitted[0].headers) == (b"\x02", [[("a", b"1")]])


def test_a_delete_on_an_avro_output_is_a_plain_tombstone():
    run = Run(record("R", x="int"), [{"delete_record": {"field": "x", "value": 1}}], compacted=True)
    assert sent(run.engine.process(batch([run.prefix + b"\x02"], ["d1"]))) == {"out": [(b"d1", None)]}


@pytest.fixture
def from_json(tmp_path):
    def convert(schema, text):
        (tmp_path / "out.avsc").write_text(json.dumps(schema), "utf-8-sig")
        outcome = engine({"format": "avro", "schema": str(tmp_path / "out.avsc")}).process(batch([text]))
        return outcome.failures[0] if outcome.failures else read(schema, sent(outcome)["out"][0][1][5:])

    return convert


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("double", "40", 40.0),
        (["double", "long"], "9007199254740993", 9007199254740993),
        (["null", "int", "string"], '"7"', "7"),
        (logical("bytes", "decimal", precision=22, scale=2), "12345678901234567890.10", Decimal("12345678901234567890.10")),
        (logical("long", "timestamp-millis"), '"2020-04-08T21:08:24.915Z"', datetime(2020, 4, 8, 21, 8, 24, 915000, UTC)),
        (logical("int", "date"), "1", date(1970, 1, 2)),
        ("bytes", '"AP8="', b"\x00\xff"),
        ([record("A", a="int"), record("B", b="int")], '{"b":1}', {"b": 1}),
        ((["int", "null"], {"default": 3}), "null", None),
    ],
)  # fmt: skip
def test_json_that_fits_becomes_avro(from_json, kind, text, value):
    assert from_json(record("R", x=kind), f'{{"x":{text}}}') == {"x": value}


def test_an_absent_field_takes_its_default(from_json):
    gain = (logical("bytes", "decimal", precision=4, scale=1), {"default": "\u0007"})
    assert from_json(record("R", gain=gain, note=["null", "string"]), "{}") == {
        "gain": Decimal("0.7"),
        "note": None,
    }


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("int", "1.9"),
        ("int", "1099511627776"),
        ("int", '"CANARY"'),
        ("int", "true"),
        ("boolean", '"false"'),
        ("boolean", "null"),
        ("string", "7"),
        ("float", "1e300"),
        ("float", "16777217"),
        ("double", "3e999"),
        (ENUM, '"CANARY"'),
        (logical("string", "uuid"), '"CANARY"'),
        (logical("bytes", "decimal", precision=4, scale=1), "0.25"),
        (logical("bytes", "decimal", precision=4, scale=1), "1e999999999"),
        (logical("long", "timestamp-millis"), '"2020-04-08T21:08:24.915001Z"'),
        ({"type": "fixed", "name": "F", "size": 4}, '"AP8="'),
        (record("S", a="int"), "{}"),
        (record("S", a="int"), '{"a":1,"CANARY":2}'),
    ],
)
def test_json_that_does_not_fit_fails_and_names_the_field(from_json, kind, text):
    failure = from_json(record("R", x=kind), f'{{"x":{text}}}')
    assert failure.error == "AVRO_MISMATCH"
    assert "field x" in failure.message
    assert "CANARY" not in failure.message


def test_avro_from_json_needs_a_sound_schema_file():
    assert "add schema: FILE" in mistakes("format: avro")[0]
    files = {"a.avsc": b'{"type": "record", "name": "R", "fields": [{"name": "x", "type": "Nope"}]}'}
    assert "Nope" in mistakes("format: avro\nschema: a.avsc", files=files)[0]
