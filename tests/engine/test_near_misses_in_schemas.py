"""In the formats with schemas, a projection changes nothing about near misses and twins."""

import random
from collections import Counter

import pytest

from tests.engine.canaries import Stream
from tests.engine.random_pipelines import TABLES, Maker
from tests.fuzz.comparison import MISSES
from tests.offline import accepted, batch, engine, load
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.formats.protobuf import projecting
from worker.planning.services import Services
from worker.sql.digest import value_text
from worker.tables.table import Tables

SEEDS = 40
PATHS = ["user_id", "id", "ID", "a", "new", "site", "site.id", "site.user_id", "legs.user_id", "after.id"]
# Protobuf refuses `userId` beside `user_id`, so `userid` stands for it.
NAMES = ["user_id", "userid", "id", "ID", "a", "op"]
PARENTS = ["site", "si_te", "legs"]


def shape_of(chance, depth=0):
    shape = dict.fromkeys(chance.sample(NAMES, chance.randint(2, 5)), str)
    for name in () if depth else ["after", *chance.sample(PARENTS, 2)]:
        shape[name] = [shape_of(chance, 1)] if name == "legs" else shape_of(chance, 1)
    return shape


def value_of(shape, chance):
    if isinstance(shape, list):
        return [value_of(shape[0], chance) for _ in range(chance.randint(0, 2))]
    if shape is str:
        return chance.choice(["42", "7", "y", "z"])
    return {name: value_of(inner, chance) for name, inner in shape.items()}


def results(running, given):
    """Values are decoded, since Protobuf's two writers order the fields differently."""
    outcome = running.process(given)
    written = [
        (row, value and value_text(running.codecs.read_output("out", value, None)))
        for row, value in zip(outcome.emitted[0].rows, outcome.emitted[0].values, strict=True)
    ]
    return outcome.failures, outcome.deleted_rows, written


def compare(format, seed, folder):
    chance, maker = random.Random(seed), Maker(seed, folder, PATHS)
    shape = shape_of(chance)
    source = {"topic": "in", "format": format}
    spec = accepted(lambda: {"input": source, "steps": [maker.step() for _ in range(chance.randint(1, 3))]})
    pipeline, values, outcomes = load(spec), [value_of(shape, chance) for _ in range(6)], []
    for projects in (True, False):
        stream = Stream(format, shape)
        services = Services(
            stream.services["hash_secret"],
            registry=stream.registry,
            tables=Tables(),
            keys=ThrowawayKeys(repeatable=True).source,
        )
        running = Engine(pipeline, services, projects=projects)
        given = batch([*map(stream.write, values)], keys=[b"k"] * len(values))
        # A field is built until the rule that names it has matched, so the second batch takes another way.
        outcomes.append([results(running, given) for _ in range(2)])
    assert outcomes[0] == outcomes[1], (seed, spec, shape)
    failures = outcomes[0][1][0]
    assert not any(failure.error == "INTERNAL_ERROR" for failure in failures), (seed, spec, shape)
    counts = Counter(kind for failure in failures for kind in MISSES if kind in failure.message)
    return counts + Counter(passed=len(values) - len(failures))


@pytest.mark.parametrize("format", ["avro", "connect-json", "protobuf"])
def test_a_projection_hides_no_near_miss_and_makes_none(format, tmp_path, monkeypatch):
    monkeypatch.setattr(projecting, "IS_COMPILED", True)
    for name, text in TABLES.items():
        (tmp_path / name).write_text(text)
    counts = sum((compare(format, seed, tmp_path) for seed in range(SEEDS)), Counter())
    # Or there would be little to compare. No name in these formats has a dot.
    assert all(counts[kind] for kind in MISSES[:3]) and counts["passed"] > SEEDS, counts


@pytest.mark.parametrize("format", ["avro", "connect-json", "protobuf"])
def test_the_first_change_event_fails_though_a_later_step_drops_its_signs(format, monkeypatch):
    monkeypatch.setattr(projecting, "IS_COMPILED", True)
    stream = Stream(format, {"op": str, "after": {"email": str}})
    steps = [
        {"field_remover": {side: {"names": [name]}}}
        for side, name in (("remove", "email"), ("keep", "after"))
    ]
    running = engine({"input": {"topic": "in", "format": format}, "steps": steps}, **stream.services)
    outcome = running.process(batch([stream.write({"op": "c", "after": {"email": "CANARY"}})]))
    assert [failure.error for failure in outcome.failures] == ["RULE_WOULD_MISS"]
