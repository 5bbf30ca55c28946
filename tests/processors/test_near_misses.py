"""A near miss is a miss, and a field whose name differs only in letter case keeps its own value."""

import json

import pytest

from tests.offline import SECRET, batch, engine, load, mistakes, sent
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.formats.json.pruning import PruningReader
from worker.formats.json.sparse import SparseReader
from worker.planning.services import Services
from worker.tables.table import Tables

MISS = "RULE_WOULD_MISS"
RULES = [
    "field_remover: {remove: {names: ['PATH']}}",
    "field_replacer: {field: 'PATH', value: null}",
    "field_replacer: {field: 'PATH', expression: pseudonym(_value)}",
    "field_adder: {field: h, expression: 'pseudonym(PATH)'}",
    "field_mapper: {fields: ['PATH'], into: h, hash: keyed}",
    "field_encryptor: {fields: ['PATH'], subject: n, keys: keys}",
    "delete_record: {field: 'PATH', value: CANARY}",
    "delete_record: {condition: \"PATH = 'CANARY'\"}",
]
ROW = {"email": "CANARY", "user": {"pin": "CANARY"}}
ENVELOPE = '{"schema":{"type":"string"},"payload":"u7"}'


def outcome(steps, record, key=None, more=""):
    """The record that leaves, None, or the failure. Every reader agrees, before and after it knows the names."""
    text = "steps:\n" + "".join(f"- {step}\n" for step in ([steps] if isinstance(steps, str) else steps))
    pipeline, found = load(text + more), []
    for reader in (None, SparseReader, PruningReader):
        services = Services(SECRET, tables=Tables(), keys=ThrowawayKeys(repeatable=True).source)
        running = Engine(pipeline, services, projects=bool(reader))
        if reader:
            running.codecs.projecting = reader(running.projection, None)
        found.append([running.process(batch([record], [key])) for _ in range(2)])
    assert found[0] == found[1] == found[2]
    if failures := found[0][0].failures:
        assert "CANARY" not in failures[0].message
        return f"{failures[0].error}: {failures[0].message}"
    return next((json.loads(value) for _, value in sent(found[0][0]).get("out", ())), None)


def passes(steps, record, **options):
    return isinstance(outcome(steps, record, **options), dict)


def is_missed(steps, record, advice="", **options):
    got = outcome(steps, record, **options)
    return isinstance(got, str) and got.startswith(MISS) and advice in got


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("path", "record", "advice"),
    [
        ("user_id", {"userId": "CANARY"}, "separators"),
        ("userId", {"USER-ID": "CANARY"}, "separators"),
        ("user_id", {"user.id": "CANARY"}, "separators"),
        ("a.user_id", {"a": {"User Id": "CANARY"}}, "`a`.`user_id`"),
        ("user_info.zip_code", {"user_info": {}, "userInfo": {"zipCode": "CANARY"}}, "separators"),
        ("user_id", {"schema": {}, "payload": {"userId": "CANARY"}}, "separators"),
        ("email", {"before": None, "after": ROW, "op": "c"}, "unwrap: debezium"),
        ("user.pin", {"before": ROW, "after": None, "op": "d"}, "unwrap: debezium"),
        ("email", {"after": json.dumps(ROW), "source": {}}, "unwrap: debezium"),
        ("e_mail", {"after": ROW, "op": "c"}, "unwrap: debezium"),
        ("data.email", {"data": {"after": ROW, "op": "c"}}, "change event"),
        ("email", {"schema": {}, "payload": {"after": ROW, "op": "c"}}, "change event"),
    ],
)
def test_a_near_miss_fails_the_record_unless_the_name_is_in_backticks(rule, path, record, advice):
    record = {"n": 1, **record}
    assert is_missed(rule.replace("PATH", path), record, advice)
    assert passes(rule.replace("PATH", ".".join(f"`{name}`" for name in path.split("."))), record)


