"""field_encryptor and field_decryptor, without a broker."""

import json
import string
from decimal import Decimal

import pytest

from tests.encryption.support import MemoryLog, ring
from tests.offline import SECRET, batch, engine, mistakes, result, sent, step
from worker.authoring.explained_fields import explained_fields
from worker.encryption.key_messages import Wrapping
from worker.encryption.plaintexts import describe_schema
from worker.engine.schema_checks import check_schemas
from worker.formats.base import FormatOptions
from worker.formats.catalog import FORMATS
from worker.formats.json import encode_value
from worker.planning.subjects import subject_rules
from worker.records import types
from worker.records.values import Typed
from worker.schemas.model import STRING, Array, Field, Record, Scalar, nullable
from worker.schemas.registry import ReadOnlyRegistry
from worker.schemas.sql_types import possible_types

ENCRYPT = "field_encryptor: {fields: [name], subject: id, keys: keys}"
DECRYPT = "field_decryptor: {fields: [name], keys: keys}"
RULE = "delete_record: {field: id, value: 7}"


def steps(*texts):
    return "steps:\n" + "".join(f"- {text}\n" for text in texts)


def sealed(record):
    return json.loads(step(ENCRYPT, record))["name"]


@pytest.mark.parametrize(
    "value",
    ['""', '"7"', "7", "7.2500", "-0", "1e400", "true", "null", "[]", '{"a":[1,{"é":"\\n"}]}', "9" * 30],
)
def test_a_value_comes_back_as_it_was_written(value):
    record = f'{{"id":7,"name":{value},"z":1.50}}'
    assert step(DECRYPT, step(ENCRYPT, record)) == record


def test_equal_values_give_other_texts_and_equal_subjects_share_a_key():
    keys = ring(MemoryLog())
    records = [f'{{"id":{id},"name":"Ada"}}' for id in ("42", "42.0", '"42"')]
    outcome = engine(steps(ENCRYPT), keys=lambda use: keys).process(batch(records))
    assert len({json.loads(value)["name"] for _, value in sent(outcome)["out"]}) == 3
    assert len(keys.unsent()) == 1


@pytest.mark.parametrize("subject", [{}, {"id": None}, {"id": ""}, {"id": [7]}, {"id": {"a": 7}}])
def test_a_record_without_a_subject_fails(subject):
    assert step(ENCRYPT, {"name": "Ada", **subject}) == step(ENCRYPT, subject) == "MISSING_SUBJECT"
    nested = "field_encryptor: {fields: user.name, subject: user.id, keys: keys}"
    assert step(nested, {"user": subject}) == step(nested, subject) == "MISSING_SUBJECT"


def test_each_element_has_its_own_subject():
    text = "field_encryptor: {fields: guests.name, subject: guests.id, keys: keys}"
    guests = [{"id": id, "name": "Ada"} for id in (7, 8)]
    assert json.loads(step(text, {"guests": guests}))["guests"] == [g | {"name": sealed(g)} for g in guests]
    assert step(text, {"guests": []}) == '{"guests":[]}'


def test_every_spelling_is_encrypted_and_a_field_out_of_reach_fails():
    assert "Ada" not in step(ENCRYPT, {"id": 7, "name": "Ada", "NAME": "Ada"})
    text = "field_encryptor: {fields: user.name, subject: id, keys: keys}"
    assert step(text, {"id": 7, "user": '{"name":"Ada"}'}) == "RULE_WOULD_MISS"


def test_any_change_to_a_ciphertext_fails():
    text = sealed({"id": 7, "name": "Ad"})
    changed = [text[:at] + new + text[at + 1 :] for at in range(len(text)) for new in ("A", "B", "", "é")]
    changed += [text[:-3] + new + text[-2:] for new in string.ascii_letters]
    values = [each for each in [*changed, text + "\n", "Ada", 7, [text], {}] if each != text]
    outcome = engine(steps(DECRYPT)).process(batch([{"name": each} for each in values]))
    assert len(outcome.failures) == len(values)
    assert {each.error for each in outcome.failures} == {"DECRYPTION_FAILED", "UNKNOWN_KEY"}


@pytest.mark.parametrize("format", [name for name, each in FORMATS.items() if each.has_schema])
def test_types_come_back_and_the_schema_outlives_the_key(format):
    address = Record("Address", [Field("zip", Scalar(types.BIGINT)), Field("lines", Array(STRING))])
    kinds = {"name": nullable(STRING), "age": Scalar(types.INT), "seen": Scalar(types.TIMESTAMP)}
    kinds |= {"address": address, "photo": Scalar(types.BINARY)}
    schema = Record("Customer", [Field("id", STRING), *map(Field, kinds, kinds.values())])
    record = {"id": "7", "name": "Ada", "age": Typed(types.INT, 36), "seen": Typed(types.TIMESTAMP, 5000)}
    record |= {"address": {"zip": 5020, "lines": ["a"]}, "photo": Typed(types.BINARY, b"\xff")}
    registry, options = ReadOnlyRegistry(), f"fields: [{', '.join(kinds)}], keys: keys"
    data = FORMATS[format].writer(FormatOptions("value", ("in",), registry), schema, None).write(record)

    def read(data):
        return FORMATS[format].reader(FormatOptions("value", ("any",), registry)).read(data, None)

    def through(text, source, target, data, keys):
        frame = f"input: {{topic: {source}, format: {format}}}\noutputs: [{{topic: {target}}}]\n"
        built = engine(frame + steps(text), registry=registry, keys=lambda use: keys)
        check_schemas(built.plan.pipeline, built.codecs)
        outcome = built.process(batch([data]))
        assert not outcome.failures
        return sent(outcome)[target][0][1]

    keys = ring(log := MemoryLog())
    encrypted = through(f"field_encryptor: {{{options}, subject: id}}", "in", "sealed", data, keys)
    assert {type(each) for each in read(encrypted)[0].values()} == {str}
    value, derived = read(through(f"field_decryptor: {{{options}}}", "sealed", "open", encrypted, keys))
    assert encode_value(value) == encode_value(read(data)[0])
    for before, after in zip(read(data)[1].fields, derived.fields, strict=True):
        assert possible_types(before.schema) == possible_types(after.schema)

    log.messages.append((keys.unsent()[0][0], Wrapping(SECRET).marker))
    keys.expire()
    value, after = read(through(f"field_decryptor: {{{options}}}", "sealed", "open", encrypted, keys))
    assert not any(value.get(name) for name in kinds)
    assert describe_schema(after) == describe_schema(derived)


