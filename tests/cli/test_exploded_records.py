"""Where a schema says that `explode` gets an object, its fields are followed into each entry's value."""

import json
from pathlib import Path

import pytest

from tests.formats.avro.support import record

VISIT = record("Visit", room="string", hiv_status="string")


@pytest.mark.parametrize(
    ("selection", "other", "expected"),
    [
        ("keep: {names: e.value.hiv_status}", "Visit", {"visits.first.hiv_status", "visits.last.hiv_status"}),
        ("remove: {names: e.value.hiv_status}", "Visit", {"visits.first.room", "visits.last.room"}),
        ("remove: {names: [e.value.hiv_status, e.value.room]}", "string", {"visits.last"}),
    ],
)
def test_the_inventory_names_the_sources_that_leave(tailrace, selection, other, expected):
    schema = record("Patient", visits=record("Visits", first=VISIT, last=other))
    Path("s.avsc").write_text(json.dumps(schema))
    Path("p.yaml").write_text(
        "name: p\ninput: {topic: in, format: avro}\nkey: drop\nheaders: drop\n"
        f"steps: [{{explode: {{field: visits, into: e}}}}, {{field_remover: {{{selection}}}}}]\n"
        "outputs: [{topic: out, format: json}]"
    )
    [output] = json.loads(tailrace("explain", "p.yaml", "--schema", "s.avsc", "--json").out)["outputs"]
    leaving = [field for field in output["fields"] if field["treatment"] != "removed"]
    assert {source["field"] for field in leaving for source in field["sources"]} == expected
