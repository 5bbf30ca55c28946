"""What steps see of a message, and what is written back."""

import pytest

from tests.formats.protobuf.support import PROTO2, PROTO3, WELL_KNOWN, Trial, add, one_line, remove, replace
from worker.formats.protobuf.indexes import read_indexes, write_indexes
from worker.schemas.sql_types import possible_types

# A field's declaration, a value in text format, and that value as JSON.
VALUES = [
    ("int32", "v: -2147483648", -(2**31)),
    ("sint32", "v: -7", -7),
    ("sfixed32", "v: -7", -7),
    ("uint32", "v: 4294967295", 2**32 - 1),
    ("fixed32", "v: 4294967295", 2**32 - 1),
    ("int64", "v: -9223372036854775808", -(2**63)),
    ("sint64", "v: 9223372036854775807", 2**63 - 1),
    ("sfixed64", "v: -1", -1),
    ("uint64", "v: 18446744073709551615", 2**64 - 1),
    ("fixed64", "v: 18446744073709551615", 2**64 - 1),
    ("float", "v: 0.1", 0.1),
    ("double", "v: 1e300", 1e300),
    ("double", "v: -inf", "-Infinity"),
    ("double", "v: -0.0", 0),
    ("bool", "v: true", True),
    ("string", 'v: "Größe"', "Größe"),
    ("bytes", r'v: "\377\000"', "/wA="),
    ("string", "", ""),
    ("int32", "", 0),
    ("optional int32", "", None),
    ("optional int32", "v: 0", 0),
    ("Color", "", "NONE"),
    ("Color", "v: RED", "RED"),
    ("Color", "v: 77", "77"),
    ("repeated Color", "v: [RED, -3]", ["RED", "-3"]),
    ("repeated sint64", "v: [1, -1]", [1, -1]),
    ("repeated string", "", []),
    ("Order", "", None),
    ("Order", "v { v {} }", {"v": {"v": None}}),
    ("map<string, int32>", 'v { key: "b" value: 2 } v { key: "a" }', {"a": 0, "b": 2}),
    ("map<sint64, Color>", "v { key: -4 value: RED }", {"-4": "RED"}),
    ("map<bool, Order>", "v { key: true value {} }", {"true": {"v": {}}}),
    ("google.protobuf.Timestamp", "v { seconds: -1 nanos: 123000789 }", "1969-12-31T23:59:59.123Z"),
    ("google.protobuf.Timestamp", "v {}", "1970-01-01T00:00:00.000Z"),
    ("google.protobuf.Duration", "v { seconds: 3 }", {"seconds": 3, "nanos": 0}),
    ("google.protobuf.StringValue", "v {}", ""),
    ("google.protobuf.UInt64Value", "v { value: 18446744073709551615 }", 2**64 - 1),
    ("google.protobuf.BoolValue", "", None),
    ("repeated google.protobuf.Int32Value", "v {} v { value: 2 }", [0, 2]),
    ("google.protobuf.Struct", "v {}", {}),
    ("google.protobuf.Struct", 'v { fields { key: "a" value { list_value { values { number_value: 1 } values { null_value: NULL_VALUE } } } } }', {"a": [1, None]}),
    ("google.protobuf.Value", "v { struct_value {} }", {}),
    ("google.protobuf.ListValue", "v { values { number_value: 0.5 } }", [0.5]),
    ("google.protobuf.Any", 'v { type_url: "a/b" value: "x" }', {"type_url": "a/b", "value": "eA=="}),
]  # fmt: skip


def order(fields, syntax=PROTO3):
    imports = WELL_KNOWN if "google" in fields else ""
    return f"{syntax}{imports} message Order {{ {fields} }} enum Color {{ NONE = 0; RED = 1; }}"


@pytest.mark.parametrize(("kind", "text", "json"), VALUES)
def test_a_value_is_seen_as_sparks_and_written_back_as_it_was(kind, text, json):
    schema = order(f"{kind} v = 1;")
    assert Trial(schema, format="json").json(text) == {"v": json}
    for projects in (True, False):
        trial = Trial(schema, projects=projects)
        assert trial(text) == one_line(trial.input_class.FromString(trial.body(text)))


@pytest.mark.parametrize(
    ("kind", "sql"),
    [
        ("sint32", "int"),
        ("uint32", "bigint"),
        ("uint64", "decimal(20,0)"),
        ("Color", "string"),
        ("google.protobuf.Timestamp", "timestamp"),
        ("google.protobuf.FloatValue", "float"),
        ("map<int32, bytes>", "map<string,binary>"),
    ],
)
def test_expressions_see_the_declared_type(kind, sql):
    [schema] = Trial(order(f"{kind} v = 1;")).engine.codecs.values.latest_schemas()
    assert [*map(str, possible_types(schema.fields[0].schema))] == [sql]