@pytest.mark.parametrize(
    ("selection", "record", "left"),
    [
        ("remove: {names: [user_id]}", {"user_id": 1, "userId": 2}, {"userId": 2}),
        ("remove: {names: [a.user_id]}", {"a": {"userId": 2, "user_id": 1}}, {"a": {"userId": 2}}),
        ("remove: {names: [user_id]}", {"user_ids": 1, "a": {"userId": 2}}, None),
        ("remove: {names: [user_info.pin]}", {"userInfo": {"n": 1}}, None),
        ("remove: {names: ['a.`user_id`']}", {"a": {"userId": 1}}, None),
        ("remove: {names: [user_id, userId]}", {"userId": 1}, {}),
        ("remove: {names: [user_id], regexes: ['user.*']}", {"userId": 1}, {}),
        ("remove: {names: [email]}", {"email": 1, "op": "c", "after": ROW}, {"op": "c", "after": ROW}),
        ("remove: {names: [email]}", {"after": ROW}, None),
        ("remove: {names: [email]}", {"op": "c", "after": {"n": 1}}, None),
        ("remove: {names: [email, after]}", {"op": "c", "after": ROW}, {"op": "c"}),
        ("remove: {names: [transaction]}", {"op": "c", "after": {"transaction": 1}}, None),
        ("keep: {names: [user_id, email]}", {"userId": 1, "op": "c", "after": ROW}, {}),
    ],
)
def test_it_is_no_miss_if_the_field_is_there_or_the_other_is_taken(selection, record, left):
    assert outcome(f"field_remover: {{{selection}}}", record) == (record if left is None else left)


def test_the_other_name_must_be_taken_for_the_same_end_and_for_every_output():
    remove, delete, record = RULES[0], RULES[6], {"userId": "x"}
    for rule in (remove, delete):
        assert passes([rule.replace("PATH", "user_id"), rule.replace("PATH", "userId")], record)
        assert passes(["field_renamer: {userId: user_id}", rule.replace("PATH", "user_id")], {"user_id": "x"})
    assert is_missed([delete.replace("PATH", "user_id"), remove.replace("PATH", "userId")], record)
    assert is_missed([remove.replace("PATH", "user_id"), delete.replace("PATH", "userId")], record)
    outputs = f"outputs: [{{topic: out, steps: [{remove.replace('PATH', 'userId')}]}}, {{topic: other}}]"
    assert is_missed(remove.replace("PATH", "user_id"), record, more=outputs)


UPDATE = {"n": 1, "op": "u", "before": {"email": "CANARY"}, "after": {"email": "x"}}
DELETE = UPDATE | {"op": "d", "after": None}


@pytest.mark.parametrize("rule", [*RULES[:3], *RULES[5:]])
def test_a_rule_on_after_does_not_let_before_out(rule):
    on_after, on_before = (rule.replace("PATH", f"{row}.email") for row in ("after", "before"))
    assert is_missed(on_after, DELETE, "before.email")
    assert is_missed(rule.replace("PATH", "data.after.email"), {"n": 1, "data": DELETE}, "data.before.email")
    assert (passes if "delete" in rule else is_missed)(on_after, UPDATE)
    assert passes(on_after, UPDATE | {"before": None})
    assert passes(rule.replace("PATH", "`after`.email"), DELETE)
    assert "CANARY" not in json.dumps(outcome([on_after, on_before], DELETE))
    assert not is_missed([on_after, on_before], DELETE)


@pytest.mark.parametrize(
    "other",
    [
        "unwrap: debezium",
        "field_remover: {keep: {names: [after]}}",
        "field_remover: {remove: {names: [before]}}",
    ],
)
def test_before_is_no_miss_where_it_does_not_leave(other):
    assert passes([RULES[2].replace("PATH", "after.email"), other], UPDATE)


@pytest.mark.parametrize(("expression", "fails"), [("upper(_value)", False), ("left(_value, 1)", True)])
def test_before_matters_only_to_a_rule_that_takes_something_away(expression, fails):
    rule = f"field_replacer: {{field: after.email, expression: '{expression}'}}"
    assert (is_missed if fails else passes)(rule, UPDATE)


def test_the_encryptors_subject_is_not_missed_either():
    rule = "field_encryptor: {fields: [name], subject: user_id, keys: keys}"
    assert is_missed(rule, {"userId": 7, "name": "CANARY"}, "separators")


def test_each_element_of_an_array_needs_the_field():
    assert is_missed(RULES[0].replace("PATH", "a.user_id"), {"a": [{"user_id": 1}, {"userId": 2}]})


