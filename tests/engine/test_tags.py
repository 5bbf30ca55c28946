"""`tags` in a selection, and the rule that a tagged field does not leave as it is."""

import json

import pytest

from tests.offline import SECRET, batch, load, mistakes, sent
from worker.config.policy import PipelinePolicy
from worker.engine.engine import Engine
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS
from worker.planning.services import Services
from worker.records.errors import SetupError
from worker.schemas.registry import ReadOnlyRegistry, SchemaText

AVRO = FORMATS["avro"]
FRAME = "input: {topic: in, format: avro}\noutputs: [{topic: out, format: json}]\n"
REMOVE = "{field_remover: {remove: {tags: [PII]}}}"
OTHER = "{field_remover: {remove: {names: other}}}"


def record(name="R", **fields):
    """A field is a type, or a type and its tag."""
    pairs = {name: kind if isinstance(kind, tuple) else (kind,) for name, kind in fields.items()}
    listed = [{"name": name, "type": kind, "confluent:tags": tags} for name, (kind, *tags) in pairs.items()]
    return {"type": "record", "name": name, "fields": listed}


PII = ("string", "PII")
V1 = record(id="string", ssn=PII)
V2 = record(id="string", ssn="string", phone=PII)
ROW1, ROW2 = {"id": "1", "ssn": "a"}, {"id": "2", "ssn": "b", "phone": "c"}


def run(steps, *rows, more="", policy=None, has_state=False):
    """The output's values, for pairs of a schema and a record."""
    registry, values = ReadOnlyRegistry(), []
    for schema, row in rows:
        registry.add("in-value", SchemaText("AVRO", json.dumps(schema)))
        values.append(AVRO.reader(FormatOptions("value", ("in",), registry)).sample(json.dumps(row).encode()))
    pipeline = load(f"{FRAME}steps: [{steps}]\n{more}").with_policy(policy or PipelinePolicy())
    engine = Engine(pipeline, Services(SECRET, registry=registry))
    if has_state:
        engine.use_new_store()
    outcome = engine.process(batch(values))
    assert not outcome.failures
    return [json.loads(value) for _, value in sent(outcome)["out"]]


def test_each_record_loses_the_fields_that_its_own_schema_tags():
    rows = [(V1, ROW1), (V2, ROW2), (V1, ROW1), (record(id="string"), {"id": "3"})]
    assert run(REMOVE, *rows) == [{"id": "1"}, {"id": "2", "ssn": "b"}, {"id": "1"}, {"id": "3"}]


def test_keep_takes_tags_beside_names():
    schema = record(id="string", city=("string", "public"), ssn=PII)
    step = "{field_remover: {keep: {tags: PUBLIC, names: id}}}"
    assert run(step, (schema, ROW1 | {"city": "x"}), (V1, ROW1)) == [{"id": "1", "city": "x"}, {"id": "1"}]


def test_a_tag_follows_its_field_through_moves_arrays_and_maps():
    person = record("P", n=PII, k="string")
    schema = record(after=record("A", a={"type": "array", "items": person}, m={"type": "map", "values": "P"}, n="string"))  # fmt: skip
    row = {"after": {"a": [{"n": "1", "k": "2"}], "m": {"x": {"n": "3", "k": "4"}}, "n": "5"}}
    steps = "{unwrap: {field: after}}, {field_renamer: {a: b}}, " + REMOVE
    assert run(steps, (schema, row)) == [{"b": [{"k": "2"}], "m": {"x": {"k": "4"}}, "n": "5"}]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("{flatten: {}}", {"p_k": "2", "a": [{"k": "2"}]}),
        ("{merge: {field: c}}", {"p": {"k": "2"}, "a": [{"k": "2"}]}),
        ("{when: p.k = '9', field_renamer: {c: d}}", {"p": {"k": "2"}, "a": [{"k": "2"}]}),
    ],
)
def test_a_tag_follows_the_fields_of_an_object_that_is_taken_apart(step, expected):
    contact = (record("C", x="string"), "PII")
    schema = record(p=record("P", n=PII, k="string"), a={"type": "array", "items": "P"}, c=contact)
    row = {"p": {"n": "1", "k": "2"}, "a": [{"n": "1", "k": "2"}], "c": {"x": "3"}}
    assert run(f"{step}, {REMOVE}", (schema, row)) == [expected]