def test_fields_that_the_schema_does_not_name_are_dropped_at_every_depth():
    wide = "string a = 1; Order next = 2; map<string, Order> by = 3; repeated Order all = 4;"
    text = 'a: "x" s: "CANARY" next { s: "CANARY" } by { key: "k" value { s: "CANARY" } } all { s: "CANARY" }'
    body = Trial(order(wide + "string s = 9;")).body(text)
    trial = Trial(order(wide))
    assert trial(body) == 'a: "x" next { } by { key: "k" value { } } all { }'
    assert b"CANARY" not in trial.written(body)


def test_an_unknown_field_in_a_maps_entry_goes_and_the_entry_stays():
    schema = order("map<string, int32> by = 1; google.protobuf.Struct meta = 2; string id = 3;")
    entry, unknown = b"\x0a\x01k\x10\x07", b"\x1a\x06CANARY"
    member = b"\x0a\x01k\x12\x02\x20\x01" + unknown
    body = b"\x0a\x0d" + entry + unknown + b"\x12\x11\x0a\x0f" + member
    assert Trial(schema, format="json").json(body) == {"by": {"k": 7}, "meta": {"k": True}, "id": ""}
    trial = Trial(schema, remove("id"))
    assert trial(body).startswith('by { key: "k" value: 7 } meta { fields { key: "k"')
    assert b"CANARY" not in trial.written(body)
    assert "key twice" in trial.failure(body + b"\x0a\x05" + entry)


def test_a_value_that_a_later_one_overwrites_does_not_leave():
    trial = Trial(order("string a = 1; oneof o { string b = 2; string c = 3; }"))
    for parts in (['a: "CANARY"', 'a: "x"'], ['b: "CANARY"', 'c: "x"']):
        assert b"CANARY" not in trial.written(b"".join(map(trial.body, parts)))


ONEOF = order("oneof contact { string email = 1; string phone = 2; }")


def test_a_rule_for_one_member_of_a_oneof_does_not_set_it():
    trial = Trial(ONEOF, {"field_replacer": {"field": "email", "value": "***"}})
    assert [trial(each) for each in ('email: "a"', 'phone: ""', "")] == ['email: "***"', 'phone: ""', ""]
    assert "oneof contact" in trial.schema


def test_a_step_that_sets_a_second_member_of_a_oneof_fails_the_record():
    assert "both email and phone" in Trial(ONEOF, add("email", "'x'")).failure('phone: "CANARY"')


def test_proto2_shows_its_defaults_and_keeps_them_unset():
    schema = order(
        r'required int32 id = 1; optional string s = 2 [default = "d\"é"]; optional Color c = 3 [default = RED];'
        "repeated int32 packed = 4 [packed = true]; optional double d = 5;",
        PROTO2,
    )
    assert Trial(schema, format="json").json("id: 1") == {
        "id": 1,
        "s": 'd"é',
        "c": "RED",
        "packed": [],
        "d": None,
    }
    trial = Trial(schema, add("n", "length(s)"))
    assert trial("id: 0 c: RED packed: [1, 2]") == "id: 0 c: RED packed: 1 packed: 2 n: 3"
    assert trial.message("id: 0").s == 'd"é'
    assert "required int32 id = 1;" in trial.schema
    assert "[packed = true]" in trial.schema
    assert Trial(schema, replace("s", "upper(_value)"))("id: 0") == 'id: 0 s: "D\\"É"'
    assert not Trial(schema, {"field_replacer": {"field": "s", "value": None}}).message("id: 0").s
    assert trial.failure('s: "CANARY"') == "INVALID_PROTOBUF: the Protobuf data lacks a required field"
    assert "not UTF-8" in trial.failure(b"\x08\x01\x12\x07CANARY\xff")
    # A closed enum has no unknown values: they count as unknown fields.
    assert trial(b"\x08\x01\x18\x09") == "id: 1 n: 3"


def test_groups_and_extensions_are_fields_like_any_other():
    schema = order(
        "optional group Part = 1 { optional string pin = 2; optional int32 n = 3; } extensions 100 to max;",
        PROTO2,
    )
    schema += "extend Order { optional string note = 100; repeated string pins = 101; }"
    trial = Trial(schema, remove(prefixes=["pin"]))
    assert (
        trial('Part { pin: "CANARY" n: 1 } [shop.note]: "x" [shop.pins]: "CANARY"')
        == 'note: "x" part { n: 1 }'
    )


