"""On random pipelines under random policies, nothing that a policy hides leaves as it is."""

import os
import re
from collections import Counter
from dataclasses import replace

import pytest

from tests.engine.canaries import JSON_TEXT, SHAPE, TEXTS, VALUES, Maker, Stream, canary
from tests.offline import accepted, batch, load
from worker.config.policy import PipelinePolicy
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.formats.catalog import RECORD_FORMATS
from worker.planning.planner import plan
from worker.planning.policy_checks import named_field_mistakes
from worker.planning.services import Services
from worker.records.errors import SetupError
from worker.tables.remote import RemoteSource
from worker.tables.table import Table, Tables

SEEDS, RECORDS = int(os.environ.get("TEST_POLICY_SEEDS", "30")), 6
WORDS = ["name", "zip", "gps", "lat", "geo", "debug", "pin", "tag", "city", "who"]


def paths_in(shape, names=()):
    if isinstance(shape, list):
        return paths_in(shape[0], names)
    if shape is JSON_TEXT:
        return [(*names, "pin"), (*names, "note")]
    if not isinstance(shape, dict):
        return [names]
    return [path for name, inner in shape.items() for path in paths_in(inner, (*names, name))]


class Server(Table):
    """Has no rows, and remembers what it was sent."""

    def __init__(self, source, requests):
        super().__init__(source.name, source.layout)
        self.requests = requests

    def get_many(self, keys):
        self.requests += [repr(key).encode() for key in keys]
        return {}

    def examples(self):
        return [{"score": 1}]


class Servers(Tables):
    def __init__(self):
        super().__init__()
        self.requests = []

    def _open(self, source):
        return Server(source, self.requests) if isinstance(source, RemoteSource) else super()._open(source)


class ExitMaker(Maker):
    """Adds the ways out that are not the value, and the steps that remember."""

    def step(self):
        whole = self.pick("site", "legs", "after", "_record", *TEXTS)
        remembered = self.pick("site", "legs", "name")
        return self.pick(
            *[super().step()] * 6,
            {"field_remover": {"keep": self.kept()}},
            {"field_adder": {"field": "made", "expression": f"to_json(array({whole}))"}},
            {"lookup": {"connection": "c", "path": "/p", "post": whole, "into": "score"}},
            {"previous": {"by": "1", "fields": [remembered], "into": "other", "within": "1d"}},
        )

    def output(self, number):
        read = self.pick(f"_input.{self.pick(*TEXTS)}", "to_json(_input.site)", self.expression(VALUES))
        topic = {"expression": f"concat('t{number}.', coalesce({self.pick(*TEXTS)}, 'x'))", "matches": f"t{number}[.].*"}  # fmt: skip
        exits = [{"headers": {"set": {"h": read}}}, {"topic": topic}, {"key": {"expression": read}}]
        output = super().output(number) | self.pick({}, {}, *exits)
        # Most outputs would otherwise break any policy, and show nothing.
        output["steps"] += self.pick([], *[[{"field_remover": {"keep": self.kept()}}]] * 2)
        return output | {"tombstones": "deletes"}


def all_that_leaves(pipeline, stream, messages):
    """The bytes that reach a topic or a server, and the failures."""
    servers, keys = Servers(), ThrowawayKeys(repeatable=True).source
    engine = Engine(pipeline, Services(**stream.services, tables=servers, keys=keys))
    engine.use_new_store()
    parts, errors = [], []
    for row in range(RECORDS):  # A failure ends a batch that has state.
        outcome = engine.process(messages.rows(row, row + 1))
        if outcome.state_writes:
            outcome.state_writes.apply()
        errors += [failure.error for failure in outcome.failures]
        parts += [repr(outcome.failures).encode()]
        for sent in outcome.emitted:
            parts += [
                sent.topic.encode(),
                *filter(None, (*sent.keys, *sent.values)),
                repr(sent.headers).encode(),
            ]
    return b" ".join(parts + servers.requests).lower(), errors


def with_tags(stream, word):
    """Has the registry tag each field of that name, as a schema's metadata does."""
    registry = stream.registry
    known = registry.schema
    registry.schema = lambda *names: replace(known(*names), tags=((f"**.{word}", "SECRET"),))


@pytest.mark.parametrize("format", ["json", "avro"])
def test_nothing_that_a_policy_hides_leaves_as_it_is(format):
    ends = Counter()
    for seed in range(SEEDS):
        maker, stream = ExitMaker(seed), Stream(format)
        spec = accepted(lambda: maker.pipeline(format))  # noqa: B023
        values = [stream.write(maker.record(row)) for row in range(RECORDS)]
        messages = batch(values, [b"k"] * RECORDS, [[("who", canary(["who"], 0).encode())]] * RECORDS)
        pipeline = load(spec)
        for word in maker.chance.sample(WORDS, 3):
            is_tag = RECORD_FORMATS[format].uses_registry and word in ("name", "zip", "geo") and seed % 2
            with_tags(stream, word if is_tag else "none")
            policy = PipelinePolicy(tags=frozenset({"SECRET"})) if is_tag else PipelinePolicy(words=(word,))
            held = pipeline.with_policy(policy)
            if any(named_field_mistakes(plan(held, Services()))):
                ends["refused"] += 1
                continue
            try:
                left, errors = all_that_leaves(held, stream, messages)
            except SetupError as error:
                assert is_tag and "the policy hides its tag" in str(error), (seed, spec)
                ends["refused"] += 1
                continue
            paths = [
                path for path in (*paths_in(SHAPE), ("who",)) if any(re.match(word, name) for name in path)
            ]
            hidden = [canary(path, 0).removesuffix("0z").encode() for path in paths]
            found = {match[0] for match in re.finditer(rb"q[a-z]+?x(?=\d+z)", left)}
            assert hidden and found.isdisjoint(hidden), (seed, word, spec)
            assert "INTERNAL_ERROR" not in errors, (seed, word, spec)
            ends["failed" if "POLICY_VIOLATION" in errors else "published" if found else "empty"] += 1
    assert min(ends["refused"], ends["failed"], ends["published"]) >= 5, ends
