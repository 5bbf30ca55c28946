"""`dedupe` and `previous`."""

import pytest

from tests.state.support import LoggedStream, Sent, Stream, as_batch

DEDUPE = "- dedupe: {by: [_kafka.key, id], within: 10s}"
PREVIOUS = "- previous: {by: _kafka.key, fields: [n], into: before, within: 1m%s}"
FAILS_ON_BAD = "- field_adder: {field: checked, expression: 'cast(coalesce(bad, \"1\") as int)'}"
any_batch_size = pytest.mark.parametrize("batch_size", [1, 2, 1_000])


def steps(*lines, more=""):
    return "steps:\n" + "\n".join(lines) + "\n" + more


def numbered(*messages):
    return [
        (seconds, fields and {"n": n, **fields}, *rest) for n, (seconds, fields, *rest) in enumerate(messages)
    ]


@any_batch_size
def test_dedupe_drops_what_is_less_than_within_from_a_record_that_passed(batch_size):
    a, b, null = {"id": "a"}, {"id": "b"}, {"id": None}
    messages = numbered(
        (0, a), (9.999, a), (10, a), (11, b), (11, b, "other"), (12, null), (12, null), (3, a)
    )
    stream = Stream(steps(DEDUPE)).send(*messages, batch_size=batch_size)
    assert stream.column("n") == [0, 2, 3, 4, 5, 6]
    assert stream.counts == {"dropped": 2}


def test_dedupe_takes_equal_numbers_for_one_and_tells_them_from_text():
    messages = [(0, f'{{"id":{spelling}}}') for spelling in ("1", "1.0", '"1"', "true", "[1]", "[1.0]")]
    assert Stream(steps(DEDUPE)).send(*messages).column("id") == [1, "1", True, [1]]


def test_a_partition_that_is_far_behind_still_meets_the_entries_of_the_others():
    a = {"id": "a"}
    messages = numbered((0, a, "k", 0), (100, a, "k", 0), (200, a, "k", 0), (5, a, "k", 1), (50, a, "k", 1))
    assert Stream(steps("- dedupe: {by: id, within: 10s}"), 2).send(*messages).column("n") == [0, 1, 2, 4]


def test_an_entry_expires_by_the_time_of_its_partition():
    a = {"id": "a"}
    messages = numbered((0, a), (19, {"id": "b"}), (1, a), (20, {"id": "c"}), (1, a))
    assert Stream(steps(DEDUPE)).send(*messages).column("n") == [0, 1, 3, 4]


def test_a_null_key_fails_only_where_each_partition_has_its_own_state():
    messages = [(0, {"id": "a"}, None)] * 2
    assert Stream(steps(DEDUPE)).send(*messages).errors == ["NULL_KEY"] * 2
    assert len(Stream(steps(DEDUPE, more="state: {partitioned: false}")).send(*messages).values()) == 2


@any_batch_size
@pytest.mark.parametrize(
    ("remember", "passed"), [("passed", [(0, None), (4, 0), (9, 4)]), ("every", [(0, None), (9, 6)])]
)
def test_only_if_compares_with_what_is_remembered(remember, passed, batch_size):
    stream = Stream(steps(PREVIOUS % f", only_if: n - before.n > 2, remember: {remember}"))
    stream.send(*[(n, {"n": n}) for n in (0, 2, 4, 6, 9)], batch_size=batch_size)
    assert [(value["n"], value["before"] and value["before"]["n"]) for value in stream.values()] == passed


def test_previous_keeps_nesting_and_spelling_and_forgets_after_within():
    stream = Stream(steps("- previous: {by: _kafka.key, fields: [a.b, a.c, d], into: before, within: 1m}"))
    stream.send((0, '{"a":{"b":1.50,"x":1},"before":7}'), (59, "{}"), (119, "{}"), batch_size=1)
    assert [value for _, value, *_ in stream.messages["out"]] == [
        b'{"a":{"b":1.50,"x":1},"before":null}',
        b'{"before":{"a":{"b":1.50,"c":null},"d":null}}',
        b'{"before":null}',
    ]