def test_rules_reach_into_maps_structs_and_recursion():
    schema = order(
        "string pin = 1; repeated Order parts = 2; map<string, string> tags = 3; google.protobuf.Struct meta = 4;"
    )
    inner = 'pin: "CANARY" tags { key: "pin" value: "CANARY" } meta { fields { key: "pin" value { string_value: "CANARY" } } }'
    text = f"{inner} parts {{ parts {{ {inner} }} }}"
    assert Trial(schema, remove(suffixes=["pin"]))(text) == "parts { parts { meta { } } } meta { }"
    assert Trial(schema, remove("pin", "tags.pin", "meta.pin", "parts"))(text) == "meta { }"


PACKED = order("string id = 1; google.protobuf.Any detail = 2; Order next = 3;")
DETAIL = 'detail { type_url: "type.googleapis.com/shop.Unknown" value: "\\n\\006CANARY" }'


@pytest.mark.parametrize(
    ("step", "text"),
    [
        (remove(contains=["email"]), DETAIL),
        (remove(contains=["email"]), f"next {{ next {{ {DETAIL} }} }}"),
        (remove("detail.email"), DETAIL),
        (remove("detail.value.email"), DETAIL),
        (replace("detail.email", "pseudonym(_value)"), DETAIL),
        ({"delete_record": {"field": "detail.id", "value": "x"}}, DETAIL),
    ],
)
def test_a_rule_that_would_have_to_look_into_an_any_of_an_unknown_type_fails_the_record(step, text):
    trial = Trial(PACKED, step)
    assert trial.failure(text).startswith("RULE_WOULD_MISS")
    assert trial('id: "1"') == 'id: "1"'


def test_an_any_passes_where_no_rule_concerns_it_and_can_be_removed():
    assert "CANARY" in Trial(PACKED, remove("id"))(DETAIL)
    assert Trial(PACKED, remove("detail", contains=["email"]))(DETAIL) == ""
    assert "CANARY" not in Trial(PACKED, remove("detail.value", contains=["email"]))(DETAIL)


@pytest.mark.parametrize("kind", ["string", "bytes", "repeated string", "google.protobuf.StringValue"])
@pytest.mark.parametrize("step", [remove(contains=["email"]), remove("v.email")])
def test_a_rule_that_would_have_to_look_into_json_text_fails_the_record(kind, step):
    text = r'" {\"email\": \"CANARY\"}"'
    text = f"v {{ value: {text} }}" if "google" in kind else f"v: {text}"
    assert Trial(order(f"{kind} v = 1;"), step).failure(text).startswith("RULE_WOULD_MISS")


@pytest.mark.parametrize(
    "body",
    [b"\x0a\x09CANARY", b"\x0a\x07CANARY\xff", b"\x0f", b"\x00\x00", b"\x12\x02\x0a\x06CANARY", b"\x1a\x02\x10\xff", b"\x1a\x07\x08\xff\xff\xff\xff\xff\x7f", b'{"a":"CANARY"}'],
)  # fmt: skip
@pytest.mark.parametrize("steps", [[], [remove("a", "next", "at")]])
def test_a_bad_body_fails_its_record(body, steps):
    trial = Trial(order("string a = 1; Order next = 2; google.protobuf.Timestamp at = 3;"), *steps)
    assert trial.failure(body).startswith("INVALID_PROTOBUF")


def test_deep_nesting_fails_its_record():
    body = b""
    for _ in range(2_000):
        size = len(body)
        body = b"\x0a" + bytes([size & 127 | 128, size >> 7]) + body
    assert "nested too deeply" in Trial(order("Order next = 1;")).failure(body)


def test_a_bad_frame_fails_its_record():
    trial = Trial(order("map<string, string> a = 1;"))
    id = trial.prefix[:5]
    for trial.prefix in (b"", b"\0\0", id, b"\7" + id[1:] + b"\0", id + b"\2\2", id + b"\4\0\0", id + b"\1", id + b"\xfe\x7f"):  # fmt: skip
        assert trial.failure(b"").startswith("INVALID_PROTOBUF")
    trial.prefix = b"\0\0\0\0\1\0"
    assert trial.failure(b"").startswith("UNKNOWN_SCHEMA")


@pytest.mark.parametrize(
    ("indexes", "data"), [([0], b"\0"), ([1], b"\2\2"), ([0, 0], b"\4\0\0"), ([2, 64], b"\4\4\x80\1")]
)
def test_indexes_are_confluents(indexes, data):
    assert write_indexes(indexes) == data
    assert read_indexes(b"x" + data + b"y", 1) == (indexes, len(data) + 1)
