"""What a reader that checks shapes leaves unbuilt below `keep`, and how patterns reach computed fields."""

import pytest

from tests.offline import batch, engine, sent
from worker.formats.json.sparse import SparseReader

KEEP = "field_remover: {keep: {values: [a, b, site.id]}}"
REMOVE_MAIL = "field_remover: {remove: {contains: [mail]}}"
USUAL = '{"a":1,"b":2,"x":3,"site":{"id":1},"email":4}'


def with_shapes(steps):
    pipeline = engine(f"steps: [{steps}]")
    pipeline.codecs.projecting = SparseReader(pipeline.projection.with_shapes())
    pipeline.process(batch([USUAL] * 2))  # Records are built in full until every rule has matched.
    return pipeline


def result(steps, record):
    outcome = with_shapes(steps).process(batch([record]))
    return outcome.failures[0].error if outcome.failures else sent(outcome)["out"][0][1].decode()


def test_kept_values_are_copied_and_leave_no_work():
    reader = with_shapes(KEEP).codecs.projecting
    record = reader.read_usual(b'{"a":"x","pin":1,"b":[1,[2]],"site":[null,{"zip":1,"id":2}]}')
    assert bytes(record["a"]) == b'"x","b":[1,[2]]'
    assert reader.pending == 0


@pytest.mark.parametrize(
    ("steps", "record", "expected"),
    [
        (KEEP, '{"a":{}}', "NOT_A_VALUE"),
        (KEEP, '{"a":1,"B":[1,[{"pin":1}]]}', "NOT_A_VALUE"),
        (KEEP, '{"site":[{"id":1},{"id":{}}]}', "NOT_A_VALUE"),
        (f"{KEEP}, field_replacer: {{field: a, value: 0}}", '{"a":[{}]}', "NOT_A_VALUE"),
        (f"{KEEP}, field_remover: {{remove: {{names: [a]}}}}", '{"a":{}}', "NOT_A_VALUE"),
        (f"filter: site IS NOT NULL, {KEEP}", '{"site":{"id":{}}}', "NOT_A_VALUE"),
        (f"field_renamer: {{x: a}}, {KEEP}", '{"x":{}}', "NOT_A_VALUE"),
        (f"field_renamer: {{x: b.x}}, {KEEP}", '{"x":1}', "NOT_A_VALUE"),
        (f"field_replacer: {{field: a, value: {{n: 1}}}}, {KEEP}", '{"a":1}', "NOT_A_VALUE"),
        (KEEP, '{"site":"secret","a":1}', '{"a":1}'),
        (KEEP, '{"site":[7,true,null,["secret"],{"zip":1}]}', '{"site":[null,[],{}]}'),
        (f"field_renamer: {{x: site}}, {KEEP}", '{"x":"secret"}', "{}"),
    ],
)
def test_a_value_of_another_shape_is_left_to_the_step(steps, record, expected):
    assert result(steps, record) == expected


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("field: a, value: [{n: 1, email: 2}]", '{"A":[{"n":1}]}'),
        ("field: gmail, value: 1", '{"A":0}'),
        ("""field: a, value: '{"email":1}'""", "RULE_WOULD_MISS"),
        ("""field: a, expression: "binary('{\\"email\\":1}')" """, "RULE_WOULD_MISS"),
    ],
)
def test_patterns_reach_into_what_a_step_above_has_computed(rule, expected):
    assert result(f"field_adder: {{{rule}}}, {REMOVE_MAIL}", '{"A":0,"email":1}') == expected
