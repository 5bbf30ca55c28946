"""`delete_record: {field: _kafka.key}`, and what a purge makes of it, without a broker."""

import pytest

from tests.offline import batch, engine, mistakes, sent
from worker.engine.scope import MessageScope
from worker.planning.output_delete_rules import Published, delete_rules, published_test


def pipeline(field="_kafka.key", key_format="text", key="keep", value="7"):
    return {
        "input": {"topic": "in", "key_format": key_format},
        "steps": [{"delete_record": {"field": field, "value": value}}],
        "key": key if key in ("keep", "drop") else {"expression": key},
        "outputs": [{"topic": "out", "compacted": True}],
    }


KEYS = [
    ("_kafka.key", "text", "7", "77"),
    ("_kafka.key", "bytes", "7", b"\xff7"),
    ("_kafka.key", "json", "7.0", '"8"'),
    ("_KAFKA.Key.id", "json", '{"shop":8,"id":7}', '{"shop":7,"id":8}'),
]


@pytest.mark.parametrize(("field", "key_format", "listed", "other"), KEYS)
def test_a_record_is_deleted_by_its_key_whatever_its_value_holds(field, key_format, listed, other):
    records = [{"id": 1}, {"_kafka": {"key": 7}}]
    outcome = engine(pipeline(field, key_format)).process(batch(records, [listed, other]))
    assert (outcome.deleted_rows, outcome.failures) == ([0], [])
    assert [value is None for _, value in sent(outcome)["out"]] == [True, False]


@pytest.mark.parametrize(
    ("field", "key_format", "key"),
    [
        ("_kafka.key", "text", '"7"'),
        ("_kafka.key", "text", "Struct{id=7}"),
        ("_kafka.key", "text", '{"schema":{"type":"int32"},"payload":7}'),
        ("_kafka.key", "json", '{"id":8}'),
        ("_kafka.key.id", "text", '{"id":7}'),
    ],
)
def test_a_key_that_the_rule_cannot_compare_fails_its_record(field, key_format, key):
    [failure] = engine(pipeline(field, key_format)).process(batch([{}], [key])).failures
    assert failure.error == "RULE_WOULD_MISS"


def test_no_other_part_of_the_message_is_a_field():
    assert "a part of the message" in mistakes(pipeline("_kafka.offset"))[0]


@pytest.mark.parametrize("key", ["keep", "pseudonym({})", "sha2(cast({} as string), 256)", "drop"])
@pytest.mark.parametrize(("field", "key_format", "listed", "other"), KEYS)
def test_a_published_key_shows_its_subject_also_as_a_digest(field, key_format, listed, other, key):
    if "cast" in key and key_format == "bytes":
        other = "8"
    before = pipeline(field, key_format, key.format(field), value="nobody") | {"outputs": [{"topic": "out"}]}
    keys = [key for key, _ in sent(engine(before).process(batch([{}, {}], [listed, other])))["out"]]
    built = engine(before | {"steps": pipeline(field)["steps"]})
    [branch] = built.plan.branches
    test = published_test(delete_rules(branch)[0], branch, built.plan.pipeline)
    if key == "drop" or "cast" in key:
        assert test is None
        return
    shown = [Published(key, {}, MessageScope(batch([{}], [key]), 0, built.codecs.untyped)) for key in keys]
    assert [(test.test(message), [*test.subjects(message)]) for message in shown] == [
        (True, ["7"]),
        (False, []),
    ]
