"""What expressions get from the pipeline around them: its environment, its scopes and each record's limits."""

import hashlib
import json

import pytest

import worker
from tests.formats.avro import support as avro
from tests.offline import SECRET, batch, engine, load, mistakes, result, sent, step
from worker.engine.engine import Engine
from worker.planning.services import Services

WITH_VARIABLES = """
steps:
  - filter: tenant = '${TENANT}' AND day >= date'${FIRST_DAY}'
  - field_adder: {field: salted, expression: "md5(concat(id, '${SALT}'))"}
key: {expression: "concat('${PREFIX:-k}', id)"}
tombstones: deletes
outputs:
  - topic: out
    when: _kafka.topic = '${TOPIC}' AND id > int('${LEAST}')
"""
ENVIRONMENT = {"TENANT": "o'neil", "FIRST_DAY": "2024-03-01", "SALT": "bc", "TOPIC": "in", "LEAST": "0"}


def test_variables_reach_every_expression_of_a_pipeline():
    records = [{"id": 1, "tenant": tenant, "day": "2024-03-02"} for tenant in ("", "o'neil")]
    outcome = Engine(load(WITH_VARIABLES, ENVIRONMENT), Services(hash_secret=SECRET)).process(batch(records))
    [(key, value)] = sent(outcome)["out"]
    assert (key, json.loads(value)["salted"]) == (b"k1", hashlib.md5(b"1bc").hexdigest())


def test_a_variable_that_is_not_set_is_refused_at_its_line():
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "SALT"}
    [mistake] = mistakes(WITH_VARIABLES, environment=environment)
    assert mistake.startswith("3: 'expression': the variable SALT is not set")


def test_a_scale_may_come_from_the_record():
    rule = 'field_replacer: {field: readings.v, expression: "round(_value, _parent.digits)"}'
    readings = [{"v": 2.675, "digits": 2}, {"v": 1250, "digits": -2}, {"v": 1.5}]
    assert [each["v"] for each in json.loads(step(rule, {"readings": readings}))["readings"]] == [
        2.68,
        1300,
        None,
    ]
    assert worker.evaluate("bround(2.345, n)", '{"n":2}') == "2.340"


def test_keyed_functions_follow_the_scope():
    pipeline = """
    steps:
      - field_replacer:
          - {field: card, expression: tokenize(_value)}
          - {field: day, expression: "shift_date(_value, 7, 9999)"}
    timestamp: now
    outputs: [{topic: a, hash_scope: one}, {topic: b, hash_scope: two}, {topic: c, hash_scope: one}]
    """
    written = sent(engine(pipeline).process(batch([{"card": "4111111111111111", "day": "2024-03-01"}])))
    a, b, c = (json.loads(written[topic][0][1]) for topic in "abc")
    assert a == c
    assert a["card"] != b["card"]
    assert a["day"] != b["day"]


@pytest.mark.parametrize("expression", ["lpad(_value, 5000000, 'x')", "upper(big)", "array(big)"])
def test_what_a_record_builds_over_all_its_elements_is_bounded(expression):
    pipeline = f"""
    steps:
      - field_replacer: {{field: items.v, expression: "{expression}"}}
      - filter: size(items) = 1 AND items[0].v IS NULL
    """
    record = {"big": "x" * 500_000, "items": [{"v": "a"}] * 200}
    assert result(pipeline, record) == "LIMIT_EXCEEDED"


def test_a_batch_ends_early_before_its_records_outgrow_it():
    pipeline = """
    steps:
      - field_adder:
          - {field: a, expression: "lpad(v, 4000000, 'x')"}
          - {field: b, expression: "lpad(v, 4000000, 'y')"}
      - field_adder: {field: n, expression: length(a) + length(b)}
      - field_remover: {remove: {names: [a, b]}}
    """
    outcome = engine(pipeline).process(batch([{"v": "a"}] * 100))
    assert (outcome.done, len(sent(outcome)["out"]), outcome.failures) == (4, 4, [])


@pytest.mark.parametrize(
    "rule",
    [
        "field_replacer: {field: items.v, expression: \"_value RLIKE '(a|a)+b$'\"}",
        "field_remover: {remove: {regexes: ['(a|a)+b\\d']}}",
    ],
)
def test_the_time_of_regular_expressions_is_limited_for_the_whole_record(rule):
    texts = [f"{'a' * 15}-b-{number}" for number in range(20_000)]
    record = {"items": [{"v": text, text: 1} for text in texts]}
    assert step(rule, record) == "REGEX_TIME_LIMIT"


@pytest.mark.parametrize("number", ["int", "long"])
def test_the_elements_of_an_avro_union_keep_their_types(number):
    schema = avro.record("R", a={"type": "array", "items": [number, "string"]})
    run = avro.Run(schema, [avro.replace("a", "filter(a, x -> x <> 'n/a')")])
    assert run.value({"a": [41, "n/a", "7"]}) == {"a": [41, "7"]}


def test_a_plugin_and_a_variable_work_through_run(kafka, workers, monkeypatch):
    (workers.folder / "shop.py").write_text(
        "import worker\n\n@worker.function\ndef cents(price: str) -> int:\n    return int(float(price) * 100)\n"
    )
    monkeypatch.setenv("SALT", "CANARY")
    source, out, dead = kafka.topic(), kafka.topic(), kafka.topic()
    kafka.write(source, [b'{"price":"CANARY","ip":"::1"}', b'{"price":"2.5","ip":"203.0.113.77"}'])
    rules = [
        {"field": "price", "expression": "cents(price)"},
        {"field": "ip", "expression": "md5(concat(ip_prefix(ip), '${SALT}'))"},
    ]
    file = workers.pipeline(
        source,
        out,
        steps=[{"field_replacer": rules}],
        key="drop",
        headers="drop",
        dead_letter={"topic": dead},
    )
    running = workers.start("run", file, plugins="shop", log_level="debug")
    running.until(lambda: kafka.records(out))
    running.stop()
    assert kafka.records(out) == [{"price": 250, "ip": hashlib.md5(b"203.0.113.0CANARY").hexdigest()}]
    [letter] = kafka.values(dead)
    assert b"'cents' raised ValueError" in letter
    assert "CANARY" not in f"{letter} {running.stderr}"


def test_the_names_inside_a_records_texts_share_its_time_limit():
    texts = [json.dumps({f"{'a' * 15}-b-{number}": 1}) for number in range(20_000)]
    assert step("field_remover: {remove: {regexes: ['(a|a)+b\\d']}}", {"texts": texts}) == "REGEX_TIME_LIMIT"


@pytest.mark.parametrize("pattern", ["_parent.p", f"'x{'_' * 5_000}'"], ids=["field", "literal"])
def test_the_work_of_like_is_limited_for_the_whole_record(pattern):
    rule = f'field_replacer: {{field: items.v, expression: "_value LIKE {pattern}"}}'
    item = {"v": "a" * 100_000, "p": "x" + "_" * 5_000}
    assert step(rule, {"items": [item]}).startswith('{"items":[{"v":false')
    assert step(rule, {"items": [item] * 3}) == "LIMIT_EXCEEDED"
