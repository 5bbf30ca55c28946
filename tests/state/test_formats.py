"""The steps with state, from every format with a schema to every other."""

import json
from decimal import Decimal

import pytest

from tests.formats.test_pairs import plain
from tests.state.support import LoggedStream
from worker.engine.schema_checks import check_schemas
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS, RECORD_FORMATS
from worker.formats.json import encode_value
from worker.records import types
from worker.records.values import Typed
from worker.schemas.model import STRING, Field, Record, Scalar, nullable
from worker.schemas.registry import ReadOnlyRegistry

MONEY = types.DecimalType(9, 2)
SCHEMA = Record(
    "Sale",
    [
        Field("note", STRING),
        Field("site", Record("Site", [Field("city", STRING)])),
        Field("count", nullable(Scalar(types.INT))),
        Field("price", Scalar(MONEY)),
    ],
)
WITH_SCHEMAS = [name for name in RECORD_FORMATS if FORMATS[name].has_schema]
GROUPS = "by: {city: site.city, k: _kafka.key}, every: 1m, late: drop"
FIELDS = "fields: {n: count(*), mean: avg(count), top: max(price), counts: collect_set(count)}"
PIPELINE = f"""
input: {{topic: in, format: %s}}
format: %s
steps:
- dedupe: {{by: [_kafka.key, price], within: 1m}}
outputs:
- topic: changes
  steps:
  - previous: {{by: _kafka.key, fields: [count, site, price], into: before, within: 1h}}
- topic: sums
  key: {{expression: "named_struct('city', city)"}}
  steps:
  - aggregate: {{{GROUPS}, {FIELDS}}}
  - field_adder: {{field: twice, expression: 2 * n}}
- topic: running
  steps:
  - aggregate: {{{GROUPS}, {FIELDS}, emit: updates}}
"""


def sale(count, price):
    return {
        "note": "x",
        "site": {"city": "Bergen"},
        "count": Typed(types.INT, count),
        "price": Typed(MONEY, Decimal(price)),
    }


@pytest.mark.parametrize("target", [*WITH_SCHEMAS, "json"])
@pytest.mark.parametrize("source", WITH_SCHEMAS)
def test_results_fit_their_derived_schemas_also_after_a_restart(source, target):
    registry = ReadOnlyRegistry()
    write = FORMATS[source].writer(FormatOptions("value", ("in",), registry), SCHEMA, None).write
    first = LoggedStream(PIPELINE % (source, target), registry=registry)
    check_schemas(first.engine.plan.pipeline, first.engine.codecs)
    first.send((0, write(sale(1, "1.25"))), (1, write(sale(9, "1.25"))), (2, write(sale(2, "2.75"))))
    # This one closes the window without having seen any record, or its schema.
    second = LoggedStream(PIPELINE % (source, target), registry=registry)
    second.topic = first.topic
    second.restart()
    second.end()
    assert first.errors == second.errors == []

    def last(stream, topic):
        value = stream.engine.codecs.read_output(topic, stream.messages[topic][-1][1], None)
        return plain(json.loads(encode_value(value)))

    assert last(first, "changes")["before"] == {"count": 1, "site": {"city": "Bergen"}, "price": 1.25}
    bounds = {"window_start": "2020-09-13T12:00:00.000Z", "window_end": "2020-09-13T12:01:00.000Z"}
    result = {"city": "Bergen", "k": "k", **bounds, "n": 2, "mean": 1.5, "top": 2.75, "counts": [1, 2]}
    assert last(first, "running") == result
    assert last(second, "sums") == result | {"twice": 4}
