"""Schemas as Connect and people spell them."""

import pytest

from tests.formats.avro.support import add, remove, replace
from tests.formats.json_schema.test_json_schema import TEXT, WHOLE, Run, closed, opened
from tests.offline import engine

LOGICAL = "org.apache.kafka.connect.data."
DECIMAL = {
    "type": "number",
    "title": f"{LOGICAL}Decimal",
    "connect.version": 1,
    "connect.type": "bytes",
    "connect.parameters": {"scale": "2"},
}
TIME = {"type": "integer", "title": f"{LOGICAL}Timestamp", "connect.version": 1, "connect.type": "int64"}
MAP = {"type": "object", "connect.type": "map", "additionalProperties": TEXT}


def optional(subschema):
    return {"oneOf": [{"type": "null"}, subschema]}


def struct(title="Row", **fields):
    numbered = {name: field | {"connect.index": index} for index, (name, field) in enumerate(fields.items())}
    return {"type": "object", "title": title, "properties": numbered}


PAIRS = {"type": "array", "connect.type": "map", "items": struct("Pair", key=WHOLE, value=TEXT)}
ROW = struct(pin=TEXT, price=optional(DECIMAL), at=optional(TIME), tags=optional(MAP), pairs=optional(PAIRS))
RECORD = {"price": 12.34, "at": 1, "tags": {"a": "b"}, "pairs": [{"key": 1, "value": "x"}]}


@pytest.mark.parametrize("step", [remove("pin", "after.pin"), remove(prefixes=["pin"])])
def test_untouched_fields_keep_their_subschema(step):
    run = Run(struct("Envelope", pin=TEXT, after=optional(ROW)), step)
    assert run.value({"after": RECORD | {"pin": "x"}}) == {"after": RECORD}
    left = {name: field for name, field in ROW["properties"].items() if name != "pin"}
    assert run.schema["properties"] == {"after": optional(ROW | {"properties": left}) | {"connect.index": 1}}


def test_touched_fields_keep_their_place_and_stay_maps_and_new_ones_come_last():
    steps = remove("pin"), replace("tags.*", "upper(_value)"), replace("pairs.value", "upper(_value)")
    run = Run(ROW, *steps, replace("at", "string(at)"), add("note", "'x'"))
    run.value(RECORD)
    fields = run.schema["properties"]
    assert [field["connect.index"] for field in fields.values()] == [1, 2, 3, 4, 5]
    assert [fields[name]["oneOf"][1]["connect.type"] for name in ("tags", "pairs")] == ["map", "map"]
    assert fields["at"]["oneOf"] == [{"type": "null"}, TEXT]


def test_a_subschema_that_a_step_could_break_is_not_copied():
    either = {"anyOf": [TEXT | {"const": "CANARY"}, TEXT | {"maxLength": 1}]}
    schema = closed(a=either, b=opened() | {"minProperties": 1, "default": {"pin": "CANARY"}})
    run = Run(schema, replace("a", "'long'"), remove(prefixes=["pin"]))
    assert run.value({"a": "x", "b": {"pin": 1}}) == {"a": "long", "b": {}}
    assert "CANARY" not in run.text


def test_a_decimal_in_base64_is_a_number_to_steps_and_leaves_as_it_came():
    run = Run(ROW, add("twice", "price * 2"))
    assert run.message({"price": "BNI="})[5:] == b'{"price":"BNI=","twice":24.68}'
    assert run.message({"price": 12.34})[5:] == b'{"price":12.34,"twice":24.68}'
    assert Run(ROW, output="json").message({"price": "+y4="}) == b'{"price":-12.34}'
    assert "field price" in run.failure({"price": "CANARY!"}).message
    deleting = Run(ROW, {"delete_record": {"field": "price", "value": 12.34}}).outcome({"price": "BNI="})
    assert not deleting.failures
    assert not any(value for output in deleting.emitted for value in output.values)


@pytest.mark.parametrize("step", [remove("pin", "x.pin"), remove(prefixes=["pin"])])
def test_a_root_without_a_type_may_refer_to_itself(step):
    run = Run({"properties": {"x": {"$ref": "#"}, "pin": {}}}, step)
    assert run.value({"x": {"x": {"x": "end"}, "pin": 1}, "pin": 2}) == {"x": {"x": {"x": "end"}}}


@pytest.mark.parametrize("steps", [[], [remove("v.pin")], [remove(prefixes=["pin"])]])
@pytest.mark.parametrize(
    "untyped", [{"items": closed(a=WHOLE)}, {"properties": {"a": WHOLE, "pin": TEXT}}, {"items": [WHOLE]}]
)
def test_a_schema_without_a_type_lets_other_types_pass(untyped, steps):
    run = Run(closed(v=untyped), *steps)
    for value in ("x", 1.5, True, None, {"a": 1}, []):
        assert run.value({"v": value}) == {"v": value}


def test_a_root_without_a_type_lets_other_types_pass():
    untyped = {"items": WHOLE}
    assert Run(untyped).value({"v": "x"}) == {"v": "x"}
    run = Run(untyped)
    run.engine = engine(
        {"input": {"topic": "in", "format": "json-schema", "root": "v"}}, registry=run.registry
    )
    assert [run.message(value)[5:] for value in ("x", [1])] == [b'{"v":"x"}', b'{"v":[1]}']


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [(r"^[\w-.]+$", "a-b.c", "a,b"), (r"^[.-\d]+$", "1-.", "/"), (r"^{[a-c]{2}}$", "{ab}", "ab"), (r"^\Qa.\E$", "a.", "ab")],
)  # fmt: skip
def test_a_pattern_may_be_as_javascript_or_java_takes_it(pattern, good, bad):
    run = Run(closed(v=TEXT | {"pattern": pattern}, w={"patternProperties": {pattern: WHOLE}}))
    assert not run.outcome({"v": good, "w": {good: 1}}).failures
    assert "field v" in run.failure({"v": bad, "w": {}}).message
