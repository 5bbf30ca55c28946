"""Aggregate functions: how an expression is split, and what the states do. `cases/` has Spark's answers."""

import json
import random
from decimal import Decimal

import msgspec
import pytest

from tools.spark.groups import aggregate
from worker.formats.json import encoder
from worker.records.errors import RecordError
from worker.records.recoded import Recoded
from worker.records.types import BIGINT, BINARY, DATE, DOUBLE, INT, STRING, ArrayType, DecimalType, MapType
from worker.records.values import AliasedEnum, MapValue, Packed, Typed, Verbatim
from worker.sql import limits
from worker.sql.aggregates.accumulator import GroupTooLargeError
from worker.sql.aggregates.aggregation import Aggregation
from worker.sql.aggregates.catalog import ACCUMULATORS
from worker.sql.aggregates.packing import pack, unpack
from worker.sql.errors import ExpressionError
from worker.sql.expression import Dialect, Expression

PRICE = Typed(DecimalType(5, 2), Decimal("1.50"))


def call_of(text):
    (call,) = Aggregation(text, Dialect()).calls
    return call


def state_after(call, values, state=None):
    for value in values:
        state = call.add(state, *[value] * len(call.arguments))
    return state


def stored(state):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(state))


def over(text, values):
    return aggregate(text, [{"x": value} for value in values])


@pytest.mark.parametrize("kind", ACCUMULATORS)
def test_the_examples_in_the_reference_are_true(kind):
    assert kind.summary()
    assert kind.examples()
    for text, values, result in kind.examples():
        assert over(text, json.loads(values)) == result.replace(", ", ","), text


def test_an_expression_is_split_into_its_calls_and_their_arguments():
    field = Aggregation("round(avg(a.b * 2), 1) + count(*) / count(*) + max_by(c, d).e", Dialect())
    assert [(call.text, [argument.text for argument in call.arguments]) for call in field.calls] == [
        ("avg(a.b * 2)", ["a.b * 2"]),
        ("count(*)", []),
        ("max_by(c, d)", ["c", "d"]),
    ]
    assert [call.gives_a_member for call in field.calls] == [False, False, True]
    assert field.evaluate(1.26, 4, {"e": 10}) == pytest.approx(12.3)


@pytest.mark.parametrize(
    ("text", "problem", "caret"),
    [
        ("1 + sum(max(a))", "inside another aggregate", 8),
        ("sum(a) + b", "as in max(b)", None),
        ("sum(uper(a))", "did you mean 'upper'", 4),
        ("sum(a, b)", "does not take 2 arguments", 0),
        ("sum(DISTINCT a)", "only 'count'", 0),
        ("percentile_approx(a, b)", "a constant as its fraction", 0),
        ("percentile_approx(a, 50)", "from 0 to 1", 0),
        ("transform(array(1), v -> sum(v))", "lambda's variable", 29),
        ("median(a)", "not supported", 0),
    ],
)
def test_a_mistake_is_found_without_a_record(text, problem, caret):
    with pytest.raises(ExpressionError) as raised:
        Aggregation(text, Dialect())
    assert problem in raised.value.message
    assert raised.value.position == caret


def test_elsewhere_an_aggregate_points_to_the_step():
    with pytest.raises(ExpressionError, match="`aggregate` step"):
        Expression("avg(a)")


@pytest.mark.parametrize(
    ("text", "argument", "result"),
    [
        ("count(x)", STRING, (BIGINT, False)),
        ("sum(x)", INT, (BIGINT, False)),
        ("sum(x)", DecimalType(5, 2), (DecimalType(15, 2), False)),
        ("avg(x)", DecimalType(36, 2), (DecimalType(38, 6), False)),
        ("stddev(x)", INT, (DOUBLE, True)),
        ("percentile_approx(x, array(0.5))", DATE, (ArrayType(DATE), False)),
    ],
)
def test_the_type_of_a_result_whose_argument_is_never_null(text, argument, result):
    assert call_of(text).result_type((argument,), (False,)) == result


def test_a_group_without_values():
    text = "array(count(x), size(collect_set(x)), sum(x), avg(x), max(x), percentile_approx(x, 0.5))"
    assert json.loads(over(text, [None])) == [0, 0, None, None, None, None]


@pytest.mark.parametrize(
    ("text", "values", "result"),
    [
        ("sum(x)", [1, 2.5, 3], "6.5"),
        ("sum(x)", [2**63, 1], "9223372036854775809"),
        ("avg(x)", [2**64, -(2**64), 1, 0.5], "0.375"),
        ("max(x)", [1.5, 2, 2**64], "18446744073709551616"),
        ("min(x)", [1, 1e-9, 0.5], "1.0E-9"),
        ("count(DISTINCT x)", [1, 1.0, True, "1", 1e7, 10**7, {"a": 1, "b": 2}, {"b": 2.0, "a": 1}], "5"),
        ("percentile_approx(x, 0.5)", [1, 2, 2.5], "2.0"),
    ],
)
def test_numbers_may_change_their_type_from_record_to_record(text, values, result):
    assert over(text, values) == result


