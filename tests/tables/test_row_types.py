"""Rows that are no objects, on outputs with a schema."""

from datetime import date
from decimal import Decimal

import pytest

from tests.formats.avro.support import Run, record
from tests.offline import mistakes
from tests.servers.api import api
from tests.tables.support import FedTables

ORDER = record("Order", k="string")


def adding(**options):
    return [{"lookup": {"match": "k", "into": "row", **options}}]


@pytest.mark.parametrize("row", [42, 0.5, "gold", False, [1, 2], [{"n": 1}]])
def test_a_topics_rows_say_what_they_are(row):
    run = Run(ORDER, adding(topic="t"), FedTables([("a", row)]))
    assert [run.value({"k": key})["row"] for key in "ab"] == [row, None]


def test_types_says_what_a_servers_row_is(connect):
    cases = [
        ("double", 1, 1.0),
        ("int", "7", 7),
        ("string", 7, "7"),
        ("date", "2026-01-02", date(2026, 1, 2)),
        ("decimal(5,2)", 1.5, Decimal("1.50")),
        ("array<double>", [1, 0.5], [1.0, 0.5]),
        ("map<string,int>", {"a": 1}, {"a": 1}),
        ("array<struct<label:string>>", [{"label": "x", "other": 1}], [{"label": "x"}]),
    ]
    with api(lambda request: cases[int(request.path[1:])][1]) as server:

        def run_with(kind):
            return Run(ORDER, adding(connection="db", path="/{key}", types=kind), connect(server.url))

        for index, (kind, _, expected) in enumerate(cases):
            run = run_with(kind)
            fetched, cached = (run.value({"k": str(index)})["row"] for _ in range(2))
            assert repr(fetched) == repr(cached) == repr(expected)
        assert run_with("double").message({"k": "5"}) == "LOOKUP_ROW"
        assert run_with("array<double>").message({"k": "0"}) == "TABLE_TYPE_MISMATCH"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"types": "array<date>"}, "JSON lacks"),
        ({"types": "number"}, "is not a type"),
        ({"types": {"a": "number"}}, "is not a type"),
        ({"types": "int", "fields": "a"}, "these rows have columns"),
    ],
)
def test_a_type_that_no_row_can_have_is_refused(options, advice):
    [mistake] = mistakes({"steps": adding(topic="t", **options)})
    assert advice in mistake


@pytest.mark.parametrize(
    ("options", "later", "expected"),
    [
        ({}, {"a": 2, "new": 1}, "TABLE_TYPE_MISMATCH"),
        ({}, {"a": 2, "o": [{"b": 2, "new": 1}]}, "TABLE_TYPE_MISMATCH"),
        ({"fields": ["o"]}, {"o": [{"new": 1}]}, "TABLE_TYPE_MISMATCH"),
        ({}, {"a": 2, "new": None}, {"a": 2, "o": None}),
        ({"fields": ["a"]}, {"a": 2, "new": 1}, {"a": 2}),
    ],
)
def test_a_value_in_a_field_that_the_rows_gain_is_not_lost(options, later, expected):
    tables = FedTables([("first", {"a": 1, "o": [{"b": 1}]})])
    run = Run(ORDER, adding(topic="t", **options), tables)
    assert run.value({"k": "first"})["row"]
    tables.send("later", later)
    order = {"k": "later"}
    assert (run.message(order) if isinstance(expected, str) else run.value(order)["row"]) == expected