@any_batch_size
@pytest.mark.parametrize("in_another_output", [False, True])
def test_a_record_that_fails_anywhere_changes_no_state(batch_size, in_another_output):
    other = f"outputs:\n- topic: out\n- topic: other\n  steps:\n  {FAILS_ON_BAD}"
    shared = (DEDUPE, PREVIOUS % "")
    pipeline = steps(*shared, more=other) if in_another_output else steps(*shared, FAILS_ON_BAD)
    a, bad_b, b = {"id": "a"}, {"id": "b", "bad": "x"}, {"id": "b"}
    # Had the failed record moved the time on, the last one would find its entry expired.
    stream = Stream(pipeline).send(
        *numbered((0, a), (1, bad_b), (500, bad_b), (2, b), (3, bad_b), (4, a)), batch_size=batch_size
    )
    assert stream.column("n", "before") == [(0, None), (3, {"n": 0})]
    assert stream.errors == ["CAST_INVALID_INPUT"] * 2


@any_batch_size
def test_one_element_that_fails_takes_back_what_the_others_left(batch_size):
    stream = Stream(steps("- explode: {field: id}", "- dedupe: {by: id.x, within: 1m}"))
    stream.send(
        (0, {"id": [{"x": 1}, 5]}), (1, {"id": [{"x": 1}, {"x": 1}, {"x": 2}]}), batch_size=batch_size
    )
    assert stream.column("id") == [{"x": 1}, {"x": 2}]
    assert len(stream.errors) == 1


@any_batch_size
@pytest.mark.parametrize("by", ["_kafka.key", "id"])
@pytest.mark.parametrize("delete", ["tombstone", "above", "below"])
def test_a_delete_passes_and_clears_its_key(delete, by, batch_size):
    lines = [
        f"- dedupe: {{by: {by}, within: 1m}}",
        f"- previous: {{by: {by}, fields: n, into: before, within: 1m}}",
    ]
    rule = "- delete_record: {condition: gone}"
    pipeline = steps(*([*lines, rule] if delete == "below" else [rule, *lines]), more="compacted: true")
    a, b = {"id": "a"}, {"id": "b"}
    gone = None if delete == "tombstone" else {"id": "a", "gone": True}
    messages = numbered((0, a), (0, b, "other"), (1, gone), (2, a), (2, b, "other"), (3, a))
    stream = Stream(pipeline).send(*messages, batch_size=batch_size)
    assert stream.column("n", "before") == [(0, None), (1, None), None, (3, None)]
    assert not stream.engine.plan.selective_topics


@pytest.mark.parametrize(("deleted", "passed"), [("j", [0, 1, None, 3]), ("k", [0, 1, None, 4])])
def test_a_delete_clears_only_its_own_keys_times_of_one_id(deleted, passed):
    a = {"id": "a"}
    messages = numbered((0, a, "j"), (11, a, "k"), (11, None, deleted), (1, a, "l"), (12, a, "l"))
    stream = LoggedStream(steps("- dedupe: {by: id, within: 10s}", more="compacted: true"))
    stream.send(*messages[:3]).restart()
    assert stream.send(*messages[3:]).column("n") == passed


def test_only_if_reads_what_its_own_step_wrote_below_a_list_of_fields_to_keep():
    keep = "- field_remover: {keep: {names: [n]}}"
    stream = Stream(steps(keep, PREVIOUS % ", only_if: n - before.n > 2, remember: passed"))
    assert stream.send(*[(n, {"n": n, "before": {"n": -9}}) for n in (0, 2, 4)]).column("n") == [0, 4]


@pytest.mark.parametrize("rule_comes_first", [True, False])
def test_an_erased_subject_is_not_in_the_previous_of_another_record(rule_comes_first, tmp_path):
    (listed := tmp_path / "erased.txt").write_text("nobody\n")
    rule = f"- delete_record: {{field: user, values_from: {{file: {listed}}}}}"
    hiding = "- field_replacer: {field: user, expression: pseudonym(_value)}"
    previous = "- previous: {by: door, fields: n, into: before, within: 1m}"
    stream = Stream(steps(rule, hiding, previous) if rule_comes_first else steps(previous, rule, hiding))
    stream.send(*numbered((0, {"door": 1, "user": "ann"}), (0, {"door": 2, "user": "bob"})))
    stream.engine.plan.lists[0].add("ann")
    stream.send((1, {"door": 1, "user": "cy"}), (1, {"door": 2, "user": "cy"}))
    assert stream.column("before")[2:] == [None, {"n": 1}]


def test_the_engine_changes_nothing_until_its_writes_are_applied():
    stream = Stream(steps(DEDUPE))
    for _ in range(2):
        assert len(stream.engine.process(as_batch([Sent(0, {"id": "a"})])).emitted[0].rows) == 1
