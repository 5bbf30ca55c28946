"""On random pipelines in every format: `explain` tells the truth, steps keep to their declared effects, and
`run` writes what `preview` shows."""

import json
import re
from collections import Counter

import pytest

from tests.delivery.harness import InMemory, LoopUnderTest
from tests.engine.canaries import SHAPE, Maker, Stream, canaries_in, canary
from tests.offline import accepted, batch, engine
from worker.authoring.explanation import page
from worker.authoring.samples import Position, Sample, try_out
from worker.engine.scope import MessageScope
from worker.formats.catalog import RECORD_FORMATS
from worker.formats.json import encode_value
from worker.operations.effects import Verdict
from worker.records.errors import RecordError
from worker.records.paths import FieldPath, leaves

SEEDS, RECORDS = 40, 8
ANY_OTHER = "(any other)"
SHOWING = ("kept", "renamed", "added", "replaced")
PATTERNS = {"(prefix debug_)": "debug_.*", "(suffix ame)": ".*ame", "(regex gps|l..)": "gps|l.."}
every_format = pytest.mark.parametrize("format", list(RECORD_FORMATS))


class Case:
    def __init__(self, format, seed):
        root = None if seed % 10 else "site"
        shape, names = (SHAPE[root], (root,)) if root else (SHAPE, ())
        maker, self.stream = Maker(seed), Stream(format, shape)
        self.spec = accepted(lambda: maker.pipeline(format, root))
        self.keys = [canary(["key"], row).encode() for row in range(RECORDS)]
        self.values = [self.stream.write(maker.record(row, shape, names)) for row in range(RECORDS)]
        self.headers = [("who", canary(["header"], 0).encode())]
        self.engine = engine(self.spec, **self.stream.services)

    def __repr__(self):
        return json.dumps(self.spec)

    def preview(self):
        samples = [
            Sample(row + 1, Position("in", 0, row), key, value, self.headers, 1)
            for row, (key, value) in enumerate(zip(self.keys, self.values, strict=True))
        ]
        return list(try_out(self.engine, samples))

    def explained(self):
        """For each output, its lines about fields: the field, the label and the rest."""
        schema = self.engine.codecs.values.read(self.values[0], None)[1]
        rows, topic = {}, None
        for line in page(self.engine.plan, schema):
            if heading := re.match(r"Output (\S+)", line):
                rows[topic := heading[1]] = []
            elif topic and (row := re.fullmatch(r"  ([^\d].*?)  +(\w+) *(.*)", line)):
                rows[topic].append(row.groups())
        return rows


def names_of(field):
    return tuple(re.sub(r"\[\d+\]", "", field).lower().split("."))


def lies_in(names, field):
    wanted = names_of(field)
    return len(wanted) <= len(names) and all(
        a == b.lower() or (a.endswith(ANY_OTHER) and b.startswith(a.removesuffix(ANY_OTHER)))
        for a, b in zip(wanted, names, strict=False)
    )


def source_of(names):
    return canary(names, 0).removesuffix("x0z")


def unnested(canary):
    return canary.replace("q", "")


def check_against(rows, sent):
    fields = [row for row in rows if " " not in row[0].replace(ANY_OTHER, "")]
    found = canaries_in(json.loads(sent.value or "{}"))
    # What a pattern keeps has no line of its own.
    patterns = [PATTERNS[field] for field, label, _ in rows if field in PATTERNS and label == "kept"]
    for names, canaries in found.items():
        if any(re.fullmatch(pattern, names[0]) for pattern in patterns):
            continue
        about = [row for row in fields if row[1] != "removed" and lies_in(names, row[0])]
        assert any(label in SHOWING for _, label, _ in about), f"{names} shows {canaries}"
        if {label for _, label, _ in about} == {"kept"}:
            own = {source_of(names)}
            if any(field == "(any nested field)" for field, _, _ in rows):
                own |= {canary for canary in canaries if unnested(canary) == unnested(source_of(names))}
            assert canaries <= own, f"{names} is not kept"
    for field, label, rest in fields:
        if label == "removed" and not re.search(r"[\[(]", field):
            places = [names for names, canaries in found.items() if source_of(names_of(field)) in canaries]
            allowed = rest.removeprefix("but goes into ").split(", ") if rest else []
            assert all(any(lies_in(names, each) for each in allowed) for names in places), f"{field} leaves"
    labels = {field: (label, rest) for field, label, rest in rows}
    if labels["the key"][0] not in SHOWING:
        assert not canaries_in({"key": sent.key})
    for name, text in sent.header_texts.items():
        if name == "who":
            assert labels["the headers"] == ("kept", "")
        elif canaries_in({name: text}):
            assert labels[f"the header {name}"][0] in SHOWING
    return len(found)


