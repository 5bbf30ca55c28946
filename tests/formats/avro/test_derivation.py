"""The output's schema follows from the steps."""

import json
from decimal import Decimal

import pytest

from tests.formats.avro.support import Run, add, body, logical, read, record, remove, replace
from tests.offline import batch, sent
from worker.engine.schema_checks import check_schemas
from worker.records.errors import SetupError

MONEY = logical("bytes", "decimal", precision=6, scale=2)


def test_a_removed_field_leaves_the_schema_and_all_else_is_as_it_was():
    schema = record(
        "Reading",
        day=logical("int", "date"),
        id=logical("string", "uuid"),
        at=(logical("long", "timestamp-micros"), {"aliases": ["time"], "order": "ignore"}),
        pin="string",
        price=(MONEY, {"doc": "In euros."}),
        gain=("int", {"default": 4}),
        state={"type": "enum", "name": "State", "symbols": ["ON", "OFF"], "default": "OFF"},
        text={"type": "string", "avro.java.string": "String"},
    ) | {"namespace": "plant", "doc": "One reading.", "aliases": ["Old"], "owner": "team"}
    expected = schema | {"fields": [field for field in schema["fields"] if field["name"] != "pin"]}
    assert Run(schema, [remove("pin")]).schema == expected


@pytest.mark.parametrize(
    ("before", "expression", "after"),
    [
        ("int", "x * 100", "int"),
        ("int", "x * 100L", "long"),
        ("int", "x / 2", "double"),
        ("float", "-x", "float"),
        ("long", "string(x)", "string"),
        ("string", "try_cast(x AS int)", ["null", "int"]),
        (["double", "null"], "x * 2", ["double", "null"]),
        (["int", "long"], "x + 1", "long"),
        (MONEY, "x * 2", logical("bytes", "decimal", precision=8, scale=2)),
        (logical("long", "timestamp-millis"), "to_date(x)", logical("int", "date")),
        (logical("string", "uuid"), "upper(x)", "string"),
        ("string", "split(x, ',')", {"type": "array", "items": ["null", "string"]}),
    ],
)
def test_a_replaced_field_takes_its_expressions_type(before, expression, after):
    run = Run(record("R", x=(before, {"doc": "stays"})), [replace("x", expression)])
    assert (run.fields["x"]["type"], run.fields["x"]["doc"]) == (after, "stays")


def test_a_nulled_field_becomes_nullable_and_keeps_its_default():
    nulls = {"field_replacer": [{"field": name, "value": None} for name in "abc"]}
    run = Run(
        record("R", a="string", b=("int", {"default": 4}), c=(["int", "null"], {"default": 3})), [nulls]
    )
    assert run.schema["fields"] == [
        {"name": "a", "type": ["null", "string"], "default": None},
        {"name": "b", "type": ["int", "null"], "default": 4},
        {"name": "c", "type": ["int", "null"], "default": 3},
    ]
    assert run.value({"a": "x", "b": 1, "c": 2}) == {"a": None, "b": None, "c": None}


def test_new_fields_have_defaults_and_names_stay_the_same():
    schema = record("R", id="string", n="int")
    steps = [
        {"field_mapper": {"fields": ["id"], "into": "digest", "hash": "md5"}},
        add("meta.twice", "n * 2"),
    ]
    run = Run(schema, steps)
    meta = record("Meta", twice=(["null", "int"], {"default": None})) | {"namespace": ""}
    assert run.schema == Run(schema, steps).schema
    assert run.fields["digest"] == {"name": "digest", "type": ["null", "string"], "default": None}
    assert run.fields["meta"] == {"name": "meta", "type": ["null", meta], "default": None}
    assert run.value({"id": "abcdef", "n": 2})["digest"] == "e80b5017098950fc58aad83c8c14978e"


def test_a_null_has_its_fields_type():
    run = Run(record("R", x=["null", "double"]), [add("y", "string(coalesce(x, 1))")])
    assert run.value({"x": None})["y"] == "1.0"


def test_a_field_of_a_null_parent_has_its_type_too():
    run = Run(record("R", site=["null", record("Site", id="long")]), [add("y", "coalesce(site.id, 0)")])
    assert run.fields["y"]["type"] == ["null", "long"]
    assert run.value({"site": None})["y"] == 0


def test_a_value_from_an_optional_parent_makes_its_field_nullable():
    schema = record("R", a=["null", record("A", v="int")], b=["null", record("B", v="int")])
    assert Run(schema, [replace("a.v", "b.v")]).value({"a": {"v": 1}, "b": None}) == {
        "a": {"v": None},
        "b": None,
    }
    assert Run(schema, [replace("a.v", "_value + 1")]).schema == schema


def test_one_use_of_a_shared_type_changes_and_the_other_does_not():
    address = record("Address", city="string", zip="string")
    run = Run(record("p.Person", home=address, work="Address"), [remove("home.zip")])
    place = {"city": "Lyon", "zip": "69001"}
    assert run.value({"home": place, "work": place}) == {"home": {"city": "Lyon"}, "work": place}
    assert run.fields["work"]["type"] == address
    assert run.fields["home"]["type"] == record("Address", city="string") | {"namespace": "p.home"}


