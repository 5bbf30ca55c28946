"""What is refused at load, because it could leak or would silently do nothing."""

import pytest

from tests.offline import load, load_exactly, mistakes
from worker.config.mistakes import PipelineMistakes
from worker.planning.planner import plan
from worker.planning.services import Services

REMOVE = "field_remover: {remove: {names: [user], prefixes: [debug_], regexes: ['pin\\d']}}"
RENAME = "field_renamer: {user: who}"


def refusals(text, outputs="{topic: out}"):
    whole = f"name: p\ninput: {{topic: in}}\noutputs: [{outputs}]\n{text}\n".encode()
    try:
        load_exactly(whole)
    except PipelineMistakes as found:
        return "\n".join(each.text for each in found.mistakes)
    return ""


@pytest.mark.parametrize(
    "reader",
    [
        "steps: [ABOVE, delete_record: {field: user.id, value: 7}]",
        "steps: [ABOVE, delete_record: {condition: user.id = 7}]",
        "steps: [ABOVE, filter: USER.id > 0]",
        "steps: [ABOVE, field_adder: {field: a, expression: user.id}]",
        "steps: [ABOVE, field_replacer: {field: user.id, expression: _value + 1}]",
        "steps: [ABOVE, field_mapper: {fields: [user.id], into: h, hash: md5}]",
        "steps: [ABOVE, field_renamer: {user.id: id}]",
        "steps: [ABOVE]\noutputs: [{topic: out, when: user.id > 0}]",
        "steps: [ABOVE]\nkey: {expression: user.id}\ntombstones: none",
        "steps: [ABOVE]\ntimestamp: {expression: user.id}",
    ],
)
@pytest.mark.parametrize(
    ("above", "problem"),
    [
        (REMOVE, "step 1 (field_remover) has removed it"),
        ("field_remover: {keep: {names: [a]}}", "has removed it"),
        ("field_mapper: {fields: [user], into: h, hash: md5}", "has removed it"),
        (RENAME, "has renamed it; write who.id"),
    ],
)
def test_reading_what_a_step_above_took_away_is_refused(reader, above, problem):
    [mistake] = mistakes(reader.replace("ABOVE", above))
    assert problem in mistake


@pytest.mark.parametrize("field", ["site.debug_a", "pin1"])
def test_so_is_reading_what_a_pattern_took(field):
    assert "has removed it" in mistakes(f"steps: [{REMOVE}, filter: {field} > 0]")[0]


@pytest.mark.parametrize(
    "rule", ["field_remover: {remove: {names: [user]}}", "field_replacer: {field: user, value: 0}"]
)
def test_hiding_a_field_under_its_old_name_is_refused_but_hiding_it_twice_is_not(rule):
    assert "write who" in mistakes(f"steps: [{RENAME}, {rule}]")[0]
    assert load(f"steps: [{REMOVE}, {rule}]")


def test_a_field_that_was_made_again_may_be_read():
    assert load(f"steps: [{REMOVE}, field_adder: {{field: user, value: 1}}, filter: user > 0]")


def test_a_delete_by_plain_values_below_the_hash_is_refused():
    steps = (
        "steps: [field_mapper: {fields: [id], into: id, hash: keyed}, delete_record: {field: id, value: %s}]"
    )
    assert "move this step above" in mistakes(steps % "c-7")[0]
    assert load(steps % "8b94376d1b5d22d3bda31ae2479de31c")


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("steps: [field_remover: {keep: {names: [a]}}]", "{topic: out}"),
        ("steps: [field_adder: {field: h, expression: pseudonym(email)}]", "{topic: out}"),
        ("steps: [field_adder: {field: h, expression: 'concat(1, sha2(email, 256))'}]", "{topic: out}"),
        ("", "{topic: out, steps: [field_adder: {field: a, expression: mask(_value)}]}"),
        ("", "{topic: out, when: pseudonym(id) < '8'}"),
    ],
)
def test_key_and_headers_must_both_be_stated_below_what_hides(text, output):
    assert "add key: keep" in refusals(f"{text}\nheaders: drop", output)
    assert "add headers: drop" in refusals(f"{text}\nkey: drop", output)
    assert not refusals(f"{text}\nkey: drop\nheaders: drop", output)


def test_nothing_need_be_stated_where_nothing_is_hidden():
    assert not refusals("steps: [field_adder: {field: a, expression: upper(b)}, filter: a > 'A']")


def test_timestamps_must_be_stated_where_scopes_differ():
    outputs = "{topic: a, hash_scope: one, timestamp: now}, {topic: b}"
    assert "output 'b' does not state its timestamp" in refusals("", outputs)
    assert not refusals("timestamp: keep", outputs)
    assert not refusals("hash_scope: one", outputs)


@pytest.mark.parametrize(
    ("text", "outputs", "is_needed"),
    [
        ("", "{topic: a, when: consent}", True),
        ("steps: [filter: consent]", "{topic: a}", True),
        ("", "{topic: a, when: \"_kafka.topic = 'in' AND consent\"}", True),
        ("", "{topic: a, when: consent, compacted: false}, {topic: b, when: otherwise}", True),
        ("", "{topic: a, when: \"_kafka.topic = 'in'\"}, {topic: b, when: otherwise}", False),
        ("steps: [delete_record: {condition: gone}]", "{topic: a}", False),
    ],
)
def test_unmatched_must_be_stated_on_a_compacted_output_below_a_condition_on_the_value(
    text, outputs, is_needed
):
    assert ("add unmatched: erase" in refusals(f"{text}\ncompacted: true", outputs)) == is_needed
    assert not refusals(f"{text}\ncompacted: true\nunmatched: erase", outputs)


