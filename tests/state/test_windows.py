"""`aggregate`."""

import time
from datetime import datetime

import pytest

from tests.state.support import NOON, Stream
from worker.records.errors import ServiceRefused
from worker.sql import limits
from worker.sql.calendar.zones import zone_named
from worker.state.windows import Windows, bounds_as_text

any_batch_size = pytest.mark.parametrize("batch_size", [1, 2, 1_000])


def aggregate(options="", *, above="", below="", more="", by="{g: g}", fields="{n: count(*)}", late="drop"):
    step = f"- aggregate: {{by: {by}, every: 1m, late: {late}, fields: {fields}, {options}}}"
    return f"steps:\n{above}\n{step}\n{below}\n{more}"


def starts(stream):
    """Each result's window, in minutes after noon, with its count."""
    minutes = [(timestamp - NOON) / 60_000 for *_, timestamp in stream.messages.get("out", [])]
    return list(zip(minutes, stream.column("n"), strict=True))


def test_a_result_has_its_fields_in_order_and_nothing_of_any_message():
    stream = Stream(aggregate(fields="{n: count(*), mean: 'round(avg(x), 1)'}"))
    stream.send((1, {"g": "a", "x": 1}), (2, None), (3, {"g": "a", "x": 2.5}), (4, {"x": None})).end()
    bounds = b'"window_start":"2020-09-13T12:00:00.000Z","window_end":"2020-09-13T12:01:00.000Z"'
    assert stream.messages["out"] == [
        (None, b'{"g":"a",%b,"n":2,"mean":1.8}' % bounds, None, NOON),
        (None, b'{"g":null,%b,"n":1,"mean":null}' % bounds, None, NOON),
    ]


@any_batch_size
def test_a_window_closes_at_its_grace_and_a_later_record_is_late(batch_size):
    stream = Stream(aggregate()).send((0, {}), (69.999, {}), (59, {}), batch_size=batch_size)
    assert not starts(stream)
    stream.send((70, {}), (59, {}), batch_size=batch_size)
    assert starts(stream) == [(0, 2)]
    assert stream.counts == {"late": 1}


def test_a_late_record_can_fail():
    stream = Stream(aggregate(late="fail", more="dead_letter: {topic: bad}")).send(
        (70, {}), (0, {}), (71, {})
    )
    assert (stream.errors, starts(stream.end())) == (["TOO_LATE"], [(1, 2)])


def test_a_window_waits_for_every_partition_and_lateness_is_each_partitions_own():
    stream = Stream(aggregate(), 2).send((0, {}, "k", 0), (600, {}, "k", 0), (1, {}, "k", 0), (2, {}, "k", 1))
    assert not starts(stream)
    assert starts(stream.send((70, {}, "k", 1))) == [(0, 2)]


def test_records_that_are_filtered_out_still_move_the_time():
    stream = Stream(aggregate(above="- filter: wanted")).send((0, {"wanted": True}), (70, {"wanted": False}))
    assert starts(stream) == [(0, 1)]


def test_a_record_counts_in_those_of_its_sliding_windows_that_are_open():
    stream = Stream(aggregate("length: 2m, grace: 0s")).send((30, {}), (61, {}), (40, {})).end()
    assert starts(stream) == [(-1, 1), (0, 3), (1, 1)]


@pytest.mark.parametrize("bad", [None, "soon", 1.5, True, -1, NOON + 3_602_000, 10**30, "9999-01-01", {}])
def test_a_missing_or_absurd_time_fails_its_record_and_closes_nothing(bad):
    stream = Stream(aggregate("time: at")).send(
        (0, {"at": NOON}), (1, {"at": bad}), (2, {"at": "2020-09-13 12:00:02"})
    )
    assert (stream.errors, starts(stream)) == (["INVALID_TIMESTAMP"], [])
    assert starts(stream.end()) == [(0, 2)]


def test_a_clock_that_is_ahead_closes_nothing_early():
    stream = Stream(aggregate("time: at")).send(
        (0, {"at": NOON}), (1, {"at": NOON + 600_000}), (2, {"at": NOON})
    )
    assert starts(stream.end()) == [(0, 2), (10, 1)]
    now = time.time() - NOON / 1000
    stream = Stream(aggregate()).send((now, {}), (now + 86_400, {}), (now, {}))
    assert [count for _, count in starts(stream.end())] == [2, 1]