def test_a_default_loses_the_removed_field_too():
    site = (record("Site", city="string", zip="string"), {"default": {"city": "Lyon", "zip": "69001"}})
    assert Run(record("R", site=site), [remove("site.zip")]).fields["site"]["default"] == {"city": "Lyon"}


TREE = record("Node", n="int", debug_x="string", children={"type": "array", "items": "Node"})


def tree(depth, **fields):
    return {"n": depth, **fields, "children": [tree(depth - 1, **fields)] if depth else []}


def test_a_pattern_reaches_all_through_a_recursive_type():
    run = Run(TREE, [remove(prefixes=["debug_"])])
    assert run.schema == record("Node", n="int", children={"type": "array", "items": "Node"})
    assert run.value(tree(30, debug_x="secret")) == tree(30)


def test_a_name_reaches_one_level_of_a_recursive_type():
    value = tree(3, debug_x="kept below")
    assert Run(TREE, [remove("debug_x")]).value(value) == {"n": 3, "children": value["children"]}


def test_a_nested_keep_reaches_all_through_a_recursive_type():
    run = Run(TREE, [{"field_remover": {"keep": {"prefixes": ["n"]}, "nested": True}}])
    assert "debug_x" not in json.dumps(run.schema)
    assert run.value(tree(1, debug_x="secret")) == {"n": 1, "children": [{"n": 0, "children": None}]}


def test_a_unions_branch_stays_even_when_its_records_become_alike():
    schema = record("R", e=[record("Open", n="int", by="string"), record("Shut", n="int")])
    assert Run(schema, [remove("e.by")]).message(b"\x02\x0e")[5:] == b"\x02\x0e"
    assert Run(schema, [remove("e.by")]).message(b"\x00\x0e\x02x")[5:] == b"\x00\x0e"


def test_steps_treat_a_maps_entries_as_fields():
    schema = record("R", tags={"type": "map", "values": "string"})
    run = Run(schema, [remove("tags.pin", prefixes=["debug_"]), add("who", "tags['owner']")])
    assert run.value({"tags": {"pin": "1", "debug_a": "2", "k": "3"}}) == {"tags": {"k": "3"}, "who": None}
    assert run.fields["tags"] == schema["fields"][0]


def test_a_field_removed_from_one_element_is_null_there_and_not_its_default():
    legs = {"type": "array", "items": record("Leg", gps=("int", {"default": 9}))}
    run = Run(record("R", legs=legs), [remove("legs[0].gps")])
    assert run.value({"legs": [{"gps": 1}, {"gps": 2}]}) == {"legs": [{"gps": None}, {"gps": 2}]}


def test_a_lookups_fields_are_in_the_schema(tmp_path):
    (tmp_path / "sites.csv").write_text("id,city,height\n4,Lyon,173\n")
    lookup = {
        "file": str(tmp_path / "sites.csv"),
        "by": "id",
        "match": "n",
        "into": "site",
        "types": {"height": "int"},
    }
    run = Run(record("R", n="int"), [{"lookup": lookup}, remove("site.id"), add("high", "site.height > 100")])
    assert run.value({"n": 4}) == {"n": 4, "site": {"city": "Lyon", "height": 173}, "high": True}
    assert run.value({"n": 5}) == {"n": 5, "site": None, "high": None}


def test_each_record_is_read_with_its_own_writers_schema():
    run = Run(record("R", a="int", b="int"), outputs=[{"topic": "out", "format": "json"}])
    other = run.register(record("R", b="int", a="int"))
    outcome = run.engine.process(batch([run.prefix + b"\x02\x04", other + b"\x02\x04"]))
    assert [value for _, value in sent(outcome)["out"]] == [b'{"a":1,"b":2}', b'{"b":1,"a":2}']


def test_a_type_that_is_filtered_out_need_not_suit_the_steps():
    run = Run(record("R", kind="string", x="boolean"), [{"filter": "kind = 'number'"}, replace("x", "x + 1")])
    assert run.message({"kind": "flag", "x": True}) is None
    assert run.message({"kind": "number", "x": True}) == "DATATYPE_MISMATCH"


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (
            replace("x", "x + 1"),
            r"step 1 \(field_replacer\) does not suit the input's schema.*DATATYPE_MISMATCH",
        ),
        (add("rack-id", "1"), "'rack-id' cannot be the name of an Avro field"),
        (add("span", "INTERVAL 1 DAY"), "Avro has no type for INTERVAL DAY"),
    ],
)
def test_mistakes_are_found_before_any_record(step, problem):
    run = Run(record("R", x="boolean"), [step])
    with pytest.raises(SetupError, match=problem):
        check_schemas(run.engine.plan.pipeline, run.engine.codecs)


