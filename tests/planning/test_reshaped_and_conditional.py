"""What `explain`, derived schemas and `purge` make of `when`, `merge`, `flatten` and selections."""

import json

import pytest

from tests.cli.conftest import tailrace
from tests.engine.canaries import Stream
from tests.offline import batch, engine, load, sent
from worker.authoring.comparison import more_exposed
from worker.authoring.explained_fields import explained_fields
from worker.engine.scope import MessageScope
from worker.formats.catalog import FORMATS
from worker.formats.json import encode_value
from worker.planning.erasability import ways_to_erase
from worker.planning.output_delete_rules import Published, delete_rules, published_test
from worker.schemas.model import Record, branches_of, is_nullable

__all__ = ["tailrace"]

FLATTEN, MERGE = {"flatten": {}}, {"merge": {"field": "user"}}
HASH_IDS = {"field_replacer": {"fields": {"suffixes": ["id"]}, "expression": "pseudonym(_value)"}}


def explained(*steps):
    [branch] = engine({"steps": steps}).plan.branches
    return {row.subject: f"{row.label} {row.how}".strip() for row in explained_fields(branch, None)}


def hashing(field):
    return {"field_replacer": {"field": field, "expression": "pseudonym(_value)"}}


@pytest.mark.parametrize(
    ("step", "field", "row"),
    [
        (hashing("ip"), "ip", "kept but hashed only when n > 1: pseudonym(_value)"),
        ({"field_remover": {"remove": {"names": ["ip"]}}}, "ip", "kept but removed only when n > 1"),
        ({"field_adder": {"field": "big", "value": True}}, "big", "added true, only when n > 1"),
        ({"field_renamer": {"a": "b"}}, "b", "renamed from a, only when n > 1"),
        (HASH_IDS, "(suffix id)", "kept but hashed only when n > 1: pseudonym(_value)"),
    ],
)
def test_explain_shows_a_conditional_step_as_working_only_then(step, field, row):
    assert explained({"when": "n > 1", **step})[field] == row


def test_explain_follows_fields_to_their_new_names():
    rows = explained(
        hashing("site.geo.lat"), FLATTEN, {"field_remover": {"keep": {"names": ["site_geo_lat"]}}}
    )
    assert rows["site_geo_lat"] == "hashed pseudonym(_value)"
    rows = explained(hashing("user.id"), {"merge": {"field": "user", "prefix": "u_"}})
    assert rows["u_id"] == "hashed pseudonym(_value)"
    assert rows["u_(any other)"] == "renamed from user.(any other)"


def test_explain_shows_what_goes_into_the_fields_of_a_pattern():
    copy = {"field_replacer": {"fields": {"suffixes": ["id"]}, "expression": "trim(email)"}}
    rows = explained(copy, {"field_remover": {"remove": {"names": ["email"]}}})
    assert rows["email"] == "removed but goes into (suffix id)"
    assert explained(HASH_IDS)["(suffix id)"] == "hashed pseudonym(_value)"


SHAPE = {"id": str, "user": {"name": str, "geo": {"lat": str, "zone_id": str}}, "legs": [{"stop_id": str}]}
FULL = {"id": "a", "user": {"name": "b", "geo": {"lat": "c", "zone_id": "dd"}}, "legs": [{"stop_id": "eee"}]}
LENGTHS = {"field_replacer": {"fields": {"suffixes": ["_id"]}, "expression": "length(_value)"}}


@pytest.mark.parametrize("format", [name for name in FORMATS if FORMATS[name].has_schema])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            [LENGTHS, FLATTEN],
            {
                "id": "a",
                "user_name": "b",
                "user_geo_lat": "c",
                "user_geo_zone_id": 2,
                "legs": [{"stop_id": 3}],
            },
        ),
        (
            [MERGE, {"when": "id = 'a'", "field_renamer": {"legs": "trip"}}],
            {"id": "a", "name": "b", "geo": FULL["user"]["geo"], "trip": FULL["legs"]},
        ),
    ],
)
def test_the_derived_schema_has_the_new_fields_and_fits_records_with_nulls(format, steps, expected):
    stream = Stream(format, SHAPE)
    pipeline = engine({"input": {"topic": "in", "format": format}, "steps": steps}, **stream.services)
    outcome = pipeline.process(
        batch([stream.write(FULL), stream.write({"id": "x", "user": None, "legs": []})])
    )
    assert not outcome.failures
    full, empty = (value for _, value in sent(outcome)["out"])
    written = json.loads(encode_value(pipeline.codecs.read_output("out", full, None)))
    assert {name: value for name, value in written.items() if value not in (None, [])} == expected
    schema = pipeline.codecs.values.read(empty, None)[1]
    [record] = [branch for branch in branches_of(schema) if isinstance(branch, Record)]
    assert {field.name for field in record.fields} == {*expected, "legs"}
    assert all(field.optional or is_nullable(field.schema) for field in record.fields if "name" in field.name)


