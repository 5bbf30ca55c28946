"""From every format to every other, on random steps: the output fits its schema, has the values that the same
steps give on plain JSON, and holds nothing that was removed, in its bytes or its schema."""

import io
import json
import re
from decimal import Decimal
from itertools import product

import fastavro
import jsonschema
import pytest

from tests.engine.canaries import SHAPE, Maker, schema_of
from tests.formats.protobuf.support import read_strictly, unframed
from tests.offline import SECRET, accepted, batch, load, sent
from worker.cli.offline import offline_engine
from worker.encryption.ciphertexts import as_ciphertext
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS, RECORD_FORMATS
from worker.formats.json import encode_value
from worker.planning.services import Services
from worker.records import types
from worker.records.values import MapValue, Typed
from worker.schemas.model import STRING, Field, Map, Record, Scalar, nullable
from worker.schemas.registry import ReadOnlyRegistry
from worker.tables.table import Tables

SEEDS, RECORDS = 20, 6
KEYS = ThrowawayKeys(repeatable=True)  # A random ciphertext may look like a canary.
MONEY = types.DecimalType(9, 2)
# Fields beside those of SHAPE, and how to draw a value of each.
TYPED = {
    "count": (types.BIGINT, lambda chance: chance.choice([0, -1, 2**63 - 1, chance.getrandbits(40)])),
    "small": (types.INT, lambda chance: Typed(types.INT, chance.randrange(-99, 99))),
    "ratio": (types.DOUBLE, lambda chance: chance.uniform(1, 9)),
    "flag": (types.BOOLEAN, lambda chance: chance.random() < 0.5),
    "data": (types.BINARY, lambda chance: Typed(types.BINARY, chance.randbytes(4))),
    "day": (types.DATE, lambda chance: Typed(types.DATE, chance.randrange(-9_999, 30_000))),
    "at": (types.TIMESTAMP, lambda chance: Typed(types.TIMESTAMP, chance.getrandbits(40) * 1000)),
    "price": (MONEY, lambda chance: Typed(MONEY, Decimal(chance.randrange(-9_999, 9_999)).scaleb(-2))),
}
SCHEMA = Record(
    "Event",
    [
        *schema_of(SHAPE).fields,
        Field("labels", Map(STRING)),
        *(Field(name, nullable(Scalar(kind))) for name, (kind, _) in TYPED.items()),
    ],
)
# Names that are no word of any schema language, so that finding one means finding the field.
TELLING = ("debug_a", "debug_b", "zip", "gps", "lat", "lon", "tags")
# How a producer sends a field that its schema does not name, in the formats where it can.
WITH_UNKNOWN_FIELD = {
    "connect-json": lambda message: message[:-2] + b',"unknown":"UNKNOWN"}}',
    "protobuf": lambda message: message + b"\xfa\x3f\x07UNKNOWN",
}


def read_avro(schema, message):
    fastavro.schemaless_reader(body := io.BytesIO(message[5:]), json.loads(schema))
    assert not body.read()


def read_protobuf(schema, message):
    read_strictly(schema, unframed(message)[1], re.search(r"message (\w+)", schema)[1])


# Other people's readers. Connect's has tests of its own, since it is slow to start.
JUDGES = {
    "avro": read_avro,
    "protobuf": read_protobuf,
    "json-schema": lambda schema, message: jsonschema.Draft7Validator(json.loads(schema)).validate(
        json.loads(message[5:])
    ),
}


def plain(value):
    """Without nulls and empty containers, which some formats cannot tell from absent ones, and with
    decimals as numbers, which some write as text. A ciphertext stands for the value that it holds."""
    if sealed := as_ciphertext(value):
        return ("encrypted", plain(json.loads(encode_value(sealed.decrypt(KEYS.with_id(sealed.key_id))))))
    if isinstance(value, dict):
        return {name: kept for name, each in value.items() if (kept := plain(each)) not in (None, [], {})}
    if isinstance(value, list):
        return [kept for each in value if (kept := plain(each)) not in (None, [], {})]
    return float(value) if isinstance(value, str) and re.fullmatch(r"-?\d+\.\d\d", value) else value


