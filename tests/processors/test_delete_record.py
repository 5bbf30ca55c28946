import pytest

from tests.offline import batch, engine, mistakes, sent, step


@pytest.mark.parametrize(
    ("options", "deleted", "kept"),
    [
        ("value: 42", ["42", "42.0", '"42"', "4.2e1", "[1,42]"], ["420", '"42 "', "null", '"042"']),
        ("value: Company", ['"Company"'], ['"company"', '"My Company"']),
        ("value: Company, exact_match: false", ['"My Company"', '"Company"'], ['"my company"', "null"]),
        ("value: [NO, SE]", ['"NO"', '"SE"'], ["false", '"DK"']),
        ("value: +4912345", ['"+4912345"', "4912345"], ['"+49123456"']),
        ("value: 1.10", ['"1.10"', "1.1"], ['"1.100"']),
        ("value: 9007199254740993", ["9007199254740993"], ["9007199254740992", "9007199254740992.0"]),
        ("value: true", ["true", '"true"'], ["1", "false"]),
    ],
)
def test_values_match(options, deleted, kept):
    passes = {
        each: bool(step(f"delete_record: {{field: a, {options}}}", f'{{"a":{each}}}'))
        for each in deleted + kept
    }
    assert [each for each in passes if passes[each]] == kept


@pytest.mark.parametrize(("value", "passes"), [("2", False), ("1", True), ("null", True)])
def test_a_condition_deletes_only_when_true_and_a_filter_passes_only_then(value, passes):
    assert bool(step("delete_record: {condition: a > 1}", f'{{"a":{value}}}')) == passes
    assert bool(step("filter: a > 1", f'{{"a":{value}}}')) != passes


def test_an_empty_part_is_refused():
    assert "every record" in mistakes("steps: [delete_record: {field: a, value: '', exact_match: false}]")[0]


ERASING = """
    steps:
      - delete_record: {field: live, value: false}
      - field_replacer: [{field: id, expression: upper(id)}, {field: n, expression: 1 / n}]
    outputs:
      - {topic: kept, compacted: true, when: n > 100}
      - {topic: mapped, compacted: true, key: {expression: id}, tombstones: deletes}
      - {topic: silent, compacted: true, tombstones: none}
      - {topic: log, compacted: false}
"""


def test_a_delete_tombstones_the_key_that_each_compacted_output_would_have_had():
    record = {"id": "d1", "live": False, "n": 0}
    outcome = engine(ERASING).process(batch([record], ["k"], [[("who", b"CANARY")]]))
    assert sent(outcome) == {"kept": [(b"k", None)], "mapped": [(b"D1", None)]}
    assert (outcome.emitted[0].timestamps, outcome.emitted[0].headers) == ([0], [None])


def test_a_null_key_writes_no_tombstone():
    outcome = engine(ERASING).process(batch([{"live": False}]))
    assert (sent(outcome), outcome.deleted_rows) == ({}, [0])


def test_a_filter_writes_no_tombstone():
    assert (
        sent(engine("compacted: true\nsteps: [filter: live]").process(batch([{"live": False}], ["d1"]))) == {}
    )
