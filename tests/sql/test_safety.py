"""Mistakes are found at load, limits hold, and text stays text."""

import json

import pytest

import worker
from worker.sql.expression import Expression


def failure(expression, record=None):
    with pytest.raises(worker.ExpressionError) as raised:
        worker.evaluate(expression, json.dumps(record or {}))
    return raised.value


@pytest.mark.parametrize(
    ("text", "problem", "caret"),
    [
        ("a || uper(b)", "did you mean 'upper'?", 5),
        ("lpad(a)", "'lpad' takes 2 to 3 arguments, not 1", 0),
        ("1 + max(a)", "aggregate", 4),
        ("row_number() OVER (ORDER BY a)", "window", None),
        ("a IN (SELECT 1)", "subquer", None),
        ("parse_json(a)", "Spark's function 'parse_json' is not supported", 0),
        (r"a RLIKE '\\b{g}'", "not supported", None),
    ],
)
def test_a_mistake_is_found_without_a_record(text, problem, caret):
    with pytest.raises(worker.ExpressionError) as raised:
        Expression(text)
    assert problem in raised.value.message
    assert raised.value.position is not None
    assert caret in (None, raised.value.position)


@pytest.mark.parametrize(
    "text",
    [
        "'" + "x" * 100_001 + "'",
        "(" * 101 + "a" + ")" * 101,
        "repeat('x', int(n))",
        "lpad('x', int(n), 'y')",
        "sequence(1, n)",
        "array_repeat(1, int(n))",
        "transform(sequence(1, 1000), x -> repeat('x', int(n / 200)))",
        "s RLIKE '^(a|a)+$'",
    ],
    ids=lambda text: text[:30],
)
def test_past_a_limit_it_fails(text):
    assert failure(text, {"n": 2_000_000_000, "s": "a" * 60 + "b"}).code in (
        "LIMIT_EXCEEDED",
        "REGEX_TIME_LIMIT",
    )


@pytest.mark.parametrize(
    "text",
    [
        "int(s)",
        "to_date(s)",
        "s + 1",
        "raise_error(s)",
        "assert_true(false, s)",
        "'a' RLIKE s",
        "map(s, 1, s, 2)",
    ],
)
def test_an_error_never_quotes_the_value(text):
    error = failure(text, {"s": "(CANARY"})
    assert (
        "CANARY" not in f"{error!r} {error.__cause__!r} {error.__suppress_context__ or error.__context__!r}"
    )


def test_a_number_too_large_for_a_double_is_infinite():
    assert worker.evaluate("-x", '{"x":3e999}') == '"-Infinity"'


@pytest.mark.parametrize("text", ["'); import os #", '"""\nraise SystemExit', "{0}{x}", "\\"])
def test_text_never_becomes_code(text):
    literal = "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
    answer = worker.evaluate(f"named_struct({literal}, `{text}` || {literal})", json.dumps({text: text}))
    assert json.loads(answer) == {text: text * 2}