class Case:
    def __init__(self, seed):
        self.maker, self.registry = Maker(seed), ReadOnlyRegistry()
        self.steps = accepted(lambda: {"steps": [self.maker.step() for _ in range(self.maker.pick(1, 2, 3))]})
        if seed % 2:  # Few of the random steps have a pattern that reaches all through the record.
            pattern = self.maker.pick(
                {"prefixes": ["debug_"]}, {"regexes": ["gps|l.."]}, {"suffixes": ["ip", "ame"]}
            )
            side = self.maker.pick("remove", "remove", "keep")
            self.steps["steps"].append({"field_remover": {side: pattern, "nested": True}})
        self.records = [self.record(row) for row in range(RECORDS)]
        while not all(
            name in str(plain(self.records[0])) for name in (*TELLING, "qidx", "qnamex", "qlegsqname", "city")
        ):
            self.records[0] = self.record(0)  # It has every field, so it shows which ones the steps remove.

    def record(self, row):
        typed = {name: self.maker.pick(draw(self.maker.chance), None) for name, (_, draw) in TYPED.items()}
        return (
            self.filled(self.maker.record(row), SHAPE) | typed | {"labels": MapValue(debug_c="qcx0z", b="b")}
        )

    def filled(self, value, shape):
        if isinstance(value, dict):
            return {name: self.filled(value.get(name), inner) for name, inner in shape.items()}
        return [self.filled(each, shape[0]) for each in value] if isinstance(value, list) else value

    def messages(self, format):
        options = FormatOptions("value", ("in",), self.registry)
        write = FORMATS[format].writer(options, SCHEMA if FORMATS[format].has_schema else None, None).write
        return [WITH_UNKNOWN_FIELD.get(format, bytes)(write(each)) for each in self.records]

    def run(self, source, target, schema=None, **changes):
        """For each record: its error, or else the messages that it gives."""
        output = {"topic": "out", "format": target} | ({"schema": "out.schema"} if schema else {})
        spec = self.steps | {"input": {"topic": "in", "format": source}, "outputs": [output]} | changes
        pipeline = load(spec, files={"out.schema": (schema or "").encode()})
        self.engine = Engine(
            pipeline, Services(SECRET, registry=self.registry, tables=Tables(), keys=KEYS.source)
        )
        outcomes = [self.engine.process(batch([each], ["k"])) for each in self.messages(source)]
        return [
            each.failures[0] if each.failures else [value for _, value in sent(each).get("out", ())]
            for each in outcomes
        ]

    def removed_names(self):
        """A schema keeps a field that a step removes only under `when`, since some records keep it."""
        always = [step for step in self.steps["steps"] if "when" not in step]
        left = str([self.run("json", "json")[0], self.run("json", "json", steps=always)[0]])
        return [name for name in TELLING if f'"{name}"' not in left]

    def schema_text(self, format, message):
        if FORMATS[format].uses_registry:
            return self.registry.schema(int.from_bytes(message[1:5])).text
        return json.dumps(json.loads(message)["schema"]) if FORMATS[format].has_schema else ""


def check(case, source, target):
    if (source, target) == ("json", "protobuf"):
        # The schema's file is a derived one, which has decimals as text. JSON has them as numbers.
        case.records = [each | {"price": None} for each in case.records]
    expected = case.run("json", "json")
    if not all(isinstance(each, list) for each in expected) or not expected[0]:
        return 0
    file = None
    if FORMATS[target].has_schema and not FORMATS[source].has_schema:
        file = case.schema_text(target, case.run(target, target)[0][0])
    removed = case.removed_names()
    seen = 0
    for wanted, found in zip(expected, case.run(source, target, file), strict=True):
        assert isinstance(found, list), found
        for text, message in zip(wanted, found, strict=True):
            schema = case.schema_text(target, message)
            if target in JUDGES:
                JUDGES[target](schema, message)
            value = encode_value(case.engine.codecs.read_output("out", message, None))
            assert plain(json.loads(value)) == plain(json.loads(text))
            assert all(each in text for each in re.findall(rb"(?i)q[a-z]+x\d+z|UNKNOWN", message[5:]))
            assert not re.findall(rf"\b(?:{'|'.join([*removed, 'unknown'])})\b", schema)
            seen += 1
    return seen


@pytest.mark.parametrize(("source", "target"), list(product(RECORD_FORMATS, repeat=2)))
def test_steps_give_the_same_from_any_format_to_any_other(source, target):
    seen = 0
    for seed in range(SEEDS):
        case = Case(seed)
        try:
            seen += check(case, source, target)
        except Exception as error:
            error.add_note(f"seed {seed}: {json.dumps(case.steps)}")
            raise
    assert seen > SEEDS * RECORDS / 2


# A field with all that its format can say about it.
ANNOTATED = {
    "avro": {"type": "record", "name": "A", "doc": "CANARY", "fields": [
        {"name": "x", "doc": "CANARY", "default": "CANARY", "type": {"type": "enum", "name": "E", "symbols": ["CANARY", "a"]}},
    ]},
    "json-schema": {"type": "object", "description": "CANARY", "examples": [{"x": "CANARY"}], "properties": {
        "x": {"type": "string", "enum": ["CANARY", "a"], "default": "CANARY", "description": "CANARY"},
    }},
    "connect-json": {"type": "struct", "parameters": {"a": "CANARY"}, "fields": [
        {"field": "x", "type": "string", "name": "CANARY", "default": "CANARY", "doc": "CANARY"},
    ]},
}  # fmt: skip


@pytest.mark.parametrize(
    ("source", "target"), [(one, other) for one in ANNOTATED for other in RECORD_FORMATS if one != other]
)
def test_another_format_gets_names_and_types_and_no_more(source, target):
    spec = {
        "input": {"topic": "in", "format": source, "schema": "s"},
        "outputs": [{"topic": "out", "format": target}],
    }
    running = offline_engine(load(spec, files={"s": json.dumps(ANNOTATED[source]).encode()}))
    [(_, message)] = sent(running.process(batch([running.codecs.values.sample(b'{"x":"a"}')])))["out"]
    assert running.codecs.read_output("out", message, None) == {"x": "a"}
    assert "CANARY" not in str(message) + str(
        check_schemas(running.plan.pipeline, running.codecs)[0].registrations
    )
