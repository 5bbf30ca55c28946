"""Random schemas, records and steps."""

import json
import random
from itertools import count

import pytest

from tests.formats.avro.support import Run, add, body, logical, read, record, remove, replace
from tests.offline import accepted, result

NAMES = ["a", "b", "c", "debug_x", "id"]
# JSON types these as Avro does.
ALIKE = {
    "long": [0, 42, -(2**40)],
    "double": [1.5, -0.25],
    "string": ["x", "", "Größe"],
    "boolean": [True, False],
}
OTHERS = [
    ("int", 7),
    ("float", 0.5),
    ("bytes", b"\xff"),
    (logical("int", "date"), 18_000),
    (logical("long", "timestamp-millis"), 1_586_380_104_915),
    (logical("bytes", "decimal", precision=6, scale=2), b"\xfb\x2e"),
]
EXPRESSIONS = [
    "{}",
    "{} IS NULL",
    "upper({})",
    "try_add({}, 1L)",
    "pseudonym({})",
    "named_struct('a', {})",
    "_value",
    "coalesce({0}, {0})",
]


class Maker:
    def __init__(self, seed, like_json):
        self.chance = random.Random(seed)
        self.like_json = like_json
        self.numbers = count()
        self.records = []
        self.paths = ["new", "new.a"]

    def pick(self, *options):
        return self.chance.choice(options)

    def kind(self, path, depth):
        """A schema, and a function that makes its values."""
        shape = self.pick(
            *["scalar"] * 3, *["record", "array", "map", "optional", "union", "again"] * (depth < 3)
        )
        if shape == "record":
            return self.record(path, depth + 1)
        if shape == "again" and self.records:
            return self.pick(*self.records)
        if shape in ("array", "map"):
            items, item = self.kind(path if shape == "array" else f"{path}.a", depth + 1)
            if shape == "array":
                return {"type": "array", "items": items}, lambda: [item() for _ in range(self.pick(0, 1, 3))]
            return {"type": "map", "values": items}, lambda: {
                key: item() for key in self.chance.sample(NAMES, 2)
            }
        if shape in ("optional", "union"):
            branches = [self.pick(self.scalar, lambda: self.record(path, depth + 1))()]
            if shape == "union":
                second, value = self.record(path, depth + 1)
                branches.append((second, lambda: (second["name"], value())))
            branches.insert(self.pick(0, 1), ("null", lambda: None))
            return [schema for schema, _ in branches], lambda: self.pick(*branches)[1]()
        return self.scalar()

    def scalar(self):
        if self.like_json or self.chance.random() < 0.5:
            name = self.pick(*ALIKE)
            return name, lambda: self.pick(*ALIKE[name])
        schema, value = self.pick(*OTHERS)
        return schema, lambda: value

    def record(self, path, depth):
        paths = {name: f"{path}.{name}".lstrip(".") for name in self.chance.sample(NAMES, 2 if depth else 4)}
        self.paths += paths.values()
        fields = {name: self.kind(inner, depth) for name, inner in paths.items()}
        schema = record(f"R{next(self.numbers)}", **{name: each for name, (each, _) in fields.items()})
        self.records.append((schema["name"], lambda: {name: make() for name, (_, make) in fields.items()}))
        return schema, self.records[-1][1]

    def step(self):
        first, second, third = self.chance.sample(self.paths, 3)
        expression = self.pick(*EXPRESSIONS).format(second)
        return self.pick(
            remove(first, second),
            remove(prefixes=["debug_"]),
            {"field_remover": {"keep": {"names": [first, second, third]}}},
            {"field_remover": {"keep": {"names": [first], "prefixes": ["a"]}, "nested": True}},
            replace(first, expression),
            add(first, expression),
            {"field_replacer": {"field": first, "value": self.pick(None, "text", 1.5)}},
            {"field_renamer": {first: second}},
            {"field_mapper": {"fields": [first, second], "into": third, "hash": self.pick("md5", "keyed")}},
            {"delete_record": {"field": first, "value": 42}},
        )


def without_nulls(value):
    """Avro has no absent field, and writes null for one."""
    if isinstance(value, dict):
        return {name: without_nulls(each) for name, each in value.items() if each is not None}
    return [*map(without_nulls, value)] if isinstance(value, list) else value


def test_without_steps_the_bytes_and_the_schema_stay():
    for seed in range(200):
        schema, make = Maker(seed, like_json=False).record("", 0)
        run = Run(schema)
        assert run.schema == schema, seed
        for data in (body(schema, make()) for _ in range(10)):
            assert run.message(data)[5:] == data, seed


@pytest.mark.parametrize("like_json", [True, False])
def test_the_output_is_valid_under_its_schema_and_agrees_with_json(like_json):
    compared = 0
    for seed in range(200):
        maker = Maker(seed, like_json)
        schema, make = maker.record("", 0)
        steps = accepted(lambda m=maker: {"steps": [m.step() for _ in range(m.pick(1, 2, 3))]})["steps"]
        run = Run(schema, steps)
        if run.binding.problems:
            continue  # The worker would refuse to start.
        for data in (body(schema, make()) for _ in range(6)):
            message = run.message(data)
            context = f"{seed} {steps} {read(schema, data)} {run.failures}"
            assert message not in ("AVRO_MISMATCH", "INTERNAL_ERROR"), context
            if not isinstance(message, bytes):
                continue
            value = read(run.schema_of(message), message[5:])
            compared += 1
            # To an expression, a map is not the struct that JSON would make of it.
            if like_json and not ("map" in json.dumps(schema) and "expression" in json.dumps(steps)):
                expected = json.loads(result({"steps": steps}, read(schema, data)))
                assert without_nulls(value) == without_nulls(expected), context
    assert compared > 600
