"""A projection changes no byte and no failure, whatever the schema, the pipeline and the message."""

import json
from collections import Counter

import pytest

from tests.engine import random_pipelines
from tests.formats.avro.support import Run, body, read, record, remove, replace
from tests.formats.avro.test_properties import ALIKE, Maker
from tests.offline import SECRET, accepted, batch, load, sent
from worker.engine.engine import Engine
from worker.formats.avro.decoding import BinaryDecoder
from worker.formats.avro.reading import Copied
from worker.formats.avro.writing import BinaryEncoder
from worker.formats.framing import prefix_for
from worker.planning.services import Services
from worker.records.errors import RecordError
from worker.records.projection import ALL_PENDING
from worker.schemas.registry import ReadOnlyRegistry, SchemaText
from worker.tables.table import Tables

TEXTS = ['{"a":1}', ' {"debug_x":1}', '[{"id":2}]', "[1]", "long text " * 9]
# Padded and overlong numbers, negative lengths and counts, and broken UTF-8.
ODD_BYTES = [
    b"",
    b"\x80\x00",
    b"\x82\x00",
    b"\x01",
    b"\x02",
    b"\x03",
    b"\xff" * 9 + b"\x01",
    b"\xff" * 10,
    b"\xc3",
]


class Schemas(Maker):
    def scalar(self):
        if self.chance.random() < 0.3:
            return "string", lambda: self.pick(*(TEXTS if self.chance.random() < 0.1 else ALIKE["string"]))
        return super().scalar()

    def mutated(self, data):
        at = self.chance.randrange(len(data))
        new = self.pick(*ODD_BYTES, bytes([self.chance.randrange(256)]), bytes([data[at] | 0x80, 0]))
        return data[:at] + new + data[at + self.pick(0, 1, 1, 1) :]


def has_copy(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, Copied) or any(map(has_copy, inner))


def compare(seed, folder):
    maker = Schemas(seed, like_json=False)
    schema, make = maker.record("", 0)
    pipelines = random_pipelines.Maker(seed, folder, [*maker.paths, *["*.a", "a[0]", "B"][: seed % 4]])
    (folder / "out.avsc").write_text(json.dumps(schema))

    def draw():
        spec = pipelines.pipeline()
        spec["input"] = {"topic": "in", "format": "avro"}
        for output in spec["outputs"]:
            output |= pipelines.pick(*[{}] * 10, {"format": "json"}, {"schema": str(folder / "out.avsc")})
        return spec

    spec = accepted(draw)
    pipeline, engines = load(spec), []
    for projects in (True, False):
        registry = ReadOnlyRegistry()
        prefix = prefix_for(registry.add("in-value", SchemaText("AVRO", json.dumps(schema))))
        engines.append(
            Engine(pipeline, Services(SECRET, registry=registry, tables=Tables()), projects=projects)
        )
    quick, whole = engines
    counts = Counter()
    for _ in range(2):
        valid = [body(schema, make()) for _ in range(10)]
        values = [prefix + data for data in valid + [maker.mutated(data) for data in valid * 2]]
        given = batch(values, keys=[b"k"] * len(values))
        found = quick.process(given)
        assert found == whole.process(given), (seed, spec)
        assert quick.rules() == whole.rules(), (seed, spec)
        assert not any(each.error == "INTERNAL_ERROR" for each in found.failures), (seed, spec)
        counts["invalid"] += sum(each.step == "decode" for each in found.failures)
        counts["written"] += len({row for each in found.emitted for row in each.rows})
    for data in values[:10]:
        value, pending = quick.codecs.projecting.read(data), quick.codecs.projecting.pending
        counts.update(copied=6 * has_copy(value), projected=6 * (pending != ALL_PENDING), messages=6)
    return counts


def test_a_projection_changes_no_result_and_no_failure(tmp_path):
    for name, text in random_pipelines.TABLES.items():
        (tmp_path / name).write_text(text)
    counts = sum((compare(seed, tmp_path) for seed in range(80)), Counter())
    # Or there would be little to compare.
    assert min(counts.values()) > counts["messages"] / 8 and len(counts) == 5, counts


PERSON = record(
    "Person", pin="int", age="int", note=["string", "null"], tags={"type": "array", "items": "int"}
)
ANN = {"pin": 1, "age": 40, "note": "n", "tags": [1, 2]}


def warm(run, value):
    """A field is built until the rule that names it has matched."""
    for _ in range(2):
        run.message(value)
    return run.engine.codecs.projecting.read(run.prefix + body(run.writer, value))


def test_untouched_neighbours_are_one_entry_and_a_removed_field_is_none():
    [(name, copied)] = warm(Run(PERSON, [remove("pin")]), ANN).items()
    assert (name, copied.data) == ("age", body(PERSON, ANN)[1:])


def test_fields_are_copied_below_arrays_and_maps():
    items = {"type": "array", "items": {"type": "map", "values": PERSON}}
    run = Run(record("R", all=items), [replace("all.ann.pin", "_value + 1")])
    value = {"all": [{"ann": ANN, "bob": ANN}]}
    [entries] = warm(run, value)["all"]
    assert isinstance(entries["bob"], Copied) and isinstance(entries["ann"]["age"], Copied)
    assert run.value(value) == {"all": [{"ann": ANN | {"pin": 2}, "bob": ANN}]}


def test_each_output_gets_its_own_encoding(tmp_path):
    other = record("Other", note=["null", "string"], tags={"type": "array", "items": "double"}, age="long")
    (tmp_path / "other.avsc").write_text(json.dumps(other))
    outputs = [{"topic": "out"}, {"topic": "file", "schema": str(tmp_path / "other.avsc")}]
    run = Run(PERSON, [remove("pin")], outputs=[*outputs, {"topic": "text", "format": "json"}])
    assert not has_copy(warm(run, ANN))
    written = sent(run.engine.process(batch([run.prefix + body(PERSON, ANN)])))
    [(_, derived)], [(_, filed)], [(_, text)] = written["out"], written["file"], written["text"]
    expected = {"age": 40, "note": "n", "tags": [1, 2]}
    assert read(run.schema_of(derived), derived[5:]) == read(other, filed[5:]) == json.loads(text) == expected


def test_copied_bytes_are_built_where_the_schema_encodes_them_otherwise():
    run = Run(PERSON, [remove("pin")])
    copied = warm(run, ANN)
    other = record("Person", age="int", note=["null", "string"], tags={"type": "array", "items": "int"})
    schema = run.engine.codecs.values.schema_of(run.register(other), None)
    assert BinaryEncoder(schema, derived=True).write(copied) == body(other, ANN)


@pytest.mark.parametrize("tags", [b"\x02\x02\x02\x04\x00", b"\x03\x04\x02\x04\x00", b"\x04\x82\x00\x04\x00"])
def test_unusual_blocks_and_padded_numbers_are_written_the_usual_way(tags):
    run = Run(PERSON, [remove("pin")])
    warm(run, ANN)
    assert run.message(b"\x02\x50\x00\x02n" + tags) == run.message(ANN)


def test_a_default_that_holds_itself_fails_the_record():
    run = Run(record("Node", next=("Node", {"default": {}})))
    schema = run.engine.codecs.values.schema_of(run.prefix, None)
    with pytest.raises(RecordError, match="nested too deeply"):
        BinaryEncoder(schema).write({})
    with pytest.raises(RecordError, match="nested more than 100 deep"):
        BinaryDecoder(schema).read(b"")
