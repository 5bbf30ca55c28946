"""`merge` and `flatten`, and the rules around them."""

import json

import pytest

from tests.offline import batch, engine, mistakes, result, sent

FLATTEN = {"flatten": {}}


def through(steps, record):
    return result({"steps": steps}, record)


def text(record):
    return record if isinstance(record, str) else json.dumps(record, separators=(",", ":"))


@pytest.mark.parametrize(
    ("options", "record", "expected"),
    [
        ({}, {"a": 1, "m": {"b": 2, "c": {"d": 3}}, "z": 4}, {"a": 1, "b": 2, "c": {"d": 3}, "z": 4}),
        ({"prefix": "m_"}, {"b": 1, "M": {"b": 2}}, {"b": 1, "m_b": 2}),
        ({}, {"m": {"m": 1}}, {"m": 1}),
        ({}, {"a": 1, "m": None}, {"a": 1}),
        ({}, {"a": 1}, {"a": 1}),
        ({}, {"m": [{"a": 1}]}, "NOT_AN_OBJECT"),
        ({}, {"a": None, "m": {"a": None}}, "NAME_TAKEN"),
        ({}, {"m": {"a": 2}, "a": 1}, "NAME_TAKEN"),
        ({"overwrite": True}, {"a": 1, "m": {"a": 2, "z": 3}, "z": 4}, {"a": 2, "z": 3}),
        ({"field": "legs.m"}, {"legs": [{"m": {"a": 1}}, {"b": 2}]}, {"legs": [{"a": 1}, {"b": 2}]}),
    ],
)
def test_merge(options, record, expected):
    assert through([{"merge": {"field": "m", **options}}], record) == text(expected)


@pytest.mark.parametrize(
    ("options", "record", "expected"),
    [
        (
            {},
            '{"a":{"b":{"c":1.50},"d":null},"e":[{"f":{"g":1}}]}',
            '{"a_b_c":1.50,"a_d":null,"e":[{"f":{"g":1}}]}',
        ),
        ({"separator": "."}, {"a": {"b": 1}, "c": {}}, {"a.b": 1}),
        ({"field": "a"}, {"a": {"b": {"c": 1}}, "d": {"e": 2}}, {"a_b_c": 1, "d": {"e": 2}}),
        ({"field": "legs.gps"}, {"legs": [{"gps": {"lat": 1}}, {}]}, {"legs": [{"gps_lat": 1}, {}]}),
        ({}, {"a": {"b": 1}, "a_b": 1}, "NAME_TAKEN"),
        ({}, {"a_b": {"c": None}, "a": {"b_c": None}}, "NAME_TAKEN"),
        ({"field": "a"}, {"a_b": 1, "a": {"b": 1}}, "NAME_TAKEN"),
    ],
)
def test_flatten(options, record, expected):
    assert through([{"flatten": options}], record) == text(expected)


def test_flat_names_cannot_fill_the_memory():
    assert through([FLATTEN], {"n" * 100_000: dict.fromkeys(map(str, range(1000)), 1)}) == "LIMIT_EXCEEDED"


def remove(**criteria):
    return {"field_remover": {"remove": criteria}}


def hide(field):
    return {"field_replacer": {"field": field, "value": None}}


USER = {"user": {"email": "a@b.c", "debug_x": 1}}
MERGE, OVERWRITE = ({"merge": {"field": "user", "overwrite": overwrite}} for overwrite in (False, True))
ENTRIES = {"explode": {"field": "user"}}
MAKE_USER = {"field_adder": {"field": "user", "expression": "named_struct('email', line)"}}
LINE = {"line": "a@b.c"}
ERASE = {"delete_record": {"field": "email", "value": "a@b.c"}}
HIDE_EMAILS = {"field_replacer": {"fields": {"suffixes": ["email"]}, "value": None}}


