"""JSON Schema, without a broker. The `jsonschema` package, which Tailrace does not use, judges the results."""

import json
import socket

import jsonschema
import pytest

from tests.formats.avro.support import add, remove, replace
from tests.offline import batch, engine, mistakes, sent
from worker.formats.framing import prefix_for
from worker.schemas.registry import ReadOnlyRegistry, Reference, SchemaText

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DRAFTS = [
    *(f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 6, 7)),
    *(f"https://json-schema.org/draft/{date}/schema" for date in ("2019-09", "2020-12")),
    "https://json-schema.org/draft-07/schema",
]


def opened(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def closed(**properties):
    return opened(**properties) | {"additionalProperties": False}


def keep(**selection):
    return {"field_remover": {"keep": selection, "nested": True}}


class Run:
    def __init__(self, schema, *steps, references=None, output="json-schema"):
        self.registry = ReadOnlyRegistry()
        listed = tuple(Reference(name, json.dumps(each)) for name, each in (references or {}).items())
        self.prefix = prefix_for(
            self.registry.add("in-value", SchemaText("JSON", json.dumps(schema), listed))
        )
        source, outputs = {"topic": "in", "format": "json-schema"}, [{"topic": "out", "format": output}]
        self.engine = engine(
            {"input": source, "steps": list(steps), "outputs": outputs}, registry=self.registry
        )

    def outcome(self, value):
        return self.engine.process(
            batch([self.prefix + (value if isinstance(value, bytes) else json.dumps(value).encode())])
        )

    def failure(self, value):
        [failure] = self.outcome(value).failures
        assert "CANARY" not in failure.message
        return failure

    def message(self, value):
        outcome = self.outcome(value)
        assert not outcome.failures
        return sent(outcome)["out"][0][1]

    def value(self, value):
        """What the output gets, which fits the schema that it names."""
        message = self.message(value)
        self.text = self.registry.schema(int.from_bytes(message[1:5])).text
        self.schema = json.loads(self.text)
        jsonschema.validate(written := json.loads(message[5:]), self.schema)
        return written

    def accepts(self, value):
        return jsonschema.Draft7Validator(self.schema).is_valid(value)


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("step", [remove("pin", "home.pin"), remove(prefixes=["pi"])])
def test_a_removed_field_leaves_no_trace(draft, step):
    secret = {"type": "string", "enum": ["CANARY"], "default": "CANARY", "description": "CANARY"}
    sample = {"city": "Lyon", "pin": "CANARY"}
    ties = {
        "dependencies": {"city": ["pin"]},
        "dependentRequired": {"city": ["pin"]},
        "minProperties": 2,
        "if": {"required": ["city"]},
        "then": {"required": ["pin"]},
        "anyOf": [{"required": ["pin"]}],
        "propertyNames": {"enum": ["city", "pin", "home"]},
    }
    home = closed(city=TEXT | {"maxLength": 9}, pin=secret) | ties | {"default": sample, "enum": [sample]}
    record = sample | {"home": sample}
    schema = opened(city=TEXT, pin=secret, home={"$ref": "#/definitions/Home"}) | ties
    run = Run(schema | {"$schema": draft, "definitions": {"Home": home}, "examples": [record]}, step)
    assert run.value(record) == {"city": "Lyon", "home": {"city": "Lyon"}}
    assert "pin" not in run.text
    assert "CANARY" not in run.text
    assert run.schema["examples"] == [{"city": "Lyon", "home": {"city": "Lyon"}}]
    assert run.schema["properties"]["home"] == closed(city=TEXT | {"maxLength": 9}) | {
        "default": {"city": "Lyon"}
    }


@pytest.mark.parametrize("how", [{"value": None}, {"value": "x"}, {"expression": "pseudonym(_value)"}])
@pytest.mark.parametrize("field", ["a", "inner.a", "list.a", "map.*"])
def test_a_replaced_field_loses_its_values_and_constraints(field, how):
    secret = TEXT | {
        "const": "CANARY",
        "enum": ["CANARY"],
        "pattern": "^CANARY$",
        "maxLength": 6,
        "examples": ["CANARY"],
    }
    inner = closed(a=secret | {"description": "Kept."}) | {"examples": [{"a": "CANARY"}]}
    schema, record = {
        "a": (inner, {"a": "CANARY"}),
        "inner.a": (closed(inner=inner), {"inner": {"a": "CANARY"}}),
        "list.a": (
            closed(list={"type": "array", "items": inner, "uniqueItems": True, "default": [{"a": "CANARY"}]}),
            {"list": [{"a": "CANARY"}]},
        ),
        "map.*": (
            closed(map={"type": "object", "additionalProperties": secret, "description": "Kept."}),
            {"map": {"k": "CANARY"}},
        ),
    }[field]
    run = Run(schema | {"default": record, "const": record}, {"field_replacer": {"field": field, **how}})
    assert "CANARY" not in str(run.value(record)) + run.text
    assert "Kept." in run.text


def test_an_array_keeps_only_the_constraints_that_still_hold():
    tags = {"type": "array", "items": TEXT, "minItems": 2, "uniqueItems": True, "examples": [["CANARY", "b"]]}
    legs = {"type": "array", "items": opened(), "uniqueItems": True}
    schema = closed(same=tags | {"examples": []}, short=tags, flat=tags, legs=legs)
    run = Run(schema, remove("short[0]", prefixes=["gps"]), replace("flat", "array('x', 'x')"))
    record = {name: ["a", "b"] for name in ("same", "short", "flat")} | {"legs": [{"gps": 1}, {"gps": 2}]}
    assert run.value(record) == {"same": ["a", "b"], "short": ["b"], "flat": ["x", "x"], "legs": [{}, {}]}
    assert run.schema["properties"]["same"]["minItems"] == 2
    assert "CANARY" not in run.text


def test_open_objects_stay_open_and_closed_ones_closed():
    patterned = closed() | {"patternProperties": {"^n_": WHOLE}}
    run = Run(
        opened(shut=closed(a=WHOLE), counts=patterned), remove(suffixes=["pin"]), add("counts.note", "'x'")
    )
    record = {"shut": {"a": 1}, "counts": {"n_a": 1, "n_pin": 2}, "more": {"pin": "CANARY", "b": 1.50}}
    result = run.value(record)
    assert result == {"shut": {"a": 1}, "counts": {"n_a": 1, "note": "x"}, "more": {"b": 1.5}}
    assert not run.accepts(result | {"shut": {"a": 1, "b": 2}})
    assert not run.accepts(result | {"counts": {"n_a": []}})


def test_steps_reach_the_fields_that_an_open_object_does_not_name():
    steps = (
        add("copy", "user"),
        add("text", "to_json(user)"),
        replace("email", "upper(_value)"),
        add("n", "count + 1"),
    )
    run = Run(opened(user=opened(id=WHOLE)), *steps)
    user = {"id": 1, "more": True}
    assert run.value({"user": user, "email": "a", "count": 1}) == {
        "user": user, "email": "A", "count": 1, "copy": user, "text": '{"id":1,"more":true}', "n": 2,
    }  # fmt: skip


def test_keep_closes_an_open_object():
    run = Run(opened(id=WHOLE, pin=TEXT), keep(names=["id"]))
    assert run.value({"id": 1, "pin": "x", "more": 1}) == {"id": 1}
    assert not run.accepts({"id": 1, "more": 1})


@pytest.mark.parametrize("word", ["oneOf", "anyOf"])
def test_branches_may_overlap_once_the_field_that_told_them_apart_has_gone(word):
    card, bank = closed(kind={"const": "card"}, number=TEXT), closed(kind={"const": "bank"}, number=TEXT)
    run = Run(closed(pay={word: [card, bank, {"type": "null"}, WHOLE]}), remove("pay.kind"))
    for pay, left in (({"kind": "bank", "number": "1"}, {"number": "1"}), (None, None), (3, 3)):
        assert run.value({"pay": pay}) == {"pay": left}
    assert "card" not in run.text


def test_the_root_may_be_one_of_several_events_with_shared_fields():
    events = [
        opened(kind={"enum": ["a"]}, pin=TEXT),
        opened(kind={"enum": ["b"]}, n={"type": ["integer", "null"]}),
    ]
    schema = {"allOf": [opened(id=WHOLE), {"properties": {"id": {"minimum": 1}}}], "oneOf": events}
    run = Run(schema, remove("pin"), replace("id", "-id"))
    assert run.value({"id": 1, "kind": "a", "pin": "x"}) == {"id": -1, "kind": "a"}
    assert run.value({"id": 2, "kind": "b", "n": None}) == {"id": -2, "kind": "b", "n": None}
    assert not run.accepts({"kind": "a"})


@pytest.mark.parametrize("reference", ["#", "#/$defs/Node", "#node"])
def test_a_pattern_reaches_all_through_recursion(reference):
    node = closed(pin=TEXT, children={"type": "array", "items": {"$ref": reference}})
    run = Run(
        node | {"$schema": DRAFTS[4], "$defs": {"Node": node | {"$anchor": "node"}}}, remove(prefixes=["pin"])
    )
    tree = {"pin": "1", "children": [{"pin": "2", "children": [{"pin": "3", "children": []}]}]}
    assert run.value(tree) == {"children": [{"children": [{"children": []}]}]}
    assert "pin" not in run.text
    assert not run.accepts({"children": [{"children": [{"children": 1}]}]})


def test_one_use_of_a_shared_definition_changes_alone():
    place = {"$ref": "#/definitions/Place"}
    run = Run(
        closed(home=place, work=place) | {"definitions": {"Place": closed(zip=TEXT)}}, remove("home.zip")
    )
    assert run.value({"home": {"zip": "1"}, "work": {"zip": "2"}}) == {"home": {}, "work": {"zip": "2"}}
    assert not run.accepts({"home": {}, "work": {}})


@pytest.mark.parametrize(
    "name", ["place.json", "./common/place.json", "https://example.org/place", "urn:shop:place"]
)
@pytest.mark.parametrize("id", [{}, {"$id": "https://example.org/schemas/order.json"}])
def test_references_come_from_the_registry(name, id):
    place = closed(zip={"$ref": "#/definitions/Zip"}, pin=TEXT) | {"definitions": {"Zip": WHOLE}}
    run = Run(closed(home={"$ref": name}) | id, remove("home.pin"), references={name: place})
    assert run.value({"home": {"zip": 1, "pin": "x"}}) == {"home": {"zip": 1}}
    assert run.failure({"home": {"zip": "CANARY", "pin": "x"}}).error == "INVALID_JSON_SCHEMA"


def test_nothing_is_fetched_from_a_server_or_a_file(tmp_path):
    (file := tmp_path / "text.json").write_text(json.dumps(TEXT))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/text.json"
        for target in (url, file.as_uri(), str(file)):
            for schema in (opened(a={"$ref": target}), opened() | {"not": {"$ref": target}}):
                assert Run(schema).failure({"a": "x"}).error == "INVALID_SCHEMA"
        assert Run(opened(a=TEXT) | {"$schema": url}).value({"a": "x"})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, [1, 0.5]),
        ({"type": "array", "items": [TEXT, WHOLE], "additionalItems": False}, [["a", 1], []]),
        ({"enum": ["a", 1, None, {"b": 1}]}, ["a", 1, None, {"b": 1}]),
        ({}, [None, [1], {"a": {}}, "x"]),
        ({"type": ["string", "array", "object"]}, ["x", [[]], {"a": None}]),
        ({"anyOf": [TEXT | {"maxLength": 1}, TEXT | {"minLength": 3}]}, ["x", "xyz"]),
        ({"anyOf": [WHOLE, {"type": "array", "items": {"$ref": "#/properties/x"}}]}, [1, [[1], 2]]),
        ({"type": "string", "format": "email"}, ["not checked"]),
    ],
)
def test_what_fits_the_input_fits_the_output(schema, values):
    run = Run(closed(x=schema, pin=TEXT) | {"$schema": DRAFTS[0]}, remove(prefixes=["pin"]))
    assert [run.value({"x": each, "pin": ""}) for each in values] == [{"x": each} for each in values]


