"""`init` leaves sensitive fields out, and the audit reports those that leave."""

import json
import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.cli.test_init import drafted
from tests.formats.avro.support import record
from tests.servers.stub_registry import stub_registry
from worker.authoring.sensitive import sensitive_kind

NAMES = """
    hiv_status is_pregnant has_criminal_record blood_type credit_score pay_rate
    HIVStatus hivstatus isPregnant BLOOD-TYPE PAYRATE CreditScore hashiv is_diabetic heart_rate icd10_code bmi
    religious_affiliation political_party sexualOrientation is_union_member prior_convictions arrest_count
    annual_salary net_worth debt_total loan_amount hourly_wage account_balance schwangerschaft
""".split()  # noqa: SIM905
HARMLESS = "temperature battery_health payload payment_status hive_weight orientation trace_id pressure"
FRAME = "key: keep\nheaders: drop\n"


def test_ordinary_names_are_not_sensitive():
    assert not [*filter(sensitive_kind, HARMLESS.split())]


@pytest.mark.parametrize("value", [True, 2, 1.5, "unknown", [1.5], {"status": "ok", "level": 1.5}])
def test_init_leaves_them_out_whatever_they_hold(tailrace, value):
    line = json.dumps({"temperature": 21.5, **dict.fromkeys(NAMES, value)})
    text, results = drafted(tailrace, [line])
    assert results == [{"temperature": 21.5}]
    assert "it is about health" in text


def test_init_leaves_out_a_label_that_tells_of_health_and_a_short_id(tailrace):
    lines = [json.dumps({"type": "blood_glucose", "zq": n, "ref2": str(n), "status": 200}) for n in range(9)]
    assert drafted(tailrace, lines)[1] == [{"status": 200}] * 9


def findings(tailrace, file, *records):
    status, out, _ = tailrace("preview", file, "--strict", stdin="\n".join(map(json.dumps, records)))
    found = [line.removeprefix("  ! ") for line in out.splitlines() if line.startswith("  ! ")]
    assert status == bool(found), out
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "out: p.hiv_status leaves, and its name says that it is about health"),
        ("steps: [{field_remover: {keep: {names: [p]}}}]", "out: p.hiv_status leaves, and"),
        ("steps: [{field_renamer: {p.hiv_status: flag}}]", "out: p.hiv_status leaves in flag, and"),
        ("steps: [{field_remover: {remove: {contains: [hiv]}}}]", None),
        ("steps: [{field_replacer: {field: p.hiv_status, expression: pseudonym(_value)}}]", None),
        ("audit: {allow: [p.hiv_status]}", None),
    ],
)
@pytest.mark.parametrize("value", [True, None])
def test_strict_passes_one_that_leaves_only_once_it_is_reviewed(tailrace, pipeline, text, expected, value):
    found = findings(tailrace, pipeline(FRAME + text), {"p": {"hiv_status": value, "n": 1}})
    assert [finding[: len(expected or "")] for finding in found] == ([expected] if expected else [])


def avro(tag):
    tags = {"confluent:tags": [tag]}
    inner = record("Inner", level="double") | tags
    return json.dumps(record("R", temp="double", level=("double", tags), inner=["null", inner]))


def json_schema(tag):
    number, tags = {"type": "number"}, {"confluent:tags": [tag]}
    inner = {"type": "object", "properties": {"level": number}} | tags
    properties = {"temp": number, "level": number | tags, "inner": {"oneOf": [{"type": "null"}, {"$ref": "#/definitions/i"}]}}  # fmt: skip
    return json.dumps({"type": "object", "properties": properties, "definitions": {"i": inner}})


def protobuf(tag):
    return f"""
        syntax = "proto3";
        import "confluent/meta.proto";
        message R {{
          double temp = 1;
          double level = 2 [(confluent.field_meta).tags = "{tag}"];
          Inner inner = 3;
          message Inner {{ option (confluent.message_meta) = {{tags: ["{tag}"]}}; double level = 1; }}
        }}"""