def test_a_step_that_brings_the_value_to_the_rule_does_not_miss_either():
    assert is_missed(["field_renamer: {user_id: u}", RULES[2].replace("PATH", "u")], {"userId": 1})
    assert passes("field_renamer: {user_id: u}", {"userId": 1})


def test_a_name_that_a_step_above_makes_counts_too():
    steps = ["field_renamer: {'a[0]': userId}", RULES[0].replace("PATH", "user_id")]
    assert is_missed(steps, {"a": [1]})
    assert outcome(steps, {"a": [1], "user_id": 2}) == {"a": [], "userId": 1}


@pytest.mark.parametrize("reader", [SparseReader, PruningReader])
def test_other_records_still_take_every_shortcut(reader):
    steps = [{"field_remover": {"remove": {"names": ["user_id", "zip_code", "zipCode"]}}}]
    running = engine({"steps": steps})
    record = json.dumps({"user_id": 1, "zipCode": 2, "before": "9f2c", "after": None, "op": "push"})
    running.process(batch([record]))
    sparse = reader(running.projection, None)
    sparse.read(record.encode())
    assert sparse.pending == 0


def test_separators_count_where_letter_case_does():
    rule, more = RULES[0].replace("PATH", "user_id"), "case_sensitive: true"
    assert is_missed(rule, {"userId": 1}, more=more)
    assert passes(rule, {"USER_ID": 1}, more=more)


@pytest.mark.parametrize(
    ("selection", "record", "fails"),
    [
        ("{prefixes: [debug_]}", {"site.debug_x": "CANARY"}, True),
        ("{prefixes: [debug_]}", {"a": [{"legs[0].debug_x": "CANARY"}]}, True),
        ("{suffixes: [_token]}, nested: false", {"auth_token.text": "CANARY"}, True),
        ("{regexes: [pin]}", {"card.pin": "CANARY"}, True),
        ("{prefixes: [debug_]}, nested: false", {"site.debug_x": 1}, False),
        ("{prefixes: [debug_], names: ['`site.debug_x`']}", {"site.debug_x": 1}, False),
        ("{prefixes: [debug_]}", {"site.nodebug_x": 1, "debug_a.b": 2}, False),
    ],
)
def test_a_pattern_does_not_miss_a_part_of_a_flat_name(selection, record, fails):
    check = is_missed if fails else passes
    assert check(f"field_remover: {{remove: {selection}}}", record)


@pytest.mark.parametrize(
    ("condition", "key", "fails"),
    [
        ("_kafka.key = 'u7'", ENVELOPE, True),
        ("lower(_kafka.key) LIKE 'u%'", ENVELOPE, True),
        ("_kafka.key IN ('u7', 'u8')", '"u7"', True),
        ("_kafka.key = '7'", "Struct{id=7}", True),
        ("_kafka.key = '7'", '{"id":7}', True),
        ("_kafka.key = '7'", '{"id":8}', False),
        ("get_json_object(_kafka.key, '$.payload') = 'u8'", ENVELOPE, False),
    ],
)
def test_a_delete_does_not_miss_a_text_key_that_wraps_its_value(condition, key, fails):
    rule = f"delete_record: {{condition: {json.dumps(condition)}}}"
    assert is_missed(rule, {}, "key_format", key=key) if fails else passes(rule, {}, key=key)


def test_nor_one_that_a_step_copies_for_it():
    steps = ["field_adder: {field: k, expression: _kafka.key}", "delete_record: {field: k, value: u7}"]
    assert is_missed(steps, {}, "key_format: connect-json", key=ENVELOPE)


@pytest.mark.parametrize(
    "rule", ["{field: _kafka.key.user_id, value: 7}", "{condition: _kafka.key.user_id = 7}"]
)
def test_nor_a_near_miss_in_the_key(rule):
    more = "input: {topic: in, key_format: json}"
    assert is_missed(f"delete_record: {rule}", {}, "separators", key={"userId": 7}, more=more)


TWINS = {"t": 1700000000, "T": 21.5}


