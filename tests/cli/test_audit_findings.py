"""The audit's findings about lookups, and about JSON inside text."""

import json
from pathlib import Path

import pytest

from tests.cli.test_sensitive_fields import FRAME, findings

LOOKUP = "{lookup: {file: c.csv, by: id, match: '%s', into: %s}}"
ORDERS = [{"customer_id": "c1", "other": "x", "lines": [{"who": "c1"}]}, {"customer_id": "c9", "other": "x"}]
MISSPELT = "match reads custmer_id, which is in no sample; the nearest field is customer_id"


@pytest.mark.parametrize(
    ("steps", "more", "expected"),
    [
        ([("customer_id", "c")], "", None),
        ([("custmer_id", "c")], "", f"step 1 (lookup): {MISSPELT}"),
        ([("coalesce(custmer_id, customer_id)", "c")], "", f"step 1 (lookup): {MISSPELT}"),
        ([("other", "c")], "", "step 1 (lookup): no sample found a row by other in c.csv"),
        ([("customer_id", "c"), ("other", "d")], "", "step 2 (lookup): no sample found a row by other in c.csv"),
        ([("customer_id", "c"), ("c.id", "d")], "", None),
        ([("_parent.who", "lines.c")], "", None),
        ([("_parent.whom", "lines.c")], "", "step 1 (lookup): match reads lines.whom, which is in no sample; the nearest field is lines.who"),
        ([("coupon", "c")], "audit: {optional: [coupon]}", None),
        ([("other", "c")], "audit: {optional: [c]}", None),
    ],
)  # fmt: skip
def test_a_lookup_that_finds_nothing(tailrace, pipeline, steps, more, expected):
    Path("c.csv").write_text("id,tier\nc1,gold\n")
    file = pipeline(f"steps: [{', '.join(LOOKUP % step for step in steps)}]\n{more}")
    assert findings(tailrace, file, *ORDERS) == ([expected] if expected else [])


def test_a_lookup_below_an_unwrap_finds_its_field(tailrace, pipeline):
    Path("c.csv").write_text("id,tier\nc1,gold\n")
    file = pipeline(f"steps: [{{unwrap: debezium}}, {LOOKUP % ('customer_id', 'c')}]")
    assert findings(tailrace, file, {"op": "c", "after": ORDERS[0]}) == []


BODY = '{"pin":"s3cret-77","town":null,"amt":12345678901234567.89,"a":[1,2.5],"note":"%s"}'
RECIPE = "steps: [{parse_json: {field: body}}, {field_remover: {remove: {names: [body.pin]}}}, %s]"


@pytest.mark.parametrize(
    ("back", "place"),
    [
        ("{write_json: {field: body}}", "body.note"),
        ("{write_json: {field: body}}, {field_renamer: {body: text}}", "text.note"),
        ("{field_replacer: {field: body, expression: to_json(_value)}}", "body"),
    ],
)
def test_only_a_hidden_value_is_reported_in_text_that_is_written_back(tailrace, pipeline, back, place):
    file = pipeline(FRAME + RECIPE % back)
    assert findings(tailrace, file, {"body": BODY % "harmless words"}) == []
    assert findings(tailrace, file, {"body": BODY % "it is s3cret-77"}) == [
        f"out: the value of body.pin is hidden, but still leaves in field {place} (first on line 1)"
    ]


def test_what_a_treatment_has_made_in_written_text_is_not_reported(tailrace, pipeline):
    steps = (
        "{field_replacer: {field: body.card, expression: \"concat('4111', mask(_value, 'x', 'x', '1'))\"}}"
    )
    file = pipeline(
        f"{FRAME}steps: [{{parse_json: {{field: body}}}}, {steps}, {{write_json: {{field: body}}}}]"
    )
    assert findings(tailrace, file, {"body": json.dumps({"card": "555555554444"})}) == []


def test_strict_audits_every_record(tailrace, pipeline, monkeypatch):
    monkeypatch.setattr("worker.authoring.audit.MOST_RECORDS", 2)
    assert findings(tailrace, pipeline(""), {"a": "x"}, {"a": "y"}, {"a": "jo@example.org"}) == [
        "out: field a looks like an email address (first on line 3)"
    ]
