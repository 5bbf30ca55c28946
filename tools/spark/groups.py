"""Aggregate functions over groups of records: the questions for Spark, and Tailrace's answers."""

import json
import random

import msgspec

from worker.formats.json import decode_record, encoder
from worker.sql.aggregates.aggregation import Aggregation
from worker.sql.dialect import Dialect

# What `x` is drawn from, and the expressions that give it other types.
COLUMNS = [
    ([0, 1, 2, -7, 100, 12], ["x", "int(x)", "tinyint(x)", "x > 1", "make_dt_interval(x)", "array(x, 1)"]),
    ([2**62, 2**63 - 1, -(2**63), 5], ["x", "cast(x AS decimal(38, 0))", "cast(x AS decimal(38, 19))"]),
    ([0.5, 0.1, -2.25, 1e9, 3.0, 0.0], ["x", "float(x)", "cast(x AS decimal(12, 2))", "struct(x, y)"]),
    ([1, 2.5, 3, 3.0, -4], ["x", "cast(x AS decimal(36, 34))"]),
    (["1", "2.5", "NaN", "-Infinity", "Infinity", "1e308", "-0.0"], ["x", "double(x)"]),
    (["a", "B", "é", "", "true", "😀"], ["x", "binary(x)", "map(y, x)"]),
    (["2024-01-31", "1999-12-01", "2024-02-29"], ["date(x)", "timestamp(x)", "timestamp_ntz(x)"]),
    ([True, False], ["x", "string(x)"]),
]
CALLS = """
    count(*); count({}); count(DISTINCT {}); count(DISTINCT {}, y); count_if({}); sum({}); avg({}); min({});
    max({}); first({}); last({}); first({}, true); last({}) IGNORE NULLS; min_by(y, {}); max_by({}, y);
    stddev({}); variance({}); var_pop({}); stddev_pop({}); bool_and({}); bool_or({});
    sort_array(collect_set({})); percentile_approx({}, 0.5); percentile_approx({}, array(0, 0.3, 1));
    sum({}) FILTER (WHERE y > 1); round(avg({}), 1); sum({}) / count(*); sum({}); avg({})"""


def cases(seed: int, count: int) -> list[dict]:
    draw = random.Random(seed)
    found = []
    for _ in range(count):
        values, forms = draw.choice(COLUMNS)
        rows = [{"x": draw.choice(values), "y": draw.randint(1, 3)} for _ in range(draw.randint(1, 6))]
        rows += [{"x": None, "y": 2}] * draw.randint(0, 1)
        draw.shuffle(rows)
        found.append({"expr": draw.choice(CALLS.split(";")).strip().format(draw.choice(forms)), "rows": rows})
    return found


def aggregate(text: str, rows: list[dict], timezone: str = "UTC") -> str:
    """The result as JSON. The states are stored and read again after each record."""
    aggregation = Aggregation(text, Dialect(timezone=timezone))
    states = [None] * len(aggregation.calls)
    for row in rows:
        record = decode_record(json.dumps(row).encode())
        for index, call in enumerate(aggregation.calls):
            values = [
                argument.evaluate(*(_field(record, names) for names in argument.references))
                for argument in call.arguments
            ]
            states[index] = call.add(states[index], *values)
        states = msgspec.msgpack.decode(msgspec.msgpack.encode(states))
    return encoder(timezone)(aggregation.result(states)).decode()


def _field(value, names: tuple[str, ...]):
    for name in names:
        value = value and value.get(name)
    return value
