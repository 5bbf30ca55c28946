"""The `.proto` files that are derived, and those that users give."""

import json
import re

import pytest

from tests.formats.protobuf.support import (
    PROTO2,
    PROTO3,
    WELL_KNOWN,
    Trial,
    add,
    classes,
    one_line,
    read_strictly,
    remove,
    replace,
    unframed,
)
from tests.offline import batch, engine, load, mistakes
from worker.engine.engine import Engine
from worker.formats import base
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS
from worker.formats.protobuf.numbering import added_number
from worker.planning.services import Services
from worker.records.errors import SetupError
from worker.schemas.registry import ReadOnlyRegistry, SchemaText

ORDER = PROTO3 + "message Order { int64 id = 1; string pin = 2; }"


def numbers(message):
    return {field.name: field.number for field in message.DESCRIPTOR.fields}


def test_nothing_that_is_removed_survives_in_the_schema():
    schema = f"""{PROTO2} import "google/protobuf/descriptor.proto";
    option java_outer_classname = "Canary";
    extend google.protobuf.FieldOptions {{ optional string example = 50000; }}
    // An order, such as that of canary@example.org.
    message Order {{
      reserved 7 to 9; reserved "old_canary";
      optional int64 id = 1 [(example) = "CANARY"]; // Beside canary_pin.
      optional string canary_pin = 2 [default = "CANARY", json_name = "canary"];
      optional Canary canary_card = 3;
      oneof canary_contact {{ CanaryKind canary_kind = 4; }}
      optional string kept = 5 [json_name = "Kept"];
      message Canary {{ optional string number = 1; }}
    }}
    enum CanaryKind {{ CANARY = 0; }}
    message CanaryUnused {{}}"""
    trial = Trial(schema, remove(prefixes=["canary"]))
    assert trial('id: 1 canary_pin: "x" canary_card { number: "x" } canary_kind: CANARY') == "id: 1"
    assert trial.schema == (
        'syntax = "proto2";\n\npackage shop;\n\nmessage Order {\n'
        "  reserved 2;\n  reserved 3;\n  reserved 4;\n  reserved 7 to 9;\n"
        '  optional int64 id = 1;\n  optional string kept = 5 [json_name = "Kept"];\n}\n'
    )


def test_an_added_field_keeps_its_number_when_the_producer_or_the_steps_add_another():
    first = Trial(ORDER, add("total", "id * 2")).message("id: 1")
    later = ORDER.replace("}", "string note = 3; }")
    second = Trial(later, add("other", "1"), add("total", "id * 2")).message("id: 1")
    assert numbers(first) == {"id": 1, "pin": 2, "total": numbers(second)["total"]}
    assert numbers(second)["note"] == 3


def test_the_numbers_of_added_fields_are_those_of_every_release():
    assert [added_number(name, lambda _: False) for name in ("id", "total")] == [64400, 132414]


def test_an_added_field_avoids_a_number_that_is_taken_or_reserved():
    number = added_number("total", lambda _: False)
    schema = ORDER.replace(
        "}", f"string a = {number}; reserved {number + 1}; reserved {number + 2} to max; }}"
    )
    assert numbers(Trial(schema, add("total", "1")).message(""))["total"] == number + 2


def test_a_field_of_another_type_gives_up_its_number():
    trial = Trial(ORDER, replace("id", "md5(string(_value))"), replace("pin", "md5(_value)"))
    message = trial.message("id: 1")
    assert (len(message.id), numbers(message)["pin"]) == (32, 2)
    assert "reserved 1;" in trial.schema


def test_a_field_that_may_become_null_tells_that_from_zero():
    trial = Trial(ORDER, replace("id", "nullif(_value, 7)"))
    assert [trial(each) for each in ("id: 7", "id: 0")] == ["", "id: 0"]


def test_a_type_that_steps_change_in_one_place_stays_whole_in_another():
    schema = (
        PROTO3
        + "message Order { Site home = 1; Site work = 2; } message Site { string city = 1; string zip = 2; }"
    )
    trial = Trial(schema, remove("home.zip"), add("fresh.made", "array(1, 2)"))
    assert (
        trial('home { zip: "1" } work { zip: "2" }') == 'home { } work { zip: "2" } fresh { made: 1 made: 2 }'
    )
    assert re.findall(r"message (\w+)", trial.schema) == ["Order", "Site", "Site_Work", "Fresh"]


def test_imported_types_are_taken_into_the_one_file():
    imports = (
        ("a/kinds.proto", 'syntax = "proto2"; package a.v1; enum Kind { ONE = 1; } message Site { required Kind kind = 1; optional string pin = 2; }'),
        ("b.proto", 'syntax = "proto3"; import "a/kinds.proto"; enum Kind { ONE = 0; } message Site { a.v1.Site site = 1; Kind kind = 2; }'),
    )  # fmt: skip
    schema = (
        PROTO3
        + 'import "b.proto"; import "google/type/money.proto"; message Order { Site site = 1; google.type.Money price = 2; }'
    )
    trial = Trial(schema, remove("site.site.pin"), imports=imports)
    assert (
        trial('site { site { kind: ONE pin: "x" } } price { units: 3 }')
        == "site { site { kind: ONE } } price { units: 3 }"
    )
    assert re.findall("import (.*);", trial.schema) == ['"google/type/money.proto"']