@pytest.mark.parametrize(
    ("strategy", "subject"), [("topic", "out-value"), ("record", "p.R"), ("topic_record", "out-p.R")]
)
def test_subjects_are_named_by_the_strategy(strategy, subject):
    run = Run(record("p.R", n="int"), subject_strategy=strategy)
    message = run.message({"n": 1})
    assert run.registry.latest(subject) == int.from_bytes(message[1:5])


def test_a_struct_key_is_avro_and_the_same_for_a_record_and_its_tombstone():
    key_schema = record("Id", id="long", region=["null", "string"])
    key = {"expression": "named_struct('id', _kafka.key.id + 1, 'region', _kafka.key.region)"}
    run = Run(record("R", n="int"), input={"key_format": "avro"}, key=key)
    given = run.register(key_schema, "in-key") + body(key_schema, {"id": 6, "region": None})
    [(first, _), (second, tombstone)] = sent(
        run.engine.process(batch([run.prefix + b"\x02", None], [given] * 2))
    )["out"]
    assert (first, tombstone) == (second, None)
    assert read(run.schema_of(first), first[5:]) == {"id": 7, "region": None}


def test_expressions_see_a_decimal_and_its_bytes_stay():
    run = Run(record("R", price=["null", MONEY]), [add("seen", "string(price)")])
    assert run.value(b"\x02\x04\xfb\x2e") == {"price": Decimal("-12.34"), "seen": "-12.34"}
    assert run.message(b"\x02\x06\xff\xfb\x2e")[5:10] == b"\x02\x06\xff\xfb\x2e"


@pytest.mark.parametrize("expression", ["part", "coalesce(part, part)", "array(part)[0]"])
def test_a_copy_of_a_record_keeps_the_branches_of_its_union(expression):
    part = record("Part", v=["int", "string", record("Deep", b="boolean")])
    run = Run(record("R", part=part), [add("copy", expression)])
    for v in (7, "7", {"b": True}):
        assert run.value({"part": {"v": v}})["copy"] == {"v": v}


def test_what_an_expression_puts_beside_a_unions_values_is_in_the_schema():
    run = Run(
        record("R", all={"type": "array", "items": ["null", "int", "boolean"]}),
        [add("first", "coalesce(all[0], 'none')")],
    )
    assert [run.value({"all": [each]})["first"] for each in (7, True, None)] == [7, True, "none"]


def test_a_parent_that_a_nested_keep_leaves_in_only_some_records_can_be_written_to():
    tags = {"type": "map", "values": "string"}
    schema = record(
        "R", outer=record("Outer", first=record("First", tags=tags), second=record("Second", tags=tags))
    )
    keep = {"field_remover": {"keep": {"prefixes": ["a"]}, "nested": True}}
    run = Run(schema, [keep, add("outer.first.n", "1"), replace("outer.second.n", "2")])
    value = {"outer": {"first": {"tags": {"x": "1"}}, "second": {"tags": {"a": "2"}}}}
    assert run.value(value) == {"outer": {"first": {"tags": None, "n": 1}, "second": {"tags": {"a": "2"}}}}


def test_a_map_entry_that_is_made_after_a_nested_keep_need_not_be_like_the_others():
    schema = record("R", c={"type": "map", "values": record("Entry", a="int", b="int")})
    run = Run(schema, [{"field_remover": {"keep": {"prefixes": ["a"]}, "nested": True}}, add("c.a.id", "1")])
    result = run.value({"c": {"ab": {"a": 2, "b": 3}, "x": {"a": 4, "b": 5}}})
    found = {
        key: {name: n for name, n in entry.items() if n is not None} for key, entry in result["c"].items()
    }
    assert found == {"ab": {"a": 2, "b": 3}, "x": {"a": 4}, "a": {"id": 1}}


def test_a_star_reaches_every_field_and_every_entry():
    user = record("User", pin="string", n="int")
    schema = record(
        "R", pair=record("Pair", a=user, b=["null", "User"]), all={"type": "map", "values": "User"}
    )
    run = Run(schema, [remove("pair.*.pin", "all.*.pin"), replace("all.*.n", "_value + _parent.n + 1L")])
    one = {"pin": "CANARY", "n": 1}
    assert "pin" not in json.dumps(run.schema)
    assert run.value({"pair": {"a": one, "b": one}, "all": {"k": one}}) == {
        "pair": {"a": {"n": 1}, "b": {"n": 1}},
        "all": {"k": {"n": 3}},
    }


def test_the_choices_of_different_steps_do_not_multiply():
    fields = {f"f{n}": ["null", record(f"F{n}", v="int")] for n in range(40)}
    run = Run(record("R", **fields), [replace(f"f{n}.v", f"f{(n + 1) % 40}.v + _value") for n in range(40)])
    value = {name: {"v": 1} if n % 3 else None for n, name in enumerate(fields)}
    assert [run.value(value)[name] for name in ("f0", "f1", "f2")] == [None, {"v": 2}, {"v": None}]
