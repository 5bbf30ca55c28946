"""Which outputs get a record, and under what key and headers."""

import json

import pytest

from tests.offline import batch, engine, sent

ROUTES = """
    outputs:
      - {topic: rest, when: otherwise}
      - {topic: big, when: n > 10}
      - {topic: even, when: n % 2 = 0, steps: [filter: n != 4]}
      - {topic: all}
"""


@pytest.mark.parametrize(
    ("n", "topics"),
    [(12, {"big", "even", "all"}), (3, {"rest", "all"}), (None, {"rest", "all"}), (4, {"all"})],
)
def test_otherwise_takes_what_no_other_when_took(n, topics):
    assert sent(engine(ROUTES).process(batch([{"n": n}]))).keys() == topics


@pytest.mark.parametrize("cache", ["true", "false"])
def test_one_outputs_steps_never_change_what_another_gets(cache):
    pipeline = f"""
        cache: {cache}
        steps: [field_adder: {{field: a.shared, value: 1}}]
        outputs:
          - {{topic: one, steps: [field_remover: {{remove: {{names: [a.pin]}}}}]}}
          - {{topic: two}}
    """
    got = sent(engine(pipeline).process(batch([{"a": {"pin": 0}}])))
    assert got == {"one": [(None, b'{"a":{"shared":1}}')], "two": [(None, b'{"a":{"pin":0,"shared":1}}')]}


@pytest.mark.parametrize(("cache", "different"), [("true", 1), ("false", 2)])
def test_with_the_cache_shared_steps_run_once(cache, different):
    pipeline = f"cache: {cache}\nsteps: [field_adder: {{field: id, expression: uuid()}}]\noutputs: [{{topic: a}}, {{topic: b}}]"
    assert (
        len({value for [(_, value)] in sent(engine(pipeline).process(batch(["{}"]))).values()}) == different
    )


def test_a_record_that_fails_in_one_branch_reaches_none():
    outcome = engine("outputs: [{topic: a}, {topic: b, when: 1 / n > 0}]").process(
        batch([{"n": 0}, {"n": 1}])
    )
    assert [each.rows for each in outcome.emitted] == [[1], [1]]
    assert outcome.failures[0][:3] == (0, "b when", "DIVIDE_BY_ZERO")


@pytest.mark.parametrize(
    ("expression", "key"),
    [
        ("id", None),
        ("n", b"7"),
        ("upper(_kafka.key)", b"K"),
        ("struct(n)", b'{"n":7}'),
        ("unhex('ff')", b"\xff"),
    ],
)
def test_a_key_is_text_or_a_struct(expression, key):
    pipeline = {"key": {"expression": f"({expression})"}, "tombstones": "none"}
    assert sent(engine(pipeline).process(batch([{"id": None, "n": 7}], ["k"])))["out"][0][0] == key


def test_a_key_is_decoded_only_if_something_reads_it():
    assert sent(engine("name: keeps").process(batch(["{}"], [b"\xff"]))) == {"out": [(b"\xff", b"{}")]}
    assert (
        engine("key: {expression: _kafka.key}").process(batch(["{}"], [b"\xff"])).failures[0].error
        == "INVALID_TEXT"
    )


def test_expressions_read_the_message():
    parts = (
        "_kafka.key.id, _kafka.topic, _kafka.partition, _kafka.offset, _kafka.timestamp, _kafka.headers['a']"
    )
    pipeline = {
        "input": {"topic": "in", "key_format": "json"},
        "steps": [{"field_adder": {"field": "m", "expression": f"concat_ws('|', {parts})"}}],
    }
    [(_, value)] = sent(engine(pipeline).process(batch(["{}"], ['{"id":5}'], [[("a", b"x")]])))["out"]
    assert json.loads(value)["m"] == "5|in|3|40|2020-04-08 21:08:24.915|x"


HEADERS = [("hop", b"a"), ("z", b"\x00\xff\x80"), ("HOP", b"007"), ("none", None)]


@pytest.mark.parametrize(
    ("rule", "kept"),
    [("keep", [0, 1, 2, 3]), ("drop", []), ("{keep: [hop]}", [0, 2]), ("{remove: [hop]}", [1, 3])],
)
def test_headers_keep_their_order_and_bytes(rule, kept):
    outcome = engine(f"headers: {rule}").process(batch(["{}"], headers=[HEADERS]))
    assert outcome.emitted[0].headers == [[HEADERS[index] for index in kept] or None]


@pytest.mark.parametrize(
    ("output", "passed"),
    [
        ("", True),
        ("when: n > 1", False),
        ("steps: [filter: n > 1]", False),
        ("when: n > 1, compacted: true", True),
        ("when: n > 1, tombstones: all", True),
        ("compacted: true, tombstones: deletes", False),
        ("tombstones: none", False),
    ],
)
def test_an_input_tombstone_is_passed_on_as_the_output_says(output, passed):
    pipeline = f"key: {{expression: upper(_kafka.key)}}\noutputs: [{{topic: out, {output}}}]"
    assert sent(engine(pipeline).process(batch([None], ["d1"]))) == (
        {"out": [(b"D1", None)]} if passed else {}
    )


def test_a_rule_that_finds_no_field_is_known():
    running = engine("steps: [field_replacer: [{field: pin, value: null}, {field: after.pin, value: null}]]")
    running.process(batch([{"after": {"pin": "p1"}}]))
    assert [(rule, matched) for _, rule, matched in running.rules()] == [("pin", False), ("after.pin", True)]


@pytest.mark.parametrize(
    ("rule", "of_record", "of_tombstone"),
    [
        ("keep", 1_586_380_104_915, 1_586_380_104_915),
        ("now", 0, 0),
        ("{expression: \"date_trunc('hour', _kafka.timestamp)\"}", 1_586_379_600_000, 1_586_379_600_000),
        ("{expression: date(day)}", 86_400_000, 0),
        ("{expression: n}", 5, 0),
    ],
)
def test_an_output_states_its_timestamps(rule, of_record, of_tombstone):
    outcome = engine(f"timestamp: {rule}").process(batch([{"day": "1970-01-02", "n": 5}, None], ["k", "k"]))
    assert outcome.emitted[0].timestamps == [of_record, of_tombstone]


@pytest.mark.parametrize("time", [None, "soon", -5, 0, 1.5])
def test_a_timestamp_that_is_none_fails_the_record(time):
    [failure] = engine("timestamp: {expression: t}").process(batch([{"t": time}])).failures
    assert (failure.step, failure.error) == ("out timestamp", "INVALID_TIMESTAMP")


def test_a_batch_ends_early_once_its_results_are_large():
    running = engine("steps: [field_adder: {field: pad, expression: \"lpad(s, 5000000, 'x')\"}]")
    outcome = running.process(batch([{"s": "a"}] * 20))
    assert 1 <= outcome.done < 10
    assert outcome.emitted[0].rows == list(range(outcome.done))