@pytest.mark.parametrize(
    ("steps", "record"),
    [
        ([FLATTEN, hide("user.email")], USER),
        ([FLATTEN, remove(names=["user"])], USER),
        ([FLATTEN, remove(names=["*.email"])], USER),
        ([FLATTEN, remove(prefixes=["debug_"])], USER),
        ([FLATTEN, remove(suffixes=["ser"])], USER),
        ([FLATTEN, {"field_replacer": {"fields": {"regexes": ["email"]}, "value": None}}], USER),
        ([FLATTEN, {"delete_record": {"field": "user.email", "value": "a@b.c"}}], USER),
        ([FLATTEN, {"filter": "user.email IS NULL"}], USER),
        ([FLATTEN, hide("trip.legs.gps")], {"trip": {"legs": [{"gps": 1}]}}),
        ([FLATTEN, hide("user_email")], {"user": [{"email": "a@b.c"}]}),
        ([FLATTEN, hide("user_email")], {"user": '{"email":"a@b.c"}'}),
        ([{"flatten": {"separator": "."}}, hide("user_email")], USER),
        ([hide("user_email"), FLATTEN], USER),
        ([{"merge": {"field": "user", "prefix": "u_"}}, hide("email")], USER),
        ([{"merge": {"field": "user", "prefix": "u_"}}, remove(prefixes=["debug_"])], USER),
        ([{"merge": {"field": "user"}}, remove(prefixes=["user"])], USER),
        ([{"merge": {"field": "user"}}, hide("user_id")], {"user": {"userId": 7}}),
        ([{"merge": {"field": "user_info"}}, hide("email")], {"userInfo": {"email": "a@b.c"}}),
        ([{"when": "true", "merge": {"field": "user"}}, hide("user.email")], USER),
        ([FLATTEN, hide("user_id")], {"userId": 7}),
        ([hide("email"), MERGE], USER),
        ([remove(names=["email"]), MERGE], USER),
        ([hide("u_email"), {"merge": {"field": "user", "prefix": "u_"}}], USER),
        ([{"delete_record": {"field": "email", "value": "a@b.c"}}, MERGE], USER),
        ([{"when": "debug_x = 1", **hide("pin")}, MERGE], {"pin": 7, **USER}),
        ([hide("email"), OVERWRITE], {"email": "x", **USER}),
        ([{"delete_record": {"field": "email", "value": "a@b.c"}}, OVERWRITE], {"email": "x", **USER}),
        ([{"when": "false", **MERGE}, hide("email")], USER),
        ([{"when": "false", **FLATTEN}, hide("user_email")], USER),
        ([ENTRIES, MERGE, hide("email")], USER),
        ([ENTRIES, FLATTEN, hide("user_email")], USER),
        ([remove(prefixes=["user_"]), FLATTEN], USER),
        ([remove(suffixes=["_email"]), FLATTEN], USER),
        ([{"field_replacer": {"fields": {"regexes": ["user.email"]}, "value": None}}, FLATTEN], USER),
        ([remove(prefixes=["u_"]), {"merge": {"field": "user", "prefix": "u_"}}], USER),
        ([{"field_remover": {"remove": {"prefixes": ["debug_"]}, "nested": False}}, MERGE], USER),
        ([remove(names=["email"]), MAKE_USER, MERGE], LINE),
        ([hide("email"), MAKE_USER, MERGE], LINE),
        ([HIDE_EMAILS, MAKE_USER, MERGE], LINE),
        ([ERASE, MAKE_USER, MERGE], LINE),
        ([ERASE, MAKE_USER, MERGE, hide("email")], LINE),
        ([hide("user_email"), MAKE_USER, FLATTEN], LINE),
        (
            [
                hide("email"),
                {"field_replacer": {"field": "user", "expression": "named_struct('email', _value)"}},
                MERGE,
            ],
            {"user": "a@b.c"},
        ),
        ([remove(names=["email"]), {"field_renamer": {"u": "user"}}, MERGE], {"u": USER["user"]}),
        ([hide("email"), {"parse_json": {"field": "user"}}, MERGE], {"user": '{"email":"a@b.c"}'}),
        ([hide("geo.lat"), {"field_renamer": {"u": "user"}}, MERGE], {"u": {"geo": {"lat": 1}}}),
        ([hide("email"), MERGE], {"email": "x", "user": {"Email": "a@b.c"}}),
        ([hide("Email"), MERGE], {"email": "x", "user": {"Email": "a@b.c"}}),
        ([remove(names=["email"]), MERGE], {"email": "x", "user": {"EMAIL": "a@b.c"}}),
        ([hide("user_email"), FLATTEN], {"User_Email": "x", **USER}),
        ([hide("user.value"), ENTRIES], USER),
        ([remove(names=["user.key"]), ENTRIES], USER),
        ([hide("user.value.email"), ENTRIES], {"user": {"ann": {"email": "a@b.c"}}}),
        ([hide("u.value"), {"field_renamer": {"u": "user"}}, ENTRIES], {"u": USER["user"]}),
        ([hide("value"), ENTRIES, MERGE], USER),
    ],
)
def test_a_rule_never_misses_a_field_that_gets_another_name(steps, record):
    assert through(steps, record) == "RULE_WOULD_MISS"


