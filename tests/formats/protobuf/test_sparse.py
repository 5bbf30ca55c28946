"""Building only what steps touch gives what the library gives on whole messages."""

import random

import pytest

from tests.formats.protobuf.support import (
    PROTO3,
    WELL_KNOWN,
    Trial,
    add,
    read_strictly,
    remove,
    replace,
    unframed,
)
from tests.offline import batch
from worker.config.mistakes import PipelineMistakes
from worker.formats.protobuf import projecting

SCHEMA = f"""{PROTO3}{WELL_KNOWN}
message Order {{
  string id = 1; Site site = 2; repeated Site legs = 3; double price = 4; repeated sint32 counts = 5;
  oneof contact {{ string email = 6; Site place = 7; }}
  map<string, string> tags = 8; google.protobuf.Timestamp at = 9; google.protobuf.Any detail = 10;
  repeated string notes = 11; Order next = 12; optional int64 n = 3000; bytes raw = 14; repeated float fs = 15;
}}
message Site {{ string city = 1; optional string pin = 2; double lat = 3; int32 n = 4; }}"""
PARTS = [
    'id: "a"', 'id: "é"', r'id: "{\"pin\": 1}"', "site {}", 'site { city: "x" pin: "p" lat: 1.256 n: -1 }',
    'legs { pin: "" lat: -0.0 } legs { city: "y" lat: 1e-9 } legs {}', "price: 2.5", "counts: [1, -300]", 'email: "e"',
    'place { pin: "p" city: "z" }', 'tags { key: "pin" value: "t" }', "at { seconds: 5 nanos: 1 }", "at { seconds: -5 }",
    'detail { value: "x" }', 'notes: ["", "n"]', 'next { id: "b" site { pin: "p" n: 2 } next { email: "e" } }', "n: 0",
    r'raw: "\377"', "fs: [1.5]",
]  # fmt: skip
STEPS = [
    remove(suffixes=["pin"]), remove("site.pin", "legs.city", "notes"), remove("next", "tags.pin", "email"),
    remove("id.pin", "at"), remove("detail", "legs[0]"), replace("legs.lat", "round(_value, 2)"),
    replace("site.city", "upper(_value)"), replace("place.pin", "pseudonym(_value)"), replace("price", "_value * 2"),
    replace("next.site.n", "_value + 1"), replace("email", "NULL"), add("email", "'x'"), add("site.made", "id"),
    add("place.made", "1"), add("size", "size(counts)"), {"filter": "coalesce(site.n, 0) >= 0"},
    {"field_remover": {"keep": {"names": ["id", "site.city", "legs", "place"]}}},
    {"field_remover": {"keep": {"suffixes": ["ity"]}}}, {"field_renamer": {"from": "site.city", "to": "town"}},
    {"field_mapper": {"fields": ["id", "site.city"], "into": "digest", "hash": "keyed"}},
    {"explode": {"field": "legs", "into": "leg"}}, {"unwrap": {"field": "next"}},
]  # fmt: skip


def random_body(chance, trial):
    parts = [trial.body(each) for each in chance.sample(PARTS, chance.randrange(8))]
    body = bytearray(b"".join(parts))
    if chance.random() < 0.7:  # As producers write: in order, and each field once.
        body = bytearray(trial.input_class.FromString(bytes(body)).SerializeToString())
    if body and chance.random() < 0.15:
        body[chance.randrange(len(body))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF, chance.randrange(256)])
    return bytes(body)


def results(trial, bodies):
    outcome = trial.engine.process(batch([trial.prefix + each for each in bodies]))
    found = [(each.row, each.error) for each in outcome.failures]
    for emitted in outcome.emitted:
        for row, (id, body) in zip(emitted.rows, map(unframed, emitted.values), strict=True):
            message = read_strictly(trial.registry.schema(id).text, body)
            found.append((emitted.topic, row, str(message)))
    return found


@pytest.mark.parametrize("seed", range(40))
def test_random_steps_on_random_messages(monkeypatch, seed):
    monkeypatch.setattr(projecting, "IS_COMPILED", True)
    chance = random.Random(seed)
    while True:
        steps = chance.sample(STEPS, chance.randint(1, 3))
        outputs = [{"topic": "out"}, {"topic": "other", "steps": [chance.choice(STEPS)]}][
            : chance.randint(1, 2)
        ]
        try:
            quick, whole = (Trial(SCHEMA, *steps, outputs=outputs, projects=each) for each in (True, False))
            break
        except PipelineMistakes:
            continue
    for _ in range(3):  # Later batches find the rules matched.
        bodies = [random_body(chance, quick) for _ in range(40)]
        assert results(quick, bodies) == results(whole, bodies), (steps, outputs)
    assert quick.engine.rules() == whole.engine.rules()


def test_untouched_fields_stay_bytes(monkeypatch):
    monkeypatch.setattr(projecting, "IS_COMPILED", True)
    trial = Trial(SCHEMA, replace("site.city", "upper(_value)"))
    text = 'id: "a" site { city: "x" n: 1 } price: 2.5 counts: 1'
    assert trial(text) == text.replace("x", "X")
    assert trial.engine.codecs.projecting.read(trial.prefix + trial.body(text), None) == {
        "id": trial.body('id: "a"'),
        "site": {"city": "x", "n": b"\x20\x01"},
        "price": trial.body("price: 2.5 counts: 1"),
    }
