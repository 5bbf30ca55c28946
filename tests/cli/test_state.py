"""`preview` and `test` for pipelines with state."""

import json

COUNTING = """
steps:
- dedupe: {by: id, within: 1h}
- aggregate: {by: {g: g}, every: 1h, late: drop, fields: {share: 6 / sum(x)}}
"""
CASES = """
cases:
- name: a duplicate counts once
  inputs: [{value: {id: 1, g: a, x: 1}}, {value: {id: 1, g: a, x: 1}}, {value: {id: 2, g: a, x: 2}}]
  outputs: &two
  - {topic: out, value: {g: a, window_start: "2020-04-08T21:00:00.000Z", window_end: "2020-04-08T22:00:00.000Z", share: 2.0}}
- name: each case starts with no state
  inputs: [{value: {id: 1, g: a, x: 3}}, {value: {id: 2, g: b, x: 0}}]
  outputs: *two
  error: DIVIDE_BY_ZERO
- name: wrong
  input: {value: {id: 1, g: a, x: 1}}
  outputs: *two
"""


def test_preview_closes_every_window_at_the_end(tailrace, pipeline):
    lines = '{"id":1,"g":"a","x":3}\n{"id":1,"g":"a","x":3}\n{"id":2,"g":"b","x":0}\n'
    ended = tailrace("preview", pipeline(COUNTING), "-", "--json", stdin=lines)
    result, failure = map(json.loads, ended.out.splitlines())
    assert (ended.status, result["value"]["share"], result["key"]) == (1, 2.0, None)
    assert (failure["error"], failure["window"][:24]) == ("DIVIDE_BY_ZERO", result["value"]["window_start"])
    assert f"Window {failure['window']}" in tailrace("preview", "p.yaml", "-", stdin=lines).out


def test_the_audit_looks_at_results_too(tailrace, pipeline):
    ended = tailrace(
        "preview", pipeline(COUNTING), "-", "--strict", stdin='{"id":1,"g":"jo@example.org","x":3}'
    )
    assert (ended.status, "looks like an email" in ended.out) == (1, True)


def test_a_case_takes_several_inputs(tailrace, pipeline, tmp_path):
    (tmp_path / "p.test.yaml").write_text(CASES)
    ended = tailrace("test", pipeline(COUNTING))
    assert (ended.status, ended.out.count("expected")) == (1, 1)
    assert "share: expected 2.0, got 6.0" in ended.out
    assert "failed in" not in ended.out