@pytest.mark.parametrize(
    ("schema", "file", "tag"),
    [
        *((avro, "s.avsc", tag) for tag in ("PII", "PHI", "PCI", "SENSITIVE", "private", "PUBLIC")),
        (json_schema, "s.json", "PII"),
        (protobuf, "s.proto", "PII"),
        (protobuf, "s.proto", "PUBLIC"),
    ],
)
def test_a_tagged_field_is_left_out_and_audited(tailrace, schema, file, tag):
    Path(file).write_text(schema(tag))
    sample = {"temp": 1.5, "level": 2.5, "inner": {"level": 3.5}}
    text, results = drafted(tailrace, [json.dumps(sample)], "--schema", file)
    assert results == [sample if tag == "PUBLIC" else {"temp": 1.5}]
    Path("all.yaml").write_text(text.replace("# - ", "- "))
    status, _, err = tailrace("check", "all.yaml")
    refused = re.findall(rf"lets (\S+) out in the value, and its schema tags it {tag.upper()}", err)
    leaving = ["level", "inner.level", *["inner.*"] * (schema is json_schema)]  # Its objects are open.
    assert (status, refused) == ((0, []) if tag == "PUBLIC" else (2, leaving))
    # A pipeline that hides nothing is only audited.
    plain = YAML(typ="safe").load(text) | {"steps": [], "key": "drop"}
    Path("all.yaml").write_text(json.dumps(plain))
    expected = [f"sample.anonymized: {name} leaves, and its schema tags it {tag.upper()}" for name in ("level", "inner")]  # fmt: skip
    assert findings(tailrace, "all.yaml", sample) == ([] if tag == "PUBLIC" else expected)


@pytest.mark.parametrize(
    ("format", "schema", "pattern", "fields"),
    [
        ("avro", avro, "**.level", ["level", "inner.level"]),
        ("avro", avro, "Inner.l?v*", ["inner.level"]),
        ("avro", avro, "level", []),
        ("json-schema", json_schema, "$.inner.level", ["inner.level"]),
    ],
)
def test_so_are_the_tags_that_a_registry_holds_beside_the_schema(tailrace, format, schema, pattern, fields):
    """Apicurio drops `metadata`, so a stub answers as Confluent's docs say."""
    known = {"id": 1, "version": 1, "subject": "in-value", "schema": schema("PUBLIC")}
    known |= {"schemaType": "AVRO" if format == "avro" else "JSON", "metadata": {"tags": {pattern: ["PII"]}}}
    pipeline = {"name": "p", "input": {"topic": "in", "format": format}, "outputs": [{"topic": "out", "format": "json"}]}  # fmt: skip
    Path("p.yaml").write_text(json.dumps(pipeline))
    with stub_registry(lambda *request: (200, known)) as url:
        sample = '{"temp":1.5,"level":2.5,"inner":null}'
        status, out, _ = tailrace("preview", "p.yaml", "--strict", "--schema-registry-url", url, stdin=sample)
    assert status == bool(fields)
    assert re.findall(r"out: (\S+) leaves, and its schema tags it PII", out) == fields


def test_init_leaves_out_a_balance(tailrace):
    line = json.dumps({"price": 2.5, "balance": 12.5, "closingBalance": 7, "saldo": "3.50"})
    assert drafted(tailrace, [line])[1] == [{"price": 2.5}]


@pytest.mark.parametrize(
    ("format", "schema", "file"),
    [("avro", avro, "s.avsc"), ("json-schema", json_schema, "s.json"), ("protobuf", protobuf, "s.proto")],
)
def test_a_step_selects_them_by_their_tags_and_so_satisfies_a_policy(tailrace, format, schema, file):
    Path(file).write_text(schema("PII"))
    frame = f"name: p\ninput: {{topic: in, format: {format}, schema: {file}}}\noutputs: [{{topic: out}}]\n"
    Path("plain.yaml").write_text(frame)
    Path("p.yaml").write_text(
        frame + "key: drop\nheaders: drop\nsteps: [field_remover: {remove: {tags: PII}}]"
    )
    sample = '{"temp":1.5,"level":2.5,"inner":{"level":3.5}}'
    for hidden in ("tags: PII", "words: level"):
        Path("policy.yaml").write_text(f"hide: {{{hidden}}}")
        assert "lets inner.level out" in tailrace("check", "plain.yaml", "--policy", "policy.yaml").err
        out = tailrace("preview", "p.yaml", "--json", "--policy", "policy.yaml", stdin=sample).out
        assert json.loads(out)["value"] == {"temp": 1.5}
    assert re.search(r"\n  level +removed", tailrace("explain", "p.yaml").out)
    assert tailrace("explain", "p.yaml", "--diff", "p.yaml").status == 0
    assert tailrace("explain", "plain.yaml", "--diff", "p.yaml").status == 1