@pytest.mark.parametrize("format", ["avro", "protobuf", "connect-json", "json-schema"])
@pytest.mark.parametrize("step", [FLATTEN, MERGE])
def test_check_refuses_fields_from_a_map_where_a_schema_must_name_them(tailrace, tmp_path, format, step):
    fields = [{"name": "user", "type": {"type": "map", "values": "string"}}]
    (tmp_path / "in.avsc").write_text(json.dumps({"type": "record", "name": "R", "fields": fields}))

    def check(*steps):
        source = {"topic": "in", "format": "avro", "schema": "in.avsc"}
        output = {"topic": "out", "format": format, "key": "keep", "headers": "keep"}
        pipeline = {"name": "p", "input": source, "steps": steps, "outputs": [output]}
        (tmp_path / "p.yaml").write_text(json.dumps(pipeline))
        return tailrace("check", "p.yaml")

    checked = check(step)
    assert ("a map's keys" in checked.out + checked.err) == bool(checked.status) == (format != "json-schema")
    copy = {"field_adder": {"field": "a", "expression": "user.a"}}
    assert check(copy, {"field_remover": {"remove": {"names": ["user"]}}}, FLATTEN).status == 0


def judged(steps, published):
    """What a purge makes of a published record by itself. None if only the input can tell."""
    pipeline = engine({"steps": steps, "pushdown": False})
    [branch] = pipeline.plan.branches
    [rule] = delete_rules(branch)
    test = published_test(rule, branch, pipeline.plan.pipeline)
    return test and test.test(
        Published(None, published, MessageScope(batch([b"{}"]), 0, pipeline.codecs.untyped))
    )


def erasing(field, **keys):
    return {"delete_record": {"field": field, "value": "7"}, **keys}


SOMETIMES = {"when": "n > 1"}


@pytest.mark.parametrize(
    ("steps", "published", "verdict"),
    [
        ([erasing("user.id"), FLATTEN], {"user_id": "7"}, True),
        ([erasing("user.id"), FLATTEN], {"user_id": "8"}, False),
        ([erasing("user.id"), FLATTEN], {"user": [{"id": "7"}]}, True),
        ([erasing("user.id"), FLATTEN], {"user": [{"id": "7"}], "user_id": "8"}, None),
        ([FLATTEN, erasing("user_id")], {"user_id": "7"}, True),
        ([erasing("user.id"), {"merge": {"field": "user", "prefix": "u"}}], {"uid": "7"}, True),
        ([erasing("id"), {"merge": {"field": "user", "overwrite": True}}], {"id": "8"}, None),
        ([erasing("id"), hashing("id") | SOMETIMES], {"id": "ab12"}, None),
        ([erasing("id"), {"field_remover": {"remove": {"names": ["id"]}}} | SOMETIMES], {"n": 2}, None),
        ([erasing("id"), {"field_remover": {"remove": {"names": ["id"]}}} | SOMETIMES], {"id": "7"}, True),
        ([erasing("id"), {"field_renamer": {"id": "who"}} | SOMETIMES], {"who": "7"}, True),
        ([erasing("id"), {"field_renamer": {"who": "id"}} | SOMETIMES], {"id": "8"}, None),
        ([erasing("id", **SOMETIMES)], {"id": "7", "n": 2}, True),
        ([erasing("id", **SOMETIMES), {"field_renamer": {"id": "who"}}], {"who": "7", "n": 1}, False),
        ([erasing("id", **SOMETIMES), hashing("id")], {"id": "ab12", "n": 2}, None),
        ([erasing("id"), {"field_replacer": {"fields": {"regexes": ["ID"]}, "value": 0}}], {"ID": 0}, None),
        ([erasing("id"), HASH_IDS], {"id": "ab12"}, False),
    ],
)
def test_purge_clears_a_record_only_by_the_value_that_the_rule_saw(steps, published, verdict):
    assert judged(steps, published) is verdict


def test_purge_finds_a_value_that_a_pattern_has_hashed_and_flatten_has_renamed():
    [(_, value)] = sent(engine({"steps": [HASH_IDS, FLATTEN]}).process(batch([{"user": {"id": "7"}}])))["out"]
    assert judged([erasing("user.id"), HASH_IDS, FLATTEN], json.loads(value)) is True


def test_a_key_does_not_erase_an_output_that_encrypts_only_some_records():
    encrypt = {"field_encryptor": {"fields": ["name"], "subject": "id", "keys": "keys"}}

    def way(step):
        [sentence] = ways_to_erase(load({"steps": [erasing("id"), step], "compacted": False}))
        return sentence

    assert "by destroying a key" in way(encrypt)
    assert "not at all" in way(encrypt | SOMETIMES)


@pytest.mark.parametrize("step", [hashing("id"), HASH_IDS, erasing("id"), {"filter": "id > 0"}])
def test_a_comparison_notices_that_a_step_has_become_conditional(step):
    old, new = (engine({"steps": [version]}).plan for version in (step, step | SOMETIMES))
    assert list(more_exposed(new, old, None))
    assert not list(more_exposed(new, new, None))


def test_a_comparison_notices_that_a_condition_has_changed_and_not_that_it_has_gone():
    always, old, new = (
        engine({"steps": [hashing("id") | when]}).plan for when in ({}, SOMETIMES, {"when": "n > 2"})
    )
    [change] = more_exposed(new, old, None)
    assert change.endswith("replace id = pseudonym(_value), when n > 1")
    assert not more_exposed(always, old, None)