def parsed(text, message=None):
    return FORMATS["protobuf"].parse(SchemaText("PROTOBUF", text), message)


def test_confluents_own_imports_and_spelling_of_maps_are_understood():
    schema = parsed(
        PROTO3 + 'import "confluent/meta.proto"; import "confluent/type/decimal.proto"; message Order {'
        'confluent.type.Decimal price = 1 [(confluent.field_meta) = { doc: "x" }]; repeated TagsEntry tags = 2;'
        "message TagsEntry { option map_entry = true; string key = 1; string value = 2; } }"
    )
    assert [type(each.schema).__name__ for each in schema.fields] == ["Union", "Map"]


def test_without_a_name_the_message_is_the_first_that_is_no_part_of_another():
    text = (
        PROTO3
        + "message Site {} message Order { map<string, Site> sites = 1; message Line {} } message Refund {}"
    )
    found = [parsed(text, name).name for name in (None, "Site", "shop.Refund", "Line")]
    assert found == ["shop.Order", "shop.Site", "shop.Refund", "shop.Order.Line"]


def test_a_version_follows_the_latest_of_its_subject():
    registry = ReadOnlyRegistry()
    newer = (
        PROTO3
        + "message Order { int64 id = 1; string pin = 2; Site site = 3; } message Site { string zip = 1; }"
    )
    Trial(newer, add("total", "1"), registry=registry)("")
    older = Trial(ORDER, remove("pin"), registry=registry)
    assert numbers(older.message("id: 1")) == {"id": 1, "site": 3}
    assert re.findall('reserved "(.*)"', older.schema) == ["pin", "total"]
    without = Trial(newer, remove("pin", "site"), registry=registry)
    assert numbers(without.message("")) == {"id": 1}
    assert re.findall('reserved "(.*)"', without.schema) == ["pin", "site", "total", "zip"]


def test_avro_becomes_protobuf():
    fields = {
        "price": ({"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}, 12.30),
        "day": ({"type": "int", "logicalType": "date"}, "2024-02-29"),
        "at": ({"type": "long", "logicalType": "timestamp-millis"}, "1970-01-01T00:00:01.5Z"),
        "either": (["null", "int", "string"], "x"),
        "wide": (["int", "long"], 5),
        "grid": ({"type": "array", "items": {"type": "array", "items": "int"}}, [[1]]),
        "note": (["null", "string"], None),
    }
    schema = {
        "type": "record",
        "name": "shop.Order",
        "fields": [{"name": n, "type": t} for n, (t, _) in fields.items()],
    }
    (registry := ReadOnlyRegistry()).add("in-value", SchemaText("AVRO", json.dumps(schema)))
    converting = engine({"input": {"topic": "in", "format": "avro"}, "format": "protobuf"}, registry=registry)
    given = converting.codecs.values.sample(json.dumps({n: v for n, (_, v) in fields.items()}).encode())
    id, body = unframed(converting.process(batch([given])).emitted[0].values[0])
    message = read_strictly(registry.schema(id).text, body)
    assert (message.price, message.day, message.wide) == ("12.30", "2024-02-29", 5)
    assert (one_line(message.at), message.either.string_value) == ("seconds: 1 nanos: 500000000", "x")
    assert (message.grid[0].list_value[0], message.HasField("note")) == (1, False)


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (add("`a b`", "1"), "PROTOBUF_NAME"),
        (add("gap", "INTERVAL 1 DAY"), "PROTOBUF_TYPE"),
        (add("all", "array(1, NULL)"), "PROTOBUF_MISMATCH"),
    ],
)
def test_what_protobuf_cannot_hold_is_named(step, problem):
    assert Trial(ORDER, step).failure("").startswith(problem)


TYPED = f"""{PROTO3}{WELL_KNOWN} enum Color {{ NONE = 0; RED = 1; }}
message Order {{ uint32 n = 1; int64 big = 2; Color color = 3; google.protobuf.Timestamp at = 4; Order next = 5;
  bytes data = 6; map<int32, string> by = 7; float f = 8; }}"""


def from_json(record, files=None, **output):
    files = {name: text.encode() for name, text in (files or {"o.proto": TYPED}).items()}
    spec = {"outputs": [{"topic": "out", "format": "protobuf", "schema": "o.proto", **output}]}
    services = Services(registry=ReadOnlyRegistry())
    return Engine(load(spec, files=files), services).process(batch([record])), services.registry


