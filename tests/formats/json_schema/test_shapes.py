"""The quick check of types and fields accepts nothing that the `jsonschema` package refuses."""

import json
import random
from collections import Counter

import jsonschema
import pytest

from tests.formats.json_schema.test_json_schema import TEXT, WHOLE, closed, opened
from tests.formats.json_schema.test_spellings import ROW, optional
from worker.formats.json_schema.shapes import shape_checker

NULL = {"type": "null"}
KINDS = ["string", "integer", "number", "boolean", "null", "array", "object"]
SCALARS = ["x", "1", 1, 2**70, 1.0, 1.5, True, None]


def random_schema(chance, depth=0):
    if depth and chance.random() < 0.2:
        return {chance.choice(["oneOf", "anyOf"]): chance.sample([NULL, random_schema(chance, depth)], 2)}
    kinds = chance.sample(KINDS[: 5 if depth == 2 else 7], chance.randint(1, 3))
    schema = {"type": kinds[0] if len(kinds) == 1 else kinds}
    if "array" in kinds:
        schema["items"] = random_schema(chance, depth + 1)
    if "object" in kinds:
        names = chance.sample("ab", chance.randint(0, 2))
        schema["properties"] = {name: random_schema(chance, depth + 1) for name in names}
        schema["required"] = chance.sample("ab", chance.choice([0, 0, 1]))
        schema["additionalProperties"] = chance.choice([True, False, random_schema(chance, depth + 1)])
    return schema


def random_value(chance, depth=0):
    size = chance.randint(0, 2)
    if depth == 2 or chance.random() < 0.3:
        return chance.choice(SCALARS)
    if chance.random() < 0.4:
        return [random_value(chance, depth + 1) for _ in range(size)]
    return {name: random_value(chance, depth + 1) for name in chance.sample("aab", size)}


def test_what_has_the_shape_is_valid_even_where_a_whole_double_is_no_integer():
    chance, counts = random.Random(1), Counter()
    for schema in (random_schema(chance) for _ in range(400)):
        has_shape, judge = shape_checker(schema), jsonschema.Draft4Validator(schema)
        for value in (random_value(chance) for _ in range(60 if has_shape else 0)):
            accepted = has_shape(json.dumps(value).encode())
            assert not accepted or judge.is_valid(value), (schema, value)
            counts[accepted] += 1
    assert min(counts[True], counts[False]) > 2_000, counts


@pytest.mark.parametrize(
    "subschema",
    [
        TEXT | {"maxLength": 1},
        TEXT | {"contentEncoding": "base64"},
        TEXT | {"$ref": "#"},
        {"oneOf": [NULL, NULL]},
        {"oneOf": [WHOLE, {"type": "number"}]},
        {"oneOf": [NULL | {"not": {}}, TEXT]},
        optional(TEXT) | WHOLE,
        {"type": "array", "items": [TEXT]},
        opened() | {"patternProperties": {"a": WHOLE}},
        closed(**{'a"': TEXT}),
        False,
    ],
)
def test_a_schema_that_says_more_is_left_to_the_validator(subschema):
    assert shape_checker(closed(v=subschema)) is None


def test_connects_schemas_have_the_quick_check():
    has_shape = shape_checker(ROW)
    assert has_shape(b'{"pin":"x","price":1.5,"at":null,"tags":{"a":"b"}}')
    assert not any(map(has_shape, [b'{"at":1.0}', b'{"price":3e999}', b'{"new":3e999}', b'{"pin":"\xff"}']))
