"""The events that the benchmarks run on. The job itself is pipelines/sensors.yaml, beside this file."""

import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

PIPELINES = Path(__file__).parent / "pipelines"
JOB = PIPELINES / "sensors.yaml"

Events = Callable[[int], Iterator[tuple[bytes, bytes]]]

# Making an event takes longer than processing one, so long runs go round a pool of this many.
POOL = 50_000


def event(number: int, chance: random.Random) -> dict:
    """About 330 bytes as JSON. The job deletes one in twenty."""
    operator = number % 977
    return {
        "timestamp": 1586380104915 + number,
        "sensorId": f"flowrate{number % 500:03d}",
        "mass_flow": round(chance.uniform(0.01, 10), 4),
        "temperature": round(chance.uniform(20, 90), 2),
        "pressure": round(chance.uniform(900, 1100), 2),
        "status": "test rig" if number % 20 == 7 else "ok",
        "unit": "kg/s",
        "operator_name": f"Operator {operator}",
        "operator_email": f"op{operator}@example.org",
        "debug_seq": number,
        "site": {"id": number % 40, "city": "Lyon", "zip_code": "69001", "lat": 45.764, "lon": 4.8357},
        "tags": ["line-2", "calibrated"],
    }


def written_by(write: Callable[[dict, random.Random], bytes]) -> Events:
    def events(count: int) -> Iterator[tuple[bytes, bytes]]:
        chance = random.Random(1)
        records = (event(number, chance) for number in range(min(count, POOL)))
        pool = [(record["sensorId"].encode(), write(record, chance)) for record in records]
        return (pool[number % len(pool)] for number in range(count))

    return events


def _in_random_order(record: dict, chance: random.Random) -> dict:
    return dict(chance.sample(list(record.items()), len(record)))


@written_by
def tidy(record, chance):
    return msgspec.json.encode(record)


@written_by
def shuffled(record, chance):
    return msgspec.json.encode(_in_random_order(record, chance))


@written_by
def untidy(record, chance):
    """As `json.dumps` writes it, with spaces and \\u escapes, from a producer that is not consistent."""
    record["site"]["city"] = chance.choice(["Lyon", "Nantes", "Orléans", "Besançon", None])
    if chance.random() < 0.3:
        record["temperature"] = round(record["temperature"])
    if chance.random() < 0.3:
        record["pressure"] = round(record["pressure"])
    if chance.random() < 0.2:
        del record["operator_email"]
    if chance.random() < 0.2:
        del record["tags"]
    if chance.random() < 0.3:
        record["note"] = chance.choice(['valve "B" replaced', None])
    if chance.random() < 0.5:
        checks = range(chance.randrange(4))
        record["checks"] = [{"code": code, "passed": code != 2, "debug_ms": code * 1.5} for code in checks]
    if chance.random() < 0.1:
        record = _in_random_order(record, chance)
    return json.dumps(record).encode()


@written_by
def wide(record, chance):
    """Ten times as many fields."""
    extra = {f"channel_{n}": round(chance.random(), 4) if n % 2 else f"state-{n}" for n in range(144)}
    return msgspec.json.encode(record | extra)


@written_by
def spoiled(record, chance):
    """Half of the bad records are not JSON, and half fail a step."""
    luck = chance.random()
    data = msgspec.json.encode(record | ({"pressure": "high"} if luck < 0.05 else {}))
    return data[:-1] if 0.05 <= luck < 0.1 else data


def churning(count: int) -> Iterator[tuple[bytes, bytes]]:
    """Each shape lasts for 20 records, or for 2,000, which is long enough to be compiled."""
    values = ["1", "1.5", '"text"', "null", "true", "[1]", '["a"]', '{{"inner_{0}":1}}']
    for number in range(count):
        era = number // (20 if number % 2 else 2_000)
        value = values[era % len(values)].format(era)
        yield b"k%d" % (number % 500), f'{{"a_{era}":{value},"debug_{era}":1,"value":{value}}}'.encode()


def _record(name: str, **fields: object) -> dict:
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": kind} for n, kind in fields.items()],
    }


def _event_schema(site: dict, **fields: str) -> dict:
    site = _record("Site", id="long", city="string", lat="double", lon="double", **site)
    common = {
        "timestamp": "long",
        "pressure": "double",
        **dict.fromkeys(("sensorId", "status", "unit"), "string"),
    }
    return _record("Event", **common, **fields, site=site, tags={"type": "array", "items": "string"})


SCHEMA = _event_schema(
    {"zip_code": "string"},
    mass_flow="double",
    temperature="double",
    operator_name="string",
    operator_email="string",
    debug_seq="long",
)
RESULT_SCHEMA = _event_schema({}, combined="string")