@pytest.mark.parametrize(
    ("zone", "every", "time", "bounds"),
    [
        ("Europe/Paris", 24, "2026-03-29T12:00Z", ("2026-03-28T23", "2026-03-29T22")),
        ("Europe/Paris", 24, "2026-10-25T22:30Z", ("2026-10-24T22", "2026-10-25T23")),
        ("Europe/Paris", 1, "2026-10-25T00:30Z", ("2026-10-25T00", "2026-10-25T01")),
        ("Europe/Paris", 1, "2026-10-25T01:30Z", ("2026-10-25T01", "2026-10-25T02")),
        ("Europe/Paris", 2, "2026-10-25T01:30Z", ("2026-10-25T00", "2026-10-25T03")),
        ("Europe/Paris", 2, "2026-03-29T01:30Z", ("2026-03-29T01", "2026-03-29T02")),
        ("Asia/Kolkata", 1, "2026-01-01T00:00Z", ("2025-12-31T23:30", "2026-01-01T00:30")),
    ],
)
def test_windows_follow_the_clock_of_the_time_zone(zone, every, time, bounds):
    windows = Windows(every * 3_600_000, every * 3_600_000, zone_named(zone))
    [window] = windows.around(int(datetime.fromisoformat(time).timestamp() * 1000))
    assert [text[: len(bounds[0])] for text in bounds_as_text(window)] == list(bounds)


@any_batch_size
def test_updates_give_the_running_result_and_one_that_fails_is_not_counted(batch_size):
    below = "- field_adder: {field: share, expression: 10 / total}"
    stream = Stream(aggregate("emit: updates", fields="{total: sum(x), seen: collect_set(x)}", below=below))
    stream.send((1, {"x": 2}), (2, {"x": -2}), (3, {"x": 3}), (61, {"x": 1}), batch_size=batch_size).end()
    assert stream.column("total", "seen") == [(2, [2]), (5, [2, 3]), (1, [1])]
    assert stream.errors == ["DIVIDE_BY_ZERO"]
    assert {message[::2] for message in stream.messages["out"]} == {(None, None)}


def test_a_result_that_fails_does_so_alone():
    below = "- dedupe: {by: \"'all'\", within: 1ms}\n- field_adder: {field: share, expression: 10 / total}"
    stream = Stream(aggregate(fields="{total: sum(x)}", below=below))
    stream.send((1, {"g": "a", "x": 0}), (2, {"g": "b", "x": 1}), (3, {"g": "c", "x": 1}), (70, {"x": 1}))
    assert (stream.column("g"), stream.errors) == (["b"], ["DIVIDE_BY_ZERO"])


@any_batch_size
def test_an_aggregate_takes_the_results_of_another(batch_size):
    below = "- aggregate: {every: 2m, late: drop, fields: {n: sum(n), groups: count(*)}}"
    stream = Stream(aggregate(below=below))
    stream.send(
        (0, {"g": 1}), (1, {"g": 2}), (61, {"g": 1}), (62, {"g": 1}), (190, {}), batch_size=batch_size
    )
    assert stream.column("n", "groups") == [(4, 3)]
    assert stream.end().column("n", "groups") == [(4, 3), (1, 1)]


def test_at_least_withholds_a_group_and_nulls_a_field():
    stream = Stream(
        aggregate("at_least: {count: 2, distinct: who}", fields="{n: count(*), x: sum(x), y: sum(y)}")
    )
    few = [{"g": "few", "who": who, "x": 1} for who in ("ann", "ann", None)]
    enough = [{"g": "enough", "who": "ann", "x": 1, "y": 1}] * 2 + [{"g": "enough", "who": "bob", "x": 1}]
    stream.send(*[(0, record) for record in few + enough], batch_size=2).end()
    assert stream.column("g", "n", "x", "y") == [("enough", 3, 3, None)]
    assert stream.counts == {"withheld": 1}


@pytest.mark.parametrize("at_least", [False, True])
def test_an_erased_subject_is_not_published_when_its_window_closes(at_least, tmp_path):
    (listed := tmp_path / "erased.txt").write_text("nobody\n")
    above = (
        f"- delete_record: {{field: who, values_from: {{file: {listed}}}}}\n"
        "- field_replacer: {field: who, expression: pseudonym(_value)}"
    )
    options, fields = "at_least: {count: 2, distinct: who}" * at_least, "{n: count(*), most: max(x)}"
    stream = Stream(
        aggregate(options, above=above, fields=fields, more="compacted: true\nkey: {expression: g}")
    )
    members = {
        "alone": ["ann"],
        "pair": ["ann", "bob"],
        "three": ["ann", "bob", "cy"],
        "without": ["bob", "cy"],
    }
    stream.send(*[(0, {"g": g, "who": who, "x": 1}) for g in members for who in members[g]])
    stream.engine.plan.lists[0].add("ann")
    stream.send((1, {"g": "without", "who": "ann"})).end()
    expected = [("pair", 2, None)] * (not at_least) + [("three", 3, None), ("without", 2, 1)]
    assert stream.column("g", "n", "most") == expected


def test_a_group_past_its_limit_stops_the_worker(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ELEMENTS", 2)
    with pytest.raises(ServiceRefused, match=r"a group of step 1 \(aggregate\) is too large"):
        Stream(aggregate(fields="{n: count(distinct x)}")).send(*[(0, {"x": x}) for x in range(3)])