@every_format
def test_what_explain_calls_removed_or_hidden_never_leaves(format):
    seen = 0
    for seed in range(SEEDS):
        case = Case(format, seed)
        rows = case.explained()
        for result in case.preview():
            assert not result.failure or not re.search(
                "INTERNAL|(?<!DATATYPE)_MISMATCH", result.failure.error
            ), (case, result.failure)
            for sent in result.sent:
                try:
                    seen += check_against(rows[sent.topic], sent)
                except AssertionError as error:
                    error.add_note(f"seed {seed}: {case}\n{sent}\n{rows[sent.topic]}")
                    raise
    assert seen > 20 * SEEDS  # Or there would be little to check.


def contents(record):
    return {path: encode_value(leaf) for path, leaf in leaves(record) if leaf not in ({}, [])}


def check_effects(effects, before, after):
    old, new = contents(before), contents(after)
    for path in old.keys() | new.keys():
        assert old.get(path) == new.get(path) or effects.affects(path), f"{path} has changed"
    for path, leaf in new.items():
        assert not effects.discards(path, False), f"{path} is still there"
        if leaf not in [each for place, each in old.items() if place.names == path.names]:
            is_shortened = effects.removal and leaf.startswith(b"[")
            assert is_shortened or any(map(path.overlaps, effects.targets)), f"{path} was written"
    was = canaries_in(json.loads(encode_value(before)))
    sources = [each for names, each in was.items() if any(map(FieldPath(names).overlaps, effects.sources))]
    for names, canaries in canaries_in(json.loads(encode_value(after))).items():
        assert canaries - {"qkey", "qheader"} <= was.get(names, set()).union(*sources), (
            f"{names} has unread data"
        )


@every_format
def test_every_step_keeps_to_its_declared_effects(format):
    seen = Counter()
    for seed in range(SEEDS):
        case = Case(format, seed)
        messages = batch(case.values, case.keys, [case.headers] * RECORDS)
        for row, data in enumerate(case.values):
            binding = case.engine.codecs.decode(data, case.keys[row], case.headers)[1]
            for branch in case.engine.plan.branches:
                record, scope = (
                    case.engine.codecs.values.read(data, None)[0],
                    MessageScope(messages, row, binding),
                )
                for operation in branch.chain:
                    unchanged = encode_value(record)
                    try:
                        operation.prepare([record], [scope])
                        result = operation.apply(record, scope)
                    except RecordError:
                        break
                    assert encode_value(record) == unchanged, (case, operation.text)
                    seen[type(result).__name__] += 1
                    if isinstance(result, Verdict):
                        assert result is operation.effects.stops, (case, operation.text)
                        break
                    assert isinstance(result, list) == operation.effects.multiplies, (case, operation.text)
                    results = result if isinstance(result, list) else [result]
                    for each in results:
                        check_effects(operation.effects, record, each)
                    if not results:
                        break
                    record = results[-1]
    assert seen.total() > 20 * SEEDS
    assert seen["Verdict"] > SEEDS


@every_format
def test_run_writes_what_preview_shows_whatever_the_cache_and_pushdown(format):
    seen = 0
    for seed in range(SEEDS):
        case, backend = Case(format, seed), InMemory()
        results = case.preview()
        if any(result.failure for result in results):
            switches = {}  # Work that is skipped cannot fail, so only the same plan must agree.
        else:
            switches = {"cache": not case.spec["cache"], "pushdown": True}
        for topic in ("in", "failed", *(output["topic"] for output in case.spec["outputs"])):
            backend.cluster.create(name=topic)
        with backend.closers:
            backend.write("in", list(zip(case.keys, case.values, strict=True)), headers=case.headers)
            loop = LoopUnderTest(backend, case.spec | switches, **case.stream.services).catch_up()
            assert len(backend.messages("failed")) == sum(bool(result.failure) for result in results), case
            for topic in (output["topic"] for output in case.spec["outputs"]):
                shown = [sent for result in results for sent in result.sent if sent.topic == topic]
                written = [
                    (
                        each.key() and each.key().decode(),
                        encode_value(loop.engine.codecs.read_output(topic, each.value(), None)),
                        each.headers(),
                    )
                    for each in backend.messages(topic)
                ]
                assert written == [(sent.key, sent.value, sent.headers) for sent in shown], case
                seen += len(written)
    assert seen > 5 * SEEDS
