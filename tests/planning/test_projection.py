"""What a reader is asked to build, and the corners that the fuzzer seldom reaches."""

import pytest

from benchmarks.workloads import WORKLOADS, tidy, untidy
from tests.offline import SECRET, batch, engine, sent
from worker.engine.engine import Engine
from worker.formats.json.pruning import PruningReader
from worker.formats.json.sparse import SparseReader
from worker.planning.loader import load_pipeline
from worker.planning.services import Services

REMOVE_PIN = "field_remover: {remove: {names: [pin]}}"


def action(pipeline, path):
    choice = None
    for name in path.split("."):
        choice = (choice.inside if choice else engine(pipeline).projection).field(name)
    return choice.action.name


@pytest.mark.parametrize(
    ("pipeline", "path", "expected"),
    [
        (f"steps: [{REMOVE_PIN}]", "PIN", "DROP"),
        (f"steps: [{REMOVE_PIN}]", "other", "COPY"),
        (f"steps: [filter: pin > 1, {REMOVE_PIN}]", "pin", "READ"),
        (f"outputs: [{{topic: a, steps: [{REMOVE_PIN}]}}, {{topic: b}}]", "pin", "MOVE"),
        (f"outputs: [{{topic: a, steps: [{REMOVE_PIN}]}}, {{topic: b, steps: [{REMOVE_PIN}]}}]", "pin", "DROP"),
        ("steps: [field_remover: {remove: {contains: [mail]}}]", "a.b.Email", "DROP"),
        ("steps: [field_remover: {keep: {names: [site.city]}}]", "site.zip", "DROP"),
        ("steps: [filter: site.id = 1]", "site", "OPEN"),
        ("steps: [field_renamer: {site: place}]", "site", "MOVE"),
        ("steps: [field_renamer: {site: place}, filter: place.id = 1]", "site.id", "READ"),
        (f"steps: [unwrap: debezium, {REMOVE_PIN}]", "after.pin", "DROP"),
        ("steps: [explode: {field: legs, into: leg}, filter: leg.id = 1]", "legs.other", "COPY"),
    ],
)  # fmt: skip
def test_a_field_is_built_only_as_far_as_it_is_needed(pipeline, path, expected):
    assert action(pipeline, path) == expected


ADD_ONE = "field_replacer: {{field: {}, expression: _value + 1}}".format


@pytest.mark.parametrize("reader", [SparseReader, PruningReader])
@pytest.mark.parametrize(
    ("steps", "record", "expected"),
    [
        (f"field_renamer: {{x: legs.x}}, {ADD_ONE('legs.x.n')}", '{"x":{"n":1},"legs":[{},{}]}', '{"legs":[{"x":{"n":2}},{"x":{"n":2}}]}'),
        (f"explode: {{field: legs}}, {ADD_ONE('site.n')}", '{"site":{"n":1},"legs":[0,0]}', '{"site":{"n":2},"legs":0}'),
        (f"field_adder: {{field: a, value: {{n: 1}}}}, {ADD_ONE('a.n')}", "{}", '{"a":{"n":2}}'),
        (f"field_adder: {{field: b, expression: a}}, {ADD_ONE('a.n')}", '{"a":{"n":1}}', '{"a":{"n":2},"b":{"n":1}}'),
        ("field_replacer: {field: legs.n, expression: 'array_max(legs.n) + _value'}", '{"legs":[{"n":1},{"n":2}]}', '{"legs":[{"n":3},{"n":4}]}'),
        ("field_remover: {keep: {suffixes: [id]}, nested: true}, field_remover: {remove: {prefixes: [x]}}", '{"a":{"xid":1}}', '{"a":{}}'),
        ("field_adder: {field: Site.a, value: 1}, field_adder: {field: site.b, value: 2}", "{}", '{"Site":{"a":1,"b":2}}'),
        (f"filter: site IS NOT NULL, field_renamer: {{site.a: pin}}, {REMOVE_PIN}", '{"site":{"a":1}}', '{"site":{}}'),
        (ADD_ONE("n"), '{"a":0,"N":1,"n":2}', '{"a":0,"N":1,"n":3}'),
        ("field_adder: {field: a, value: {email: 1}}, field_remover: {remove: {contains: [mail]}}", "{}", '{"a":{}}'),
    ],
)  # fmt: skip
def test_a_shortcut_is_not_taken_where_it_would_show(steps, record, expected, reader):
    pipeline = engine(f"steps: [{steps}]")
    pipeline.codecs.projecting = reader(pipeline.projection)
    for _ in range(3):  # The first records are built in full, until every rule has matched.
        assert {value for _, value in sent(pipeline.process(batch([record])))["out"]} == {expected.encode()}


@pytest.mark.parametrize("reader", [SparseReader, PruningReader])
def test_a_rule_has_matched_only_once_a_record_with_its_field_reaches_it(reader):
    pipeline = engine("steps: [filter: keep, field_remover: {remove: {contains: [mail]}}]")
    pipeline.codecs.projecting = reader(pipeline.projection)
    for keep, matched in (("false", False), ("true", True)):
        pipeline.process(batch([f'{{"keep":{keep},"a":{{"email":1}}}}']))
        assert [has_matched for *_, has_matched in pipeline.rules()] == [matched]


@pytest.mark.parametrize("write", [tidy, untidy])
@pytest.mark.parametrize(
    "name", ["sensors", "uplinks", "clicks", "changes", "hooks", "sensors-drafted", "uplinks-drafted"]
)
def test_ordinary_records_take_every_shortcut(name, write):
    pipeline = Engine(load_pipeline(WORKLOADS[name].pipeline, {}), Services(SECRET))
    values = list(WORKLOADS[name].values(20, write))
    pipeline.process(batch(values))
    reader = SparseReader(pipeline.projection.with_shapes())
    for value in values:
        reader.read_usual(value)
        assert reader.pending == 0


@pytest.mark.parametrize("reader", [SparseReader, PruningReader])
def test_a_field_that_another_output_keeps_is_removed_and_its_rule_still_cannot_miss(reader):
    remover = "field_remover: {remove: {names: [site.pin]}}"
    pipeline = engine(f"outputs: [{{topic: a, steps: [{remover}]}}, {{topic: b}}]")
    pipeline.codecs.projecting = reader(pipeline.projection)
    usual = b'{"site":{"pin":1,"id":2}}'
    pipeline.process(batch([usual]))  # Records are built in full until the rule has matched.
    outcome = pipeline.process(batch([usual] * 3 + ['{"site":{"pin":1},"site.pin":1}']))
    assert sent(outcome) == {"a": [(None, b'{"site":{"id":2}}')] * 3, "b": [(None, usual)] * 3}
    assert [(failure.row, failure.error) for failure in outcome.failures] == [(3, "RULE_WOULD_MISS")]
