"""Functions that take a batch: how they are called, and that no record's result depends on the others."""

import json
from itertools import count
from typing import Any

import pytest

import worker
from tests.offline import batch, engine, sent
from worker.records.errors import SetupError
from worker.sql.plugins import REGISTERED


@pytest.fixture(autouse=True)
def calls():
    made = []

    @worker.function(batch=True)
    def shout(texts: list[str]) -> list[str]:
        made.append(list(texts))
        if "CANARY" in texts:
            raise ValueError(texts)
        return [7 if text == "misfit" else text.upper() + "!" for text in texts if text != "lost"]

    yield made
    REGISTERED.clear()


def added(expression, records):
    steps = [{"field_adder": {"field": "new", "expression": expression}}]
    outcome = engine({"steps": steps}).process(batch(records))
    return [json.loads(value)["new"] for _, value in sent(outcome).get("out", [])], outcome.failures


def texts(*values):
    return [{"t": value} for value in values]


def test_one_call_takes_the_batch_without_its_nulls_and_repeats(calls):
    assert added("shout(t)", texts("a", None, "b", "a")) == (["A!", None, "B!", "A!"], [])
    assert calls == [["a", "b"]]


def test_a_call_may_take_another_calls_result(calls):
    assert added("shout(shout(t))", texts("a", "b"))[0] == ["A!!", "B!!"]
    assert calls == [["a", "b"], ["A!", "B!"]]


def test_a_call_under_a_false_condition_is_not_made(calls):
    expression = (
        "CASE WHEN t = 'CANARY' THEN '' WHEN shout(t) = 'A!' THEN shout('x') WHEN t = 'z' THEN shout('y') END"
    )
    assert added(expression, texts("a", "CANARY", "b")) == (["X!", "", None], [])
    assert calls == [["a", "b"], ["x"]]


@pytest.mark.parametrize("bad", ["CANARY", "lost", "misfit"])
def test_only_the_record_at_fault_fails(bad, calls):
    values = [f"v{number}" for number in range(64)]
    results, [failure] = added("shout(t)", texts(*values[:40], bad, *values[40:]))
    assert results == [f"{value.upper()}!" for value in values]
    assert (failure.row, failure.error) == (40, "FUNCTION_FAILED")
    assert bad not in failure.message
    assert len(calls) <= 15


def test_long_arrays_get_every_result():
    records = [{"a": [f"{row}-{at}" for at in range(40)]} for row in range(3)]
    expected = [[f"{text}!" for text in record["a"]] for record in records]
    assert added("transform(a, x -> shout(x))", records) == (expected, [])


def test_conditions_and_keys_are_batched(calls):
    pipeline = """
    steps: [filter: shout(t) <> 'C!']
    key: {expression: shout(k)}
    tombstones: deletes
    outputs: [{topic: out, when: shout(w) = 'Y!'}, {topic: rest, when: otherwise}]
    """
    records = [{"t": t, "w": w, "k": f"k{t}"} for t, w in zip("abcd", "ynyy", strict=True)]
    found = sent(engine(pipeline).process(batch(records)))
    assert {topic: [key for key, _ in found[topic]] for topic in found} == {
        "out": [b"KA!", b"KD!"],
        "rest": [b"KB!"],
    }
    assert calls == [["a", "b", "c", "d"], ["y", "n"], ["ka", "kd"], ["kb"]]


def test_a_lookups_key_and_exploded_records_are_batched(calls, tmp_path):
    (table := tmp_path / "rows.csv").write_text("id,size\nA!,small\nB!,large\n")
    steps = [
        {"explode": {"field": "items"}},
        {"lookup": {"file": str(table), "by": "id", "match": "shout(items)", "into": "row"}},
    ]
    outcome = engine({"steps": steps}).process(batch([{"items": ["a", "b"]}, {"items": ["a"]}]))
    assert [json.loads(value)["row"]["size"] for _, value in sent(outcome)["out"]] == [
        "small",
        "large",
        "small",
    ]
    assert calls == [["a", "b"]]


def test_equal_arguments_get_their_own_results_if_those_vary():
    numbers, sizes = count(), []

    @worker.function(batch=True, deterministic=False)
    def ticket(texts: list[str]) -> list[int]:
        sizes.append(len(texts))
        return [next(numbers) for _ in texts]

    assert added("ticket(t)", texts("a", "a", "a"))[0] == [0, 1, 2]
    assert sizes == [3]


def test_arguments_are_neither_confused_nor_changed_by_an_earlier_try():
    @worker.function(batch=True)
    def last(arrays: list[list[int]], tags: list[Any | None]) -> list[str]:
        return [f"{array.pop()} {tag}" for array, tag in zip(arrays, tags, strict=True)]

    records = [{"a": [1, 2], "t": 1}, {"a": [1, 2], "t": True}, {"a": [1, 2]}, {"a": [], "t": 1}]
    results, [failure] = added("last(a, t)", records)
    assert (results, failure.row) == (["2 1", "2 True", "2 None"], 3)


def test_a_signature_without_lists_is_refused():
    def single(text: str) -> list[str]: ...

    with pytest.raises(SetupError, match="annotate text of single as a list"):
        worker.function(batch=True)(single)


SHOP = """
import worker

@worker.function(batch=True)
def cents(prices: list[str]) -> list[int]:
    return [int(float(price) * 100) for price in prices]
"""


def test_a_bad_record_becomes_a_dead_letter_through_run(kafka, workers):
    (workers.folder / "shop.py").write_text(SHOP)
    source, out, dead = kafka.topic(), kafka.topic(), kafka.topic()
    kafka.write(source, [b'{"p":"1"}', b'{"p":"CANARY"}', b'{"p":"2.5"}'])
    steps = [{"field_replacer": {"field": "p", "expression": "cents(p)"}}]
    file = workers.pipeline(source, out, steps=steps, key="drop", headers="drop", dead_letter={"topic": dead})
    running = workers.start("run", file, plugins="shop")
    running.until(lambda: len(kafka.records(out)) == 2)
    running.stop()
    assert sorted(record["p"] for record in kafka.records(out)) == [100, 250]
    [letter] = kafka.values(dead)
    assert b"'cents' raised ValueError" in letter
    assert "CANARY" not in f"{letter} {running.stderr}"
