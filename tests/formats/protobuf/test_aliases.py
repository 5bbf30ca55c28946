"""An enum's value is the same under each of its names."""

import json

import pytest

from tests.formats.protobuf.support import PROTO3, Trial, add, replace

STATES = "enum State { option allow_alias = true; GIVEN = 0; REVOKED = 1; WITHDRAWN = 1; }"
CONSENT = f"{PROTO3} message Order {{ State state = 1; repeated State all = 2; string note = 3; }} {STATES}"
REVOKED = "state: REVOKED all: REVOKED"


def passes(trial, text):
    outcome = trial.outcome(text)
    assert not outcome.failures
    return any(value is not None for output in outcome.emitted for value in output.values)


@pytest.mark.parametrize("name", ["REVOKED", "WITHDRAWN"])
@pytest.mark.parametrize(
    "rule",
    [
        '{"field": "state", "value": "%s"}',
        '{"field": "all", "value": "%s"}',
        '{"field": "state", "value": "%s", "exact_match": false}',
        '{"condition": "state = \'%s\'"}',
        '{"condition": "NOT state <> \'%s\'"}',
        "{\"condition\": \"upper(state) IN ('X', '%s')\"}",
        '{"condition": "CASE state WHEN \'%s\' THEN true END"}',
        '{"condition": "array_contains(`all`, \'%s\')"}',
    ],
)
def test_a_delete_rule_takes_either_name(rule, name):
    trial = Trial(CONSENT, {"delete_record": json.loads(rule % name)})
    assert (passes(trial, REVOKED), passes(trial, "all: GIVEN")) == (False, True)


def test_a_copy_keeps_its_aliases_and_plain_text_has_none():
    copying = Trial(
        CONSENT, add("copy", "(state)"), {"delete_record": {"field": "copy", "value": "WITHDRAWN"}}
    )
    assert not passes(copying, REVOKED)
    assert passes(
        Trial(CONSENT, {"delete_record": {"field": "note", "value": "WITHDRAWN"}}), 'note: "REVOKED"'
    )


@pytest.mark.parametrize("format", ["json", "protobuf", "avro", "json-schema", "connect-json"])
def test_outputs_and_digests_have_the_first_name(format):
    steps = add("a", "pseudonym(state)"), add("copy", "(state)"), replace("note", "pseudonym(_value)")
    trial = Trial(CONSENT, *steps, format=format)
    written = trial.written(f'{REVOKED} note: "REVOKED"')
    record = trial.engine.codecs.read_output("out", written, None)
    assert record["a"] == record["note"]
    assert record["state"].names == record["copy"].names == ("REVOKED", "WITHDRAWN")
    assert b"WITHDRAWN" not in written


@pytest.mark.parametrize("format", ["json", "protobuf"])
def test_a_lookup_finds_the_row_of_an_alias(format, tmp_path):
    (file := tmp_path / "s.csv").write_text("name,text\nWITHDRAWN,gone\n")
    lookup = {
        "lookup": {"file": str(file), "by": "name", "match": "state", "into": "row", "fields": ["text"]}
    }
    trial = Trial(CONSENT, lookup, format=format)
    assert b"gone" in trial.written(REVOKED)
    assert b"gone" not in trial.written("")