@pytest.mark.parametrize(
    ("steps", "record", "expected"),
    [
        ([FLATTEN, hide("user_email")], USER, {"user_email": None, "user_debug_x": 1}),
        ([FLATTEN, remove(contains=["debug_"])], USER, {"user_email": "a@b.c"}),
        ([FLATTEN, remove(names=["user"], prefixes=["user_"])], USER, {}),
        ([FLATTEN, hide("legs.gps")], {"legs": [{"gps": 1}]}, {"legs": [{"gps": None}]}),
        ([FLATTEN, hide("`user`")], USER, {"user_email": "a@b.c", "user_debug_x": 1}),
        ([hide("user.email"), FLATTEN], USER, {"user_email": None, "user_debug_x": 1}),
        ([{"merge": {"field": "user"}}, remove(names=["email"], prefixes=["debug_"])], USER, {}),
        ([remove(names=["id"]), {"merge": {"field": "user"}}], {"id": 1, "user": {"id": 2}}, {"id": 2}),
        ([hide("`email`"), MERGE], USER, USER["user"]),
        ([hide("user.email"), hide("email"), OVERWRITE], {"email": 1, **USER}, {"email": None, "debug_x": 1}),
        ([{"field_adder": {"field": "email", "value": "none"}}, OVERWRITE], USER, USER["user"]),
        (
            [ENTRIES, MERGE, {"when": "key = 'email'", **hide("value")}],
            {"user": {"email": "a@b.c"}},
            {"key": "email", "value": None},
        ),
        ([HIDE_EMAILS, FLATTEN], USER, {"user_email": None, "user_debug_x": 1}),
        ([{"when": "false", **HIDE_EMAILS}, MERGE], USER, USER["user"]),
        (
            [remove(suffixes=["_email"]), hide("user.email"), FLATTEN],
            USER,
            {"user_email": None, "user_debug_x": 1},
        ),
        ([remove(prefixes=["user_"]), FLATTEN, remove(prefixes=["user_"])], USER, {}),
        ([hide("email"), MAKE_USER, MERGE, {"field_remover": {"keep": {"names": ["line"]}}}], LINE, LINE),
        ([hide("`email`"), MAKE_USER, MERGE], LINE, {**LINE, "email": "a@b.c"}),
        (
            [hide("geo.lat"), {"field_renamer": {"u": "user"}}, MERGE],
            {"u": {"geo": {"n": 1}}},
            {"geo": {"n": 1}},
        ),
        ([ERASE, remove(names=["email"]), MERGE], {"email": "x", **USER}, USER["user"]),
        ([hide("user.value"), ENTRIES], {"user": [{"value": 1}]}, {"user": {"value": None}}),
        (
            [hide("`user`.`value`"), ENTRIES],
            {"user": {"value": 1}},
            {"user": {"key": "value", "value": None}},
        ),
        ([FLATTEN, {"filter": "user_email IS NOT NULL"}], {"user": {"email": 1}}, {"user_email": 1}),
    ],
)
def test_a_rule_takes_a_field_under_the_name_that_it_has(steps, record, expected):
    assert through(steps, record) == text(expected)


@pytest.mark.parametrize(
    "below",
    [
        [HIDE_EMAILS],
        [FLATTEN, HIDE_EMAILS],
        [MERGE, {"field_remover": {"remove": {"prefixes": ["email"]}, "nested": False}}],
    ],
)
def test_no_pattern_misses_a_field_that_has_become_an_entry(below):
    assert through([ENTRIES, *below], USER) == "NOT_AN_ARRAY"


def test_a_rule_on_a_merged_object_is_refused():
    [mistake] = mistakes({"steps": [{"merge": {"field": "user", "prefix": "u_"}}, hide("user.email")]})
    assert "has put the fields of user in its place; write u_email" in mistake


def test_flat_names_are_right_however_many_there_have_been():
    records = [{f"o{number % 7}": {f"{number:0300}": {"a": number}}} for number in range(1_000)]
    written = sent(engine({"steps": [FLATTEN]}).process(batch(records)))["out"]
    assert [json.loads(value) for _, value in written] == [
        {f"o{number % 7}_{number:0300}_a": number} for number in range(1_000)
    ]
