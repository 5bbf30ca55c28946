"""A pattern and `{name}` outputs, without a broker."""

import json

import pytest

from worker.authoring.samples import Sampler, try_out
from worker.config.mistakes import PipelineMistakes
from worker.config.topic_names import TopicNames
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.planning.loader import load_pipeline
from worker.planning.services import Services
from worker.schemas.registry import ReadOnlyRegistry, SchemaText

SHOP = r"pattern: 'db\.shop\.(?<table>.*)'"


@pytest.fixture
def load(tmp_path):
    def load(source=SHOP, outputs="[{topic: 'clean.{table}'}]", more=""):
        (tmp_path / "p.yaml").write_text(f"name: p\ninput: {{{source}}}\noutputs: {outputs}\n{more}")
        return load_pipeline(tmp_path / "p.yaml")

    return load


def results(engine, *lines):
    sampler = Sampler(engine, 1)
    samples = [sampler.sample(1, json.dumps(line).encode(), envelope=True) for line in lines]
    return [
        each.failure.message if each.failure else [(sent.topic, sent.value) for sent in each.sent]
        for each in try_out(engine, samples)
    ]


def row(table, number=1):
    return {"topic": f"db.shop.{table}", "key": "k", "value": {"n": number}}


def test_each_record_goes_to_the_outputs_of_its_topic(load):
    engine = Engine(load(outputs="[{topic: 'clean.{table}'}, {topic: '{topic}_copy'}]"), Services())
    assert results(engine, row("a", 1), row("b", 2), row("a", 3), {"value": {}}) == [
        [("clean.a", b'{"n":1}'), ("db.shop.a_copy", b'{"n":1}')],
        [("clean.b", b'{"n":2}'), ("db.shop.b_copy", b'{"n":2}')],
        [("clean.a", b'{"n":3}'), ("db.shop.a_copy", b'{"n":3}')],
        [("clean.{table}", b"{}"), ("{topic}_copy", b"{}")],
    ]


def test_a_list_of_topics_fills_in_the_topic_too(load):
    engine = Engine(load("topic: [a, b]", "[{topic: '{topic}.clean'}]"), Services())
    assert results(engine, {"value": {}}, {"topic": "b", "value": {}}) == [
        [("a.clean", b"{}")],
        [("b.clean", b"{}")],
    ]


def test_outputs_of_one_template_may_differ_in_compaction(load):
    pipeline = load(more="steps: [{delete_record: {field: n, value: 1}}]\nkey: keep\nheaders: keep")
    engine = Engine(pipeline, Services(compacted={"clean.b"}))
    assert results(engine, row("a"), row("b")) == [[], [("clean.b", None)]]


def test_unmatched_must_be_stated_once_an_output_turns_out_compacted(load):
    engine = Engine(load(outputs="[{topic: 'c.{table}', when: n > 1}]"), Services(compacted={"c.b"}))
    engine.for_topic("db.shop.a")
    with pytest.raises(PipelineMistakes, match="unmatched"):
        engine.for_topic("db.shop.b")


def test_each_topic_has_its_own_subjects(load):
    registry = ReadOnlyRegistry()
    for table, kind in ("a", "int"), ("b", "long"):
        schema = {"type": "record", "name": "Row", "fields": [{"name": "n", "type": kind}]}
        registry.add(f"db.shop.{table}-value", SchemaText("AVRO", json.dumps(schema)))
    engine = Engine(pipeline := load(f"{SHOP}, format: avro"), Services(registry=registry))
    assert check_schemas(pipeline, engine.codecs) == []
    assert results(engine, row("a"), row("b")) == [[("clean.a", b'{"n":1}')], [("clean.b", b'{"n":1}')]]
    assert '"int"' in registry.schema(registry.latest("clean.a-value")).text
    assert '"long"' in registry.schema(registry.latest("clean.b-value")).text


def test_a_sample_from_another_topic_or_with_an_illegal_output_fails(load):
    other, empty = results(
        Engine(load(outputs="[{topic: '{table}'}]"), Services()), {"topic": "x", "value": {}}, row("")
    )
    assert "input.pattern takes" in other
    assert "would be '', which cannot be a topic's name" in empty


@pytest.mark.parametrize(
    ("source", "outputs", "problem"),
    [
        ("format: json", "[{topic: o}]", "'topic' is missing"),
        ("topic: a, pattern: a", "[{topic: o}]", "cannot go together"),
        ("pattern: '('", "[{topic: 'o{x}'}]", "Java regular expression"),
        (SHOP, "[{topic: 'o.{tabel}'}]", "or use {table} or {topic}"),
        (SHOP, "[{topic: 'o.{a.b}'}]", "cannot be a topic's name"),
        (SHOP, "[{topic: {table}}]", "in quotes"),
        (SHOP, "[{topic: '{topic}'}]", "in circles"),
    ],
)
def test_mistakes(load, source, outputs, problem):
    with pytest.raises(PipelineMistakes) as found:
        load(source, outputs)
    assert problem in str(found.value)


def test_a_pattern_never_takes_internal_topics_or_the_pipelines_own(load):
    pipeline = load(
        "pattern: '.*'",
        "[{topic: 'clean.{topic}'}, {topic: all}]",
        "dead_letter: {topic: failed}\nsteps: [{lookup: {topic: sites, match: site, into: site}}]",
    )
    others = ["__consumer_offsets", "_schemas", "clean.a", "clean.deleted", "all", "failed", "sites"]
    assert pipeline.topic_names.inputs_among(["a", "_b", *others]) == ["_b", "a"]


@pytest.mark.parametrize("output", ["{table}", "db.{table}"])
def test_an_input_that_merely_looks_like_an_output_is_taken(output):
    names = TopicNames([], r"db\.shop\.(?<table>.+)", [output])
    assert names.inputs_among(["db.shop.users", "users", "db.users"]) == ["db.shop.users"]