def test_the_same_holds_where_the_broker_says_that_it_is_compacted():
    pipeline = load_exactly(b"name: p\ninput: {topic: in}\noutputs:\n- {topic: out, when: consent}")
    with pytest.raises(PipelineMistakes, match=r"pipeline.yaml:4: output 'out' is compacted"):
        plan(pipeline, Services(compacted=frozenset({"out"})))


HASH = "field_mapper: {fields: [id], into: id, hash: keyed}"
EXPLODE = "explode: {field: readings, into: reading}"
DECRYPT = "field_decryptor: {fields: [name], keys: k}"


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        (f"{HASH}, field_renamer: {{id: u}}, delete_record: {{field: u, value: 7}}", "has hashed it"),
        (f"{HASH}, delete_record: {{condition: \"n > 1 OR id IN ('a', 'b')\"}}", "has hashed it"),
        (f"{HASH}, delete_record: {{condition: \"id = pseudonym('a') OR id IS NULL\"}}", None),
        (f"{HASH}, delete_record: {{condition: \"id = '{'a' * 32}'\"}}", None),
        (f"field_remover: {{remove: {{names: [reading.pin]}}}}, {EXPLODE}", "move it below"),
        (f"delete_record: {{field: reading.id, value: 7}}, {EXPLODE}", "move it below"),
        (f"field_remover: {{remove: {{names: [reading, readings.pin]}}}}, {EXPLODE}", None),
        ("field_remover: {remove: {names: [readings.pin]}}, explode: {field: readings}", None),
        (f"delete_record: {{field: name, value: Ada}}, {DECRYPT}", "move it below"),
        (f"field_remover: {{remove: {{names: [name.last]}}}}, {DECRYPT}", "move it below"),
        (f"delete_record: {{field: id, value: 7}}, {DECRYPT}", None),
    ],
)
def test_a_rule_must_stand_where_its_field_has_the_value_that_it_expects(steps, problem):
    found = refusals(f"steps: [{steps}]\nkey: keep\nheaders: keep")
    assert problem in found if problem else not found


def test_a_filter_must_not_keep_debeziums_deletes_from_erasing():
    text = "steps: [filter: %s, unwrap: debezium]\nkey: {expression: id}\ntombstones: deletes"
    output = "{topic: out, compacted: true, unmatched: %s}"
    assert "no row would be erased" in refusals(text % "after.n > 1", output % "ignore")
    assert not refusals(text % "after.n > 1", output % "erase")
    assert not refusals(text % "after.n > 1 OR op = 'd'", output % "ignore")


@pytest.mark.parametrize(
    "maker",
    [
        {"field_adder": {"field": "c", "expression": "named_struct('email', line)"}},
        {"lookup": {"topic": "customers", "match": "id", "into": "c"}},
        {"field_renamer": {"user": "c"}},
    ],
)
def test_a_rule_above_the_step_that_makes_its_object_is_refused(maker):
    def remove(path):
        return {"field_remover": {"remove": {"names": [path]}}}

    [mistake] = mistakes({"steps": [remove("c.email"), maker]})
    assert "looks for c.email, which gets its value only in" in mistake
    load({"steps": [remove("`c`.`email`"), maker]})
    load({"steps": [remove("c.email"), maker, remove("c.email")]})
    load({"steps": [remove("c.email"), {"field_adder": {"field": "d", "expression": "to_json(c)"}}, maker]})


def test_a_rule_above_the_rename_that_fills_its_field_is_refused():
    def hashing(path):
        return {"field_replacer": {"field": path, "expression": "pseudonym(_value)"}}

    rename = {"field_renamer": {"mail": "email"}}
    [mistake] = mistakes({"steps": [hashing("email"), rename]})
    assert "looks for email, which gets its value only in step 2" in mistake
    load({"steps": [hashing("email"), hashing("mail"), rename]})
    load({"steps": [{"field_remover": {"remove": {"names": ["email"]}}}, rename]})


HASH_EMAIL = {"field_replacer": {"field": "email", "expression": "pseudonym(_value)"}}


@pytest.mark.parametrize(
    ("first", "old"),
    [
        ({"unwrap": "debezium"}, "mail"),
        ({"parse_json": {"field": "p"}}, "p.mail"),
        ({"explode": {"field": "xs", "into": "x"}}, "x.mail"),
        ({"field_replacer": {"field": "mail", "expression": "trim(_value)"}}, "mail"),
        ({"field_adder": {"field": "mail", "expression": "lower(contact)"}}, "mail"),
    ],
)
def test_a_step_that_only_prepares_a_renamed_field_has_not_hidden_it(first, old):
    [mistake] = mistakes({"steps": [first, HASH_EMAIL, {"field_renamer": {old: "email"}}]})
    assert "looks for email, which gets its value only in step 3" in mistake


def test_a_shared_rule_is_refused_above_an_outputs_rename():
    outputs = [{"topic": "a", "steps": [{"field_renamer": {"mail": "email"}}]}, {"topic": "b"}]
    [mistake] = mistakes({"steps": [HASH_EMAIL], "outputs": outputs})
    assert "looks for email, which gets its value only in" in mistake


def test_a_rule_may_stand_above_a_step_that_brings_it_nothing_to_hide():
    load({"case_sensitive": True, "steps": [HASH_EMAIL, {"field_renamer": {"mail": "EMAIL"}}]})
    literal = {"field_adder": {"field": "meta", "value": {"source": 1}}}
    load({"steps": [{"field_remover": {"remove": {"names": ["meta.ip"]}}}, literal]})
