"""Which outputs a tombstone reaches."""

import pytest

from tests.offline import ROOT, batch, engine, sent
from worker.authoring.samples import Position

ROUTED = """
    input: {topic: [customers, orders, other]}
    steps: [delete_record: {condition: gone}]
    compacted: true
    unmatched: erase
    outputs:
      - {topic: c, when: _kafka.topic = 'customers'}
      - {topic: o, when: "total > 5 AND (_kafka.topic = 'orders' AND _kafka.key != 'test')"}
      - {topic: f, steps: [filter: _kafka.key LIKE '7%']}
      - {topic: rest, when: otherwise}
"""


def erased(pipeline, topic, key, value):
    messages = batch([value], [key])
    messages.origins = [Position(topic, 0, 0)]
    outcome = engine(pipeline).process(messages)
    assert not outcome.failures
    return {name for name, got in sent(outcome).items() if got == [(key.encode(), None)]}


@pytest.mark.parametrize("value", [None, {"gone": True}], ids=["the input's", "a delete's"])
@pytest.mark.parametrize(
    ("topic", "key", "outputs"),
    [
        ("customers", "7", {"c", "f"}),
        ("orders", "7", {"o", "f", "rest"}),  # A small order went to `rest`.
        ("orders", "test", {"rest"}),
        ("other", "8", {"rest"}),
    ],
)
def test_a_tombstone_follows_the_parts_that_read_its_topic_and_key(topic, key, outputs, value):
    assert erased(ROUTED, topic, key, value) == outputs


def test_a_record_that_stops_passing_is_erased_only_on_its_own_route():
    assert erased(ROUTED, "orders", "8", {"total": 1}) == {"o"}
    assert erased(ROUTED, "orders", "8", {"total": 9}) == {"rest"}
    assert erased(ROUTED, "customers", "8", {"total": 1}) == set()


LOOKUP = f"lookup: {{file: {ROOT}/pipelines/sites.csv, by: id, match: site, into: s, missing: drop}}"


@pytest.mark.parametrize("condition", ["when: consent", "steps: [filter: consent]", f"steps: [{LOOKUP}]"])
@pytest.mark.parametrize(("unmatched", "expected"), [("erase", {"out": [(b"D1", None)]}), ("ignore", {})])
def test_unmatched_says_whether_the_earlier_version_goes(condition, unmatched, expected):
    pipeline = f"""
        steps: [field_replacer: {{field: id, expression: upper(id)}}]
        key: {{expression: id}}
        tombstones: deletes
        outputs: [{{topic: out, compacted: true, unmatched: {unmatched}, {condition}}}]
    """
    running = engine(pipeline)
    outcome = running.process(batch([{"id": "d1", "consent": False}], headers=[[("who", b"CANARY")]]))
    assert (sent(outcome), outcome.deleted_rows) == (expected, [])
    assert not any(outcome.emitted[0].headers)
    assert running.plan.selective_topics == {"out"}


def test_a_key_that_another_output_writes_to_the_topic_is_not_unmatched():
    pipeline = (
        "compacted: true\nunmatched: erase\noutputs: [{topic: t, when: n > 1}, {topic: t, when: n < 0}]"
    )
    got = sent(engine(pipeline).process(batch([{"n": 2}, {"n": 0}], ["a", "b"])))
    assert dict(got["t"]) == {b"a": b'{"n":2}', b"b": None}


def test_a_plain_output_below_a_lookup_that_drops_gets_no_tombstones():
    assert sent(engine(f"steps: [{LOOKUP}]").process(batch([None], ["k"]))) == {}


def test_tombstones_keep_their_place_among_the_records():
    values = [{"n": 1}, None, {"gone": True}, {"n": 2}]
    outcome = engine("compacted: true\nsteps: [delete_record: {condition: gone}]").process(
        batch(values, ["k"] * 4)
    )
    assert [value for _, value in sent(outcome)["out"]] == [b'{"n":1}', None, None, b'{"n":2}']