def test_numbers_keep_their_spelling_and_a_whole_double_is_an_integer():
    run = Run(closed(n=WHOLE, x={"type": "number"}), add("text", "concat(n + 1)"))
    assert run.message(b'{"n":2.0,"x":7.2500}')[5:] == b'{"n":2,"x":7.2500,"text":"3"}'


def test_a_number_that_is_whole_computes_as_in_plain_json():
    run = Run(closed(id={"type": "number"}), replace("id", "id + 1"), add("text", "concat(id)"))
    assert [run.value({"id": each})["text"] for each in (5, 0.5)] == ["6", "1.5"]


def test_a_rule_in_another_letter_case_adds_no_field_to_an_open_object():
    run = Run(opened(Email=TEXT), replace("email", "upper(_value)"))
    assert run.value({"Email": "a"}) == {"Email": "A"}
    assert list(run.schema["properties"]) == ["Email"]


def test_a_nested_keep_gives_one_record():
    run = Run(opened(user=opened(id=WHOLE, pin=TEXT)), keep(suffixes=["id"]))
    assert run.value({"user": {"id": 1, "pin": "x"}}) == {"user": {"id": 1}}
    assert run.schema["type"] == "object"


def test_an_array_that_holds_itself_has_no_type_in_avro():
    run = Run(closed(x={"type": "array", "items": {"$ref": "#/properties/x"}}), output="avro")
    assert run.failure({"x": [[]]}).error == "AVRO_TYPE"


