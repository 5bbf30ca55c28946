"""Schemas and digests as release 0.1.0 made them. Registries and topics still hold those."""

import pytest

from tests.formats.avro.support import Run, add, record, remove, replace

KEEP = {"field_remover": {"keep": {"names": ["id"], "prefixes": ["a"]}, "nested": True}}
INNER = record("Inner", a="long", b="long")


@pytest.mark.parametrize("branches", [["double", INNER, "null"], [INNER, "double", "null"]])
@pytest.mark.parametrize(
    "step", [add("c.new", "id"), add("new", "c.a"), {"field_renamer": {"id": "c.id"}}], ids=str
)
def test_a_step_may_go_through_a_union_that_has_a_scalar_branch(branches, step):
    run = Run(record("R", id="long", c=branches), [step])
    assert not run.binding.problems
    assert run.value({"id": 1, "c": {"a": 2, "b": 3}})["c"]["b"] == 3
    assert run.message({"id": 1, "c": 1.5}) in ("NOT_AN_OBJECT", "INVALID_EXTRACT_BASE_FIELD_TYPE")


def test_a_step_that_suits_no_branch_is_refused():
    run = Run(record("R", id="long", c=["null", "double", "string"]), [add("c.new", "id")])
    assert [problem.error.code for problem in run.binding.problems] == ["NOT_AN_OBJECT"]


def test_a_parent_that_a_later_step_enters_stays_required_below_a_nested_keep():
    schema, kept = record("R", id="long", c=INNER), record("Inner", a="long")
    assert Run(schema, [KEEP, replace("c.a", "_value")]).fields["c"]["type"] == kept
    assert Run(schema, [KEEP]).fields["c"]["type"] == ["null", kept]


def test_a_branch_that_a_nested_keep_empties_stays_out_of_the_union():
    schema = record("R", id="long", c=["double", "null", INNER])
    assert Run(schema, [KEEP, remove("c.b")]).fields["c"]["type"] == ["null", record("Inner", a="long")]


def test_a_nested_keep_finds_keys_in_a_map_that_has_a_parents_name():
    tags = {"type": "map", "values": "long"}
    run = Run(record("R", id="long", c=record("C", c=tags, a="long")), [KEEP, replace("c.a", "_value")])
    assert run.value({"id": 1, "c": {"c": {"ab": 1, "x": 2}, "a": 3}})["c"] == {"c": {"ab": 1}, "a": 3}


def test_the_changelogs_expression_keeps_the_digests_of_a_fixed_uuid():
    uuid = {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}
    old = "unhex(replace(id, '-', ''))"
    steps = [
        add("pseudonym", f"pseudonym({old})"),
        add("sha2", f"sha2({old}, 256)"),
        replace("id", old),
        {"field_mapper": {"fields": ["id"], "into": "md5", "hash": "md5"}},
    ]
    assert Run(record("R", id=uuid), steps).value(bytes(range(240, 256))) == {
        "pseudonym": "69232d2f4bedcfd0ebae3da7896dc1a1",
        "sha2": "96053d1a0f5e0b02950c81282738484c5d28c6e250e8ad0315fe1d38cf0473a5",
        "md5": "5c13960167b276279f5d204860e73b43",
    }
