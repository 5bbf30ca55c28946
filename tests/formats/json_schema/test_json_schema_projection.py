"""A projection changes no byte and no failure, whatever the schema, the pipeline and the message."""

import json
from collections import Counter
from contextlib import suppress

import pytest

from tests.engine import random_pipelines
from tests.formats.avro.support import remove
from tests.formats.json_schema.test_json_schema import TEXT, WHOLE, Run, closed, opened
from tests.formats.json_schema.test_spellings import DECIMAL, TIME
from tests.offline import SECRET, accepted, batch, load
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.formats.framing import prefix_for
from worker.formats.json_schema.keywords import type_name
from worker.planning.services import Services
from worker.records.projection import ALL_PENDING
from worker.schemas.registry import ReadOnlyRegistry, SchemaText
from worker.tables.table import Tables


def schema_for(values, maker, specials):
    """A schema that most of the values fit. `specials` may stand in for a type."""
    branches = []
    for kind in dict.fromkeys(map(type_name, values)):
        alike = [value for value in values if type_name(value) == kind]
        branch = maker.pick({"type": kind}, specials.get(kind, {"type": kind}))
        if kind == "array":
            branch["items"] = schema_for([item for value in alike for item in value], maker, specials)
        elif kind == "object":
            names = [*dict.fromkeys(name for value in alike for name in value)]
            named = names[maker.pick(0, 0, 0, 1) :]
            branch["properties"] = {
                name: schema_for([value[name] for value in alike if name in value], maker, specials)
                for name in named
            }
            branch["required"] = [name for name in named if all(name in value for value in alike)]
            others = [value[name] for value in alike for name in value if name not in named]
            branch["additionalProperties"] = maker.pick(True, schema_for(others, maker, specials) or False)
        branches.append(branch)
    return {"anyOf": branches} if len(branches) > 1 else branches[0] if branches else {}


def compare(seed, folder):
    maker = random_pipelines.Maker(seed, folder)
    bodies, values = [body for body in maker.records(60) if body], []
    for body in bodies[:40]:
        with suppress(ValueError):
            values.append(json.loads(body))
    schema = schema_for(values, maker, maker.pick(*[{}] * 6, {"integer": TIME}, {"number": DECIMAL}))

    def draw():
        spec = maker.pipeline()
        spec["input"] |= {"format": "json-schema"}
        for output in spec["outputs"]:
            output |= maker.pick({}, {}, {}, {"format": "json"})
        return spec

    spec, engines = accepted(draw), []
    for projects in (True, False):
        registry = ReadOnlyRegistry()
        prefix = prefix_for(registry.add("in-value", SchemaText("JSON", json.dumps(schema))))
        keys = ThrowawayKeys(repeatable=True).source
        services = Services(SECRET, registry=registry, tables=Tables(), keys=keys)
        engines.append(Engine(load(spec), services, projects=projects))
    quick, whole = engines
    counts = Counter()
    for part in (bodies[:10], bodies[10:]):
        given = batch([prefix + body for body in part], keys=[b"k"] * len(part))
        found = quick.process(given)
        assert found == whole.process(given), (seed, spec)
        assert quick.rules() == whole.rules(), (seed, spec)
        assert not any(failure.error == "INTERNAL_ERROR" for failure in found.failures), (seed, spec)
        counts["invalid"] += sum(failure.step == "decode" for failure in found.failures)
        written = {row for output in found.emitted for row in output.rows}
        counts.update(written=len(written), messages=len(part))
        for row in written if (reader := quick.codecs.projecting) else ():
            reader.read(given.values[row])
            counts["projected"] += reader.pending != ALL_PENDING
    return counts


def test_a_projection_changes_no_result_and_no_failure(tmp_path):
    for name, text in random_pipelines.TABLES.items():
        (tmp_path / name).write_text(text)
    counts = sum((compare(seed, tmp_path) for seed in range(30)), Counter())
    # Or there would be little to compare.
    assert min(counts.values()) > counts["messages"] / 20 and len(counts) == 4, counts


@pytest.mark.parametrize(
    ("subschema", "template"),
    [
        (WHOLE, "%s"),
        ({"type": ["integer", "string", "null"]}, "%s"),
        ({"type": "array", "items": {"type": "array", "items": WHOLE}}, "[[1,%s]]"),
        ({"type": "object", "additionalProperties": WHOLE}, '{"a":%s}'),
        (opened(a={"type": "number"}) | {"additionalProperties": WHOLE}, '{"a":1.0,"b":%s}'),
        ({"anyOf": [closed(a=TEXT), closed(b=WHOLE)]}, '{"b":%s}'),
        ({"anyOf": [WHOLE, {"$ref": "#"}]}, '{"v":{"v":%s}}'),
    ],
)
def test_an_untouched_integer_is_written_as_one_wherever_it_lies(subschema, template):
    run = Run(closed(v=subschema, pin=TEXT) | {"required": []}, remove("pin"))
    for spelling in ("20", "20.0", "2e1", "2.0E+1"):
        message = run.message(f'{{"pin":"x","v":{template % spelling}}}'.encode())
        assert message[5:].decode() == f'{{"v":{template % 20}}}'
