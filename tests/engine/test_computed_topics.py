"""`topic: {expression, matches}`, without a broker."""

import json

import pytest

from tests.offline import SECRET, batch, engine, load, mistakes, sent
from worker.authoring.comparison import more_exposed
from worker.authoring.explained_fields import explained_fields
from worker.planning.erasability import ways_to_erase

BY_VALUE = {"topic": {"expression": "concat('t.', kind)", "matches": r"t\.\p{Alnum}{1,9}"}}
BY_KEY = {"topic": {"expression": "concat('t.', left(_kafka.key, 1))", "matches": r"t\.[a-z]"}}
DELETE = {"delete_record": {"field": "id", "value": 7}}


def test_each_topic_gets_its_records_in_order_and_a_bad_name_fails_alone():
    kinds = ["a", "b", "c"] * 100 + ["a secret", None, "a"]
    outcome = engine({"outputs": [BY_VALUE]}).process(batch([{"kind": kind} for kind in kinds]))
    rows = {emitted.topic: emitted.rows for emitted in outcome.emitted}
    assert rows == {f"t.{kind}": [row for row, at in enumerate(kinds) if at == kind] for kind in "abc"}
    assert [(failure.row, failure.error) for failure in outcome.failures] == [
        (300, "INVALID_TOPIC"),
        (301, "INVALID_TOPIC"),
    ]
    assert "secret" not in str(outcome.failures)


def test_outputs_that_come_to_share_a_topic_keep_the_input_order():
    other = {"topic": {"expression": "'t.a'", "matches": "t.a"}}
    [emitted] = engine({"outputs": [BY_VALUE, other]}).process(batch([{"kind": "a"}] * 2)).emitted
    assert emitted.rows == [0, 0, 1, 1]


@pytest.mark.parametrize("source", [{"topic": "in"}, {"pattern": "in.*"}])
def test_a_name_is_never_a_topic_that_has_another_use(source):
    steps = [
        {"lookup": {"topic": "rows", "match": "id", "into": "row"}},
        {"delete_record": {"field": "id", "values_from": {"topic": "requests"}}},
        {"field_encryptor": {"fields": ["a"], "subject": "id", "keys": "keys"}},
    ]
    outputs = [
        {"topic": {"expression": "name", "matches": ".*"}},
        {"topic": "fixed"},
        {"topic": "{topic}.copy"},
    ]
    names = load(
        {"input": source, "steps": steps, "outputs": outputs, "dead_letter": {"topic": "dead"}}
    ).topic_names
    taken = ["in", "dead", "rows", "requests", "keys", "fixed", "in.copy", "__consumer_offsets", "_schemas"]
    illegal = ["", "..", "a b", "é", "x" * 250, "free\n"]
    assert names.computed_among("/.*/", [*taken, *illegal, "free"]) == ["free"]


def test_the_thousand_and_first_name_fails():
    made = engine({"outputs": [BY_VALUE]})
    outcome = made.process(batch([{"kind": str(number)} for number in (*range(1001), 0)]))
    assert [(failure.row, failure.error) for failure in outcome.failures] == [(1000, "LIMIT_EXCEEDED")]
    assert len(outcome.emitted) == 1000


def test_tombstones_pass_only_if_the_name_needs_no_value():
    tombstone = batch([None], ["a1"])
    assert sent(engine({"outputs": [BY_KEY]}).process(tombstone)) == {"t.a": [(b"a1", None)]}
    outcome = engine({"outputs": [BY_VALUE]}).process(tombstone)
    assert (sent(outcome), outcome.failures) == ({}, [])
    assert "tombstones do not have" in mistakes({"outputs": [BY_VALUE], "tombstones": "all"})[0]


@pytest.mark.parametrize("expression", ["kind", "_input.kind", "_kafka.headers['a']", "uuid()"])
def test_a_compacted_output_may_go_only_by_the_key_and_the_topic(expression):
    output = {"topic": {"expression": expression, "matches": "t"}, "compacted": True}
    assert "would stay behind" in mistakes({"outputs": [output]})[0]


def test_a_deleted_record_is_erased_in_its_topic_and_never_fails_for_its_name():
    made = engine({"steps": [DELETE], "outputs": [BY_KEY], "compacted": True})
    outcome = made.process(batch([{"id": 7}] * 2, ["a1", "?"]))
    assert (sent(outcome), outcome.failures) == ({"t.a": [(b"a1", None)]}, [])


def test_a_name_from_a_previous_secret_gets_the_tombstone_too():
    output = {"topic": {"expression": "pseudonym(_kafka.key)", "matches": "[0-9a-f]+"}}
    old = sent(engine({"outputs": [output]}).process(batch([{}], ["k"])))
    made = engine(
        {"outputs": [output]}, hash_secret=b"another-secret-of-some-length", previous_secrets=(SECRET,)
    )
    erased = sent(made.process(batch([None], ["k"])))
    assert len(erased) == 2
    assert erased.keys() > old.keys()


def test_explain_and_check_tell_what_a_name_shows():
    steps = [DELETE, {"field_remover": {"remove": {"names": ["kind"]}}}]
    output = {"topic": {"expression": "_input.kind", "matches": "t.*"}}
    new = engine({"steps": steps, "outputs": [output]}).plan
    rows = {row.subject: (row.label, row.how) for row in explained_fields(new.branches[0], None)}
    assert rows["kind"] == ("removed", "but goes into the topic")
    assert rows["the topic"] == ("computed", "_input.kind")
    assert rows["tombstones"] == ("removed", "")
    old = engine({"steps": steps, "outputs": [{"topic": output["topic"] | {"expression": "'t'"}}]}).plan
    assert any("kind" in line and "the topic" in line for line in more_exposed(new, old, None))
    assert "not at all, since it is not compacted" in next(ways_to_erase(new.pipeline))
    assert "has removed it" in mistakes({"steps": steps, "outputs": [BY_VALUE]})[0]


def test_mistakes_in_the_file():
    assert "'matches' is missing" in mistakes({"outputs": [{"topic": {"expression": "kind"}}]})[0]
    assert "regular expression" in mistakes({"outputs": [{"topic": {"expression": "a", "matches": "("}}]})[0]


@pytest.mark.parametrize("kind", ["oncology", "4915112345679"])
def test_preview_shows_each_name_and_audits_it(workers, kind):
    output = {"topic": {"expression": "concat('t.', _input.kind)", "matches": "t.*"}}
    steps = [{"field_remover": {"remove": {"names": ["kind"]}}}]
    pipeline = workers.pipeline("in", output, "all", steps=steps, key="drop", headers="drop")
    (samples := workers.folder / "samples.jsonl").write_text(
        json.dumps({"topic": "in", "value": {"kind": kind, "a": 1}})
    )
    ended = workers.start("preview", pipeline, samples, "--envelope", "--json", "--strict").exits(1)
    assert [json.loads(line)["topic"] for line in ended.stdout.splitlines()] == [f"t.{kind}", "all"]
    assert "/t.*/: the value of kind is hidden, but still leaves in the topic's name" in ended.stderr
    assert kind not in ended.stderr