def test_an_open_object_reaches_another_format_only_with_the_fields_that_it_names():
    run = Run(opened(id=WHOLE), output="connect-json")
    assert json.loads(run.message({"id": 1}))["payload"] == {"id": 1}
    assert run.failure({"id": 1, "CANARY": 2}).error == "CONNECT_MISMATCH"


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (b'{"id":"CANARY"}', "INVALID_JSON_SCHEMA", "field id breaks the schema's `type`"),
        (b"{}", "INVALID_JSON_SCHEMA", "lacks id"),
        (b'{"id":1,"CANARY":1}', "INVALID_JSON_SCHEMA", "field * breaks"),
        (b'{"id":1e999}', "INVALID_JSON_SCHEMA", "too large"),
        (b'{"id":1,"a":"CANARY', "INVALID_JSON", "cut short"),
        (b"", "INVALID_JSON", "empty"),
    ],
)
def test_a_bad_record_fails_and_is_not_quoted(body, error, words):
    failure = Run(opened(id=WHOLE) | {"additionalProperties": TEXT}).failure(body)
    assert failure.error == error
    assert words in failure.message


@pytest.mark.parametrize(
    ("prefix", "error"), [(b"", "INVALID_JSON_SCHEMA"), (prefix_for(7), "UNKNOWN_SCHEMA")]
)
def test_a_wrong_frame_fails(prefix, error):
    run = Run(opened())
    run.prefix = prefix
    assert run.failure({"a": "CANARY"}).error == error


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"type": "object",}', "not valid JSON"),
        ('{"type": "record", "name": "A", "fields": []}', "not a valid JSON Schema"),
        ('{"properties": {"a": {"$ref": "other.json"}}}', "none is fetched"),
        ('{"properties": {"a": {"type": "string", "pattern": "("}}}', "not a valid JSON Schema"),
        (
            json.dumps({"allOf": [{"anyOf": [TEXT, WHOLE]}] * 40}),
            "256 forms",
        ),
        ("[]", "not a valid JSON Schema"),
    ],
)
def test_a_bad_schema_file_is_refused_at_load(text, words):
    [mistake] = mistakes(
        "input: {topic: in, format: json-schema, schema: s.json}", files={"s.json": text.encode()}
    )
    assert words in mistake