@pytest.mark.parametrize(
    ("text", "bad"),
    [("sum(x)", 2**63 - 1), ("avg(x)", "secret"), ("max(x)", "secret"), ("stddev(x)", ["secret"])],
)
def test_a_value_that_does_not_fit_fails_its_record_unquoted(text, bad):
    call = call_of(text)
    with pytest.raises(RecordError) as raised:
        state_after(call, [1, bad])
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        *("count(*)", "count(DISTINCT x)", "collect_set(x)", "sum(x)", "avg(x)", "min(x)", "last(x)"),
        *("max_by(x, x)", "variance(x)", "percentile_approx(x, 0.3, 50)"),
    ],
)
def test_records_that_are_rolled_back_leave_no_trace(text):
    call, dice = call_of(text), random.Random(1)
    state, kept = None, []
    for _ in range(400):
        values = [dice.choice([dice.randrange(900), dice.random(), None]) for _ in range(dice.randrange(12))]
        before, after = call.result(state), state_after(call, values, state)
        if dice.random() < 0.6:
            state, kept = after, kept + values
        else:
            assert encoder()(call.result(state)) == encoder()(before)
    call.roll_back(state)
    assert stored(state) == stored(state_after(call, kept))


@pytest.mark.parametrize(
    ("text", "values", "state"),
    [
        ("count(*)", [1, 2], 2),
        ("bool_and(x)", [True], True),
        ("sum(x)", [1, 2], 3),
        ("sum(x)", [PRICE, PRICE], ["typed", ["decimal", 5, 2], ["decimal", "3.00"]]),
        ("avg(x)", [1, 2], [2, 3.0]),
        ("variance(x)", [1, 3], [2, 2.0, 2.0]),
        ("max(x)", [Typed(DATE, 7)], ["typed", "date", 7]),
        ("first(x)", [None, 1], [None]),
        ("min_by(x, x)", ["a"], ["a", "a"]),
        ("count(DISTINCT x)", ["ab", 1.0, True], [3, 12, {"ab": None, 1: None, b"\xc3": None}]),
        ("collect_set(x)", ["ab", 0.5], [2, 14, {"ab": None, b"\x92\xa6number\xa30.5": 0.5}]),
        ("percentile_approx(x, 0.5)", [2, 1], ["bigint", [], 2, [2, 1]]),
        ("percentile_approx(x, 0.5, 1)", range(501), ["bigint", [[0, 1, 0], [499, 499, 0]], 1, [500]]),
    ],
)
def test_the_stored_form_of_a_state_does_not_change(text, values, state):
    assert stored(state_after(call_of(text), values)) == state


@pytest.mark.parametrize(
    ("value", "packed"),
    [
        (2**64, ["integer", "18446744073709551616"]),
        (Verbatim(b"7.2500"), ["number", "7.2500"]),
        (AliasedEnum(("A", "B")), ["enum", ["A", "B"]]),
        (Recoded(DATE, 7, Typed(INT, 7)), ["recoded", "date", 7, ["typed", "int", 7]]),
        (Packed(BINARY, b"a"), ["message", "binary", b"a"]),
        ({"a": [MapValue(b=None)]}, ["object", {"a": ["array", [["map", {"b": None}]]]}]),
        (
            Typed(MapType(INT, ArrayType(STRING)), {1: ["a"]}),
            ["typed", ["map", "int", ["array", "string"]], ["entries", [["tuple", [1, ["list", ["a"]]]]]]],
        ),
    ],
)
def test_the_stored_form_of_a_value_does_not_change(value, packed):
    assert stored(pack(value)) == packed
    assert type(unpack(packed)) is type(value)
    assert stored(pack(unpack(packed))) == packed


@pytest.mark.parametrize("values", [range(4), ["a" * 60, "b" * 60]])
def test_a_set_past_its_limit_is_no_fault_of_one_record(monkeypatch, values):
    monkeypatch.setattr(limits, "MAX_ELEMENTS", 3)
    monkeypatch.setattr(limits, "MAX_LENGTH", 100)
    with pytest.raises(GroupTooLargeError, match="at most 3 distinct values"):
        state_after(call_of("collect_set(x)"), values)


@pytest.mark.parametrize(
    "arrange", [list, lambda ranks: ranks[::-1], lambda r: random.Random(2).sample(r, len(r))]
)
def test_a_percentile_is_within_its_error_in_little_room(arrange):
    count, accuracy, fractions = 40_000, 200, [step / 50 for step in range(51)]
    call = call_of(f"percentile_approx(x, array({', '.join(map(str, fractions))}), {accuracy})")
    state = state_after(call, arrange(range(1, count + 1)))
    for fraction, rank in zip(fractions, call.result(state), strict=True):
        assert abs(rank - fraction * count) <= count / accuracy + 1
    assert len(state[1]) < 5 * accuracy