def test_a_replacer_and_an_encryptor_select_by_tags_and_need_their_secrets_for_any_schema():
    hashing = "{field_replacer: {fields: {tags: PII}, expression: pseudonym(_value)}}"
    encrypting = "{field_encryptor: {fields: {tags: PII}, subject: id, keys: k}}"
    for step in (hashing, encrypting):
        first, second = run(step, (V1, ROW1), (V2, ROW2))
        assert (first["id"], second["ssn"]) == ("1", "b") and min(
            len(first["ssn"]), len(second["phone"])
        ) > 20
    assert load(f"{FRAME}steps: [{hashing}]").needs_secret and load(f"{FRAME}steps: [{encrypting}]").key_uses


def test_a_type_that_holds_itself_is_covered_at_every_depth():
    schema, row, expected = record(ssn=PII, next=["null", "R"]), None, None
    for _ in range(5):
        row, expected = {"ssn": "a", "next": row}, {"next": expected}
    assert run(REMOVE, (schema, row)) == [expected]
    with pytest.raises(SetupError, match=r"lets next\.next\.next\.ssn out"):
        run("{field_remover: {remove: {names: [ssn, next.ssn, next.next.ssn]}}}", (schema, row))


def test_state_is_shared_by_the_plans_of_all_schemas():
    steps = REMOVE + ", {dedupe: {by: id, within: 1h}}"
    rows = [(V1, ROW1), (V2, ROW2 | {"id": "1"}), (V2, ROW2), (V1, ROW1 | {"id": "2"})]
    assert run(steps, *rows, has_state=True) == [{"id": "1"}, {"id": "2", "ssn": "b"}]


@pytest.mark.parametrize("format", ["json", "connect-json"])
def test_tags_are_refused_on_a_format_without_them(format):
    [mistake] = mistakes(f"input: {{topic: in, format: {format}}}\nformat: json\nsteps:\n- {REMOVE}")
    assert mistake.startswith("4: 'tags' come from a schema")


@pytest.mark.parametrize(
    ("steps", "more", "problem"),
    [
        (OTHER, "", "lets ssn out in the value, and its schema tags it PII"),
        ("{field_adder: {field: x, expression: upper(ssn)}}, " + REMOVE, "", "lets ssn out in the value"),
        (REMOVE, "headers: {set: {h: _input.ssn}}", "lets ssn out in the header h"),
        (REMOVE, "dead_letter: {topic: d, include_record: true}", "include_record would copy ssn"),
        ("{lookup: {connection: c, path: /s, post: ssn, into: r}}, " + REMOVE, "", "a request to server c"),
    ],
)
def test_a_schema_that_would_let_a_tagged_field_out_stops_a_pipeline_that_hides(steps, more, problem):
    with pytest.raises(SetupError, match=problem):
        run(steps, (V1, ROW1), more=more)


@pytest.mark.parametrize("value", ['{"id":1}', None])
def test_a_tagged_field_of_the_key_counts_too(value):
    registry = ReadOnlyRegistry()
    registry.add("in-key", SchemaText("AVRO", json.dumps(V1)))
    key = AVRO.reader(FormatOptions("key", ("in",), registry)).sample(json.dumps(ROW1).encode())

    def keys_under(rule):
        pipeline = load(f"input: {{topic: in, key_format: avro}}\nsteps: [{OTHER}]\nkey: {rule}")
        outcome = Engine(pipeline, Services(SECRET, registry=registry)).process(batch([value], [key]))
        return [written for written, _ in sent(outcome)["out"]]

    assert keys_under("{expression: _kafka.key.id}") == [b"1"]
    with pytest.raises(SetupError, match=r"lets _kafka\.key\.ssn out in the key"):
        keys_under("keep")


def test_a_tagged_field_leaves_if_it_is_allowed_or_nothing_is_hidden():
    assert run("", (V1, ROW1)) == run(OTHER, (V1, ROW1), more="audit: {allow: ssn}") == [ROW1]


def test_a_policy_hides_a_tag_whatever_the_pipeline_allows():
    policy, schema = PipelinePolicy(tags=frozenset({"HR"})), record(id="string", ssn=("string", "hr"))
    for steps in ("", "{field_replacer: {field: ssn, expression: md5(_value)}}"):
        with pytest.raises(SetupError, match="the policy hides its tag HR"):
            run(steps, (schema, ROW1), more="audit: {allow: ssn}", policy=policy)
    assert run(REMOVE.replace("PII", "HR"), (schema, ROW1), policy=policy) == [{"id": "1"}]