def test_json_is_written_by_a_schema_file():
    record = {"n": 1, "big": "9007199254740993", "color": 1, "at": "1970-01-01T00:00:01.000000002Z", "data": "eA==", "by": {"3": "x"}, "next": None}  # fmt: skip
    [body] = from_json(record, framing="none")[0].emitted[0].values
    assert one_line(read_strictly(TYPED, body)) == (
        'n: 1 big: 9007199254740993 color: RED at { seconds: 1 nanos: 2 } data: "x" by { key: 3 value: "x" }'
    )


@pytest.mark.parametrize(
    "record",
    [{"n": -1}, {"n": 1.5}, {"n": True}, {"n": "CANARY"}, {"color": "CANARY"}, {"at": "CANARY"}, {"data": "CANARY!"}, {"by": {"CANARY": "x"}}, {"f": 1e300}, {"next": {"CANARY": 1}}, {"next": ["CANARY"]}],
)  # fmt: skip
def test_json_that_does_not_fit_fails_its_record(record):
    [failure] = from_json(record)[0].failures
    assert failure.error == "PROTOBUF_MISMATCH"
    assert f"field {next(iter(record))}" in failure.message
    assert "CANARY" not in failure.message


def test_a_schema_file_is_registered_with_what_it_imports():
    files = {
        "o.proto": PROTO3
        + 'import "s.proto"; /* import "gone.proto"; */ message Other {} message Order { Site site = 1; }',
        "s.proto": PROTO3 + "message Site { string city = 4; }",
    }
    outcome, registry = from_json({"site": {"city": "Lyon"}}, files, message="Order")
    [written] = outcome.emitted[0].values
    id, body = int.from_bytes(written[1:5]), written[5:].removeprefix(b"\2\2")
    assert registry.schema(id).text == files["o.proto"]
    assert [reference.name for reference in registry.schema(id).references] == ["s.proto"]
    assert classes(files["o.proto"], (("s.proto", files["s.proto"]),))().FromString(body).site.city == "Lyon"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read_and_finds_its_imports_from_the_root(tmp_path, encoding):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/site.proto").write_bytes((PROTO3 + "\r\nmessage Site {}").encode(encoding))
    text = PROTO3 + '// é\r\nimport "shop/site.proto";\r\nmessage Order { Site site = 1; }'
    (file := tmp_path / "shop/order.proto").write_bytes(text.encode(encoding))
    format = FORMATS["protobuf"]
    options = FormatOptions("value", ("in",), schema_file=format.read_schema_file(file), framed=False)
    assert format.reader(options).read(b"\x0a\0", None)[0] == {"site": {}}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (PROTO3 + "\nmessage Order { strin a = 1; }", r'line 2: "strin" is not defined'),
        (PROTO3 + 'import "gone.proto";', r"line 1: .*gone\.proto"),
        (PROTO3, "defines no message"),
        ("", "defines no message"),
        ('{"type": "record"}', "line 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, capfd, text, problem):
    (tmp_path / "o.proto").write_text(text)
    with pytest.raises(SetupError, match=problem):
        FORMATS["protobuf"].read_schema_file(tmp_path / "o.proto")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("input: {topic: in, format: protobuf, framing: none}", "add schema: FILE"),
        ("input: {topic: in, key_format: avro, framing: none}", "add key_schema: FILE"),
        ("input: {topic: in, format: avro}\nframing: none", "add schema: FILE"),
        ("input: {topic: in, framing: none}", "JSON has no framing"),
        ("input: {topic: in, format: avro, message: A}", "remove message"),
        ("input: {topic: in, format: protobuf}\nmessage: A", "add schema: FILE"),
        ("input: {topic: in, format: protobuf, schema: o.proto, message: C}", "write one of shop.A, shop.B"),
        (
            "input: {topic: in, format: protobuf, schema: o.proto, framing: none}",
            "add message: shop.A or message: shop.B",
        ),
        ("format: protobuf\nschema: o.proto", "add message: shop.A or message: shop.B"),
    ],
)
def test_a_mistake_in_framing_or_message_is_refused_at_load(text, advice):
    [mistake] = mistakes(text, files={"o.proto": (PROTO3 + "message A {} message B {}").encode()})
    assert advice in mistake


def test_a_missing_extra_is_named_at_load(monkeypatch):
    monkeypatch.setattr(base, "missing_extra", lambda module, extra: f"needs tailrace[{extra}]")
    for text in ("input: {topic: in, format: protobuf}", "input: {topic: in, key_format: protobuf}"):
        [mistake] = mistakes(text)
        assert "Protobuf needs tailrace[protobuf]" in mistake


@pytest.mark.parametrize(("field", "if_unset"), [("%s", ""), ("oneof place { %s }", "site { made: 1 }")])
def test_a_field_is_added_to_a_message_that_may_be_unset(field, if_unset):
    schema = PROTO3 + f"message Order {{ {field % 'Site site = 1;'} }} message Site {{ string city = 1; }}"
    trial = Trial(schema, add("site.made", "1"))
    assert [trial(each) for each in ('site { city: "a" }', "")] == ['site { city: "a" made: 1 }', if_unset]