def test_a_first_record_without_the_field_gets_the_schema_of_the_next():
    registry, format = ReadOnlyRegistry(), FORMATS["json-schema"]
    schema = Record("Item", [Field("id", STRING), Field("name", Scalar(types.BIGINT), optional=True)])
    write = format.writer(FormatOptions("value", ("in",), registry), schema, None).write
    built = engine("input: {topic: in, format: json-schema}\n" + steps(ENCRYPT, DECRYPT), registry=registry)
    outcome = built.process(batch([write({"id": "7"}), write({"id": "7", "name": 1})]))
    [(_, first), (_, second)] = sent(outcome)["out"]
    assert (first[:5], first[5:], second[5:]) == (second[:5], b'{"id":"7"}', b'{"id":"7","name":1}')


@pytest.mark.parametrize("format", [name for name, each in FORMATS.items() if each.uses_registry])
@pytest.mark.parametrize("kind", [Scalar(types.BIGINT), Record("Name", [Field("n", Scalar(types.BIGINT))])])
def test_after_a_restart_a_record_without_the_field_gets_the_published_schema(format, kind):
    registry, options = ReadOnlyRegistry(), "fields: [user.name], keys: keys"
    schema = Record(
        "Item", [Field("id", STRING), Field("user", nullable(Record("User", [Field("name", kind)])))]
    )
    write = FORMATS[format].writer(FormatOptions("value", ("in",), registry), schema, None).write

    def by_a_new_worker(text, source, target, data):
        frame = f"input: {{topic: {source}, format: {format}}}\noutputs: [{{topic: {target}}}]\n"
        return sent(engine(frame + steps(text), registry=registry).process(batch([data])))[target][0][1]

    ids = set()
    for user in ({"name": {"n": 1} if isinstance(kind, Record) else 1}, None):
        data = write({"id": "7", "user": user})
        data = by_a_new_worker(f"field_encryptor: {{{options}, subject: id}}", "in", "sealed", data)
        ids.add(by_a_new_worker(f"field_decryptor: {{{options}}}", "sealed", "open", data)[:5])
    assert len(ids) == 1


def test_a_later_step_computes_with_the_decrypted_type():
    registry, price = ReadOnlyRegistry(), types.DecimalType(5, 2)
    schema = Record("Item", [Field("id", STRING), Field("name", Scalar(price))])
    write = FORMATS["avro"].writer(FormatOptions("value", ("in",), registry), schema, None).write
    doubled = "field_adder: {field: twice, expression: name + name}"
    pipeline = "input: {topic: in, format: avro}\nformat: json\n" + steps(ENCRYPT, DECRYPT, doubled)
    data = write({"id": "7", "name": Typed(price, Decimal("1.10"))})
    assert result(pipeline, data, registry=registry) == '{"id":"7","name":1.10,"twice":2.20}'


def test_explain_says_what_is_encrypted_and_what_is_not_any_more():
    def fate(*texts):
        return next(
            each
            for each in explained_fields(engine(steps(*texts)).plan.branches[0], None)
            if each[0] == "name"
        )

    assert fate(ENCRYPT)[1:] == ("encrypted", "for each id, a ciphertext of name")
    assert fate(DECRYPT)[1:] == fate(ENCRYPT, DECRYPT)[1:] == ("replaced", "decrypted with the keys in keys")


@pytest.mark.parametrize(
    ("pipeline", "problem"),
    [
        (steps(ENCRYPT, "delete_record: {field: name, value: Ada}"), "has encrypted it"),
        (steps(ENCRYPT.replace("[name]", "[name, name.first]")), "overlap"),
        (steps(ENCRYPT.replace("keys: keys", "keys: out")), "also holds records"),
        (steps(ENCRYPT) + "key: {expression: name}\ntombstones: none", "differs each time"),
        (steps(ENCRYPT) + "outputs: [{topic: a, hash_scope: a}, {topic: b}]", "would join their records"),
    ],
)
def test_a_mistake_is_refused_at_load(pipeline, problem):
    [found] = mistakes(pipeline)
    assert problem in found


@pytest.mark.parametrize(
    ("texts", "destroys"),
    [
        ((RULE, ENCRYPT), True),
        ((ENCRYPT, RULE), True),
        ((RULE.replace("id", "ID"), ENCRYPT), True),
        ((RULE.replace("id", "no"), "field_renamer: {no: id}", ENCRYPT), True),
        ((RULE.replace("id", "no"), ENCRYPT), False),
        ((RULE.replace("id", "id.part"), ENCRYPT), False),
        ((RULE, "field_replacer: {field: id, expression: id + 1}", ENCRYPT), False),
        ((RULE.replace("7", "7, exact_match: false"), ENCRYPT), False),
        (("delete_record: {condition: id = 7}", ENCRYPT), False),
    ],
)
def test_only_an_exact_rule_on_the_subject_destroys_keys(texts, destroys):
    assert bool(subject_rules(engine(steps(*texts)).plan.branches[0], "keys", False)) == destroys