@pytest.mark.parametrize(
    ("text", "record", "after"),
    [
        ("field_replacer: {field: T, expression: T * 2}", TWINS, {"t": 1700000000, "T": 43.0}),
        ("field_replacer: {field: T, expression: _value * 2}", TWINS, {"t": 1700000000, "T": 43.0}),
        ("field_replacer: {field: a.n, expression: _value * 2}", {"A": {"n": 1}, "a": {"n": 1}}, {"A": {"n": 1}, "a": {"n": 2}}),
        ("field_adder: {field: T, value: 0}", TWINS, {"t": 1700000000, "T": 0}),
        ("field_renamer: {T: celsius}", TWINS, {"t": 1700000000, "celsius": 21.5}),
        ("field_renamer: {T: a.celsius}", TWINS, {"t": 1700000000, "a": {"celsius": 21.5}}),
        ("field_renamer: {a.T: c}", {"a": TWINS}, {"a": {"t": 1700000000}, "c": 21.5}),
        ("field_renamer: {x: T}", {**TWINS, "x": 1}, {"t": 1700000000, "T": 1}),
        ("explode: {field: T, into: c}", {"t": 1, "T": [2]}, {"t": 1, "c": 2}),
        ("parse_json: {field: T}", {"t": "1", "T": "2"}, {"t": "1", "T": 2}),
        ("write_json: {field: T}", {"t": [1], "T": [2]}, {"t": [1], "T": "[2]"}),
        ("field_replacer: {field: T, expression: mask(_value)}", {"t": "a", "T": "B1"}, {"t": "x", "T": "Xn"}),
        ("field_replacer: {field: T, expression: 'left(_value, 1)'}", {"t": "ab", "T": "cd"}, {"t": "a", "T": "c"}),
        ("field_replacer: {field: lat, expression: 'round(_value, 1)'}", {"lat": 1.23, "LAT": 4.56}, {"lat": 1.2, "LAT": 4.6}),
        ("field_replacer: {field: T, expression: 'round(T * 1.8 + 32, 1)'}", TWINS, {"t": 1700000000, "T": 70.7}),
        ("field_replacer: {field: T, value: null}", TWINS, {"t": None, "T": None}),
        ("field_adder: {field: T, value: null}", TWINS, {"t": None, "T": None}),
        ("field_remover: {remove: {names: [T]}}", TWINS, {}),
        ("delete_record: {field: id, value: 7}", {"ID": 7, "id": 8}, None),
        ("delete_record: {field: a.id, value: 7}", {"a": {"id": 8}, "A": [{"Id": 7}]}, None),
        ("delete_record: {field: id, value: 7}", {"ID": 9, "id": 8}, {"ID": 9, "id": 8}),
        ("delete_record: {condition: t < T}", TWINS, TWINS),
    ],
)  # fmt: skip
def test_each_twin_keeps_or_is_treated_by_its_own_value(text, record, after):
    assert outcome(text, record) == after


def test_a_pipeline_that_names_both_twins_is_told_how():
    rule = "field_renamer: {T: celsius, t: time}"
    assert "case_sensitive: true" in mistakes(f"steps: [{rule}]")[0]
    assert outcome(rule, TWINS, more="case_sensitive: true") == {"time": 1700000000, "celsius": 21.5}


def test_the_encryptor_takes_each_twin():
    got = outcome(RULES[5].replace("PATH", "a.pin"), {"n": 1, "a": {"pin": "CANARY", "PIN": "CANARY"}})
    assert list(got["a"]) == ["pin", "PIN"]
    assert "CANARY" not in str(got)


@pytest.mark.parametrize(
    "steps",
    [
        ["field_replacer: {field: id, expression: pseudonym(id)}"],
        ["field_mapper: {fields: [id], into: h, hash: keyed}"],
        ["field_encryptor: {fields: [n], subject: id, keys: keys}"],
        ["delete_record: {condition: id = 7}"],
        ["field_renamer: {id: u}", "delete_record: {field: u, value: 7}"],
        ["field_renamer: {id: u}", "field_remover: {remove: {names: [u]}}"],
        ["field_adder: {field: u, expression: id + 0}", "delete_record: {field: u, value: 7}"],
    ],
)
def test_a_rule_that_could_take_only_one_twin_fails(steps):
    record = {"ID": 7, "id": 8, "n": 1}
    assert is_missed(steps, record, "case_sensitive: true")
    assert passes(steps, record, more="case_sensitive: true")
    assert passes(steps, {"ID": 8, "n": 1})
