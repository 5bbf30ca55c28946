"""The delivery story. What takes `backend` runs both in memory and on the real broker."""

import base64
from dataclasses import replace

import pytest

from tests.delivery.harness import before
from worker.kafka.errors import Aborted, CannotContinue, InDoubt, StopRequested
from worker.monitoring.metrics import total
from worker.records.errors import ServiceUnavailable

DIVIDING = [{"field_adder": {"field": "x", "expression": "1 / n"}}]


def numbered(count, start=0):
    return [(f"k{n}", {"n": n}) for n in range(start, start + count)]


def raising(error):
    def fault(call):
        raise error

    return fault


def filled(backend, count):
    source, target = backend.topic(), backend.topic()
    backend.write(source, numbered(count))
    return source, target


def test_aborted_input_is_left_out_and_a_second_run_repeats_nothing(backend):
    source, target = filled(backend, 3)
    backend.write(source, numbered(2, 100), end="abort")
    loop = backend.loop(source, target).catch_up()
    backend.write(source, numbered(2, 3))
    loop.source.rejoin()
    loop.catch_up()
    assert backend.read(target) == numbered(5)


@pytest.mark.parametrize("fault", ["aborted", "request lost", "answer lost"])
def test_a_commit_that_goes_wrong_loses_and_repeats_nothing(backend, fault):
    source, target = filled(backend, 6)
    loop = backend.loop(source, target, batch={"max_records": 2})

    def go_wrong(commit):
        if fault == "aborted":
            loop.sink.abort()
            raise Aborted(fault)
        if fault == "answer lost":
            commit()
        raise InDoubt(fault)

    before(loop.sink, "commit", None, go_wrong)
    loop.catch_up()
    assert backend.read(target) == numbered(6)
    assert total(loop.runtime.metrics.aborts) == 1


def test_a_record_that_the_broker_refuses_unforeseen_reaches_no_output(backend):
    source, first, second, letters = backend.topic(), backend.topic(), backend.topic(True), backend.topic()
    backend.write(source, [*numbered(5), (None, {"n": -1}), *numbered(2, 5)])
    backend.loop(source, first, second, dead_letter={"topic": letters}).catch_up()
    assert backend.read(first) == backend.read(second) == numbered(7)
    assert [(each["offset"], each["error"]) for _, each in backend.read(letters)] == [(5, "INVALID_RECORD")]


def test_without_dead_letters_it_commits_up_to_the_failed_record(backend):
    source, target = backend.topic(), backend.topic()
    backend.write(source, [("a", {"n": 1}), ("b", {"n": 0}), ("c", {"n": 2})])
    for _ in range(2):
        with backend.closers, pytest.raises(CannotContinue) as stop:
            backend.loop(source, target, steps=DIVIDING).catch_up()
        assert f"{source} partition 0 offset 1 failed in step 1 (field_adder): [DIVIDE_BY_ZERO]" in str(
            stop.value
        )
        assert "--to-offset 2" in str(stop.value)
    assert (backend.committed(source), backend.read(target)) == (1, [("a", {"n": 1, "x": 1.0})])


def test_a_letter_holds_the_record_if_asked_and_if_it_fits(memory):
    source, target, letters = memory.topic(), memory.topic(), memory.topic()
    memory.write(source, [(b"\xff", b"bad"), (None, b"bad" * 300_000)], headers=[("h", b"1")])
    memory.loop(source, target, dead_letter={"topic": letters, "include_record": True}).catch_up()
    (_, small), (_, large) = memory.read(letters)
    quoted = (small["key"], small["value"], small["headers"][0]["value"])
    assert [base64.b64decode(each) for each in quoted] == [b"\xff", b"bad", b"1"]
    assert "value" not in large


def test_an_outage_of_a_service_is_waited_out(backend):
    source, target = filled(backend, 3)
    loop = backend.loop(source, target)
    before(loop.engine, "process", raising(ServiceUnavailable("the registry is down")))
    loop.catch_up()
    assert backend.read(target) == numbered(3)
    assert loop.runtime.health.why_not_ready() == []


def test_a_row_with_several_results_reaches_no_output_if_one_is_too_large(memory):
    (source, target), other, letters = filled(memory, 3), memory.topic(), memory.topic()
    loop = memory.loop(source, target, other, dead_letter={"topic": letters})
    process = loop.engine.process

    def multiply(batch, _failed):
        outcome = process(batch)
        first = outcome.emitted[0]
        for column in ("rows", "keys", "values", "headers", "timestamps"):
            setattr(first, column, [each for each in getattr(first, column) for _ in range(2)])
        first.values[3] = b"0" * 2_000_000
        return outcome

    loop.engine.process = multiply
    loop.catch_up()
    assert [key for key, _ in memory.read(target)] == ["k0", "k0", "k2", "k2"]
    assert [key for key, _ in memory.read(other)] == ["k0", "k2"]
    assert [each["error"] for _, each in memory.read(letters)] == ["MESSAGE_TOO_LARGE"]


def test_it_goes_on_where_the_engine_stopped_early(memory):
    source, target, letters = memory.topic(), memory.topic(), memory.topic()
    memory.write(source, [*numbered(4), ("big", {"s": "x" * 200}), ("bad", "["), *numbered(3, 4)])
    memory_runtime = memory.runtime()
    memory_runtime.settings.max_record_bytes = 100
    memory.runtime = lambda: memory_runtime
    loop = memory.loop(source, target, dead_letter={"topic": letters})
    process = loop.engine.process
    columns = ("origins", "keys", "values", "headers", "timestamps")
    loop.engine.process = lambda batch, _failed: process(
        type(batch)(*(getattr(batch, each)[:2] for each in columns))
    )
    loop.catch_up()
    assert memory.read(target) == numbered(7)
    failed = [(each["offset"], each["error"]) for _, each in memory.read(letters)]
    assert failed == [(4, "RECORD_TOO_LARGE"), (5, "INVALID_JSON")]


def test_slow_commits_do_not_shrink_a_batch(memory):
    source, target = filled(memory, 7_000)
    loop = memory.loop(source, target)
    before(loop.sink, "commit", *[lambda _: memory.clock.sleep(3)] * 3)
    assert loop.catch_up().source.sizes == [1_000, 2_000, 4_000]


def test_a_transaction_without_an_answer_is_tried_again_at_half_the_size(memory):
    source, target = filled(memory, 1_000)
    loop = memory.loop(source, target)
    before(loop.sink, "commit", raising(InDoubt("no answer")))
    assert loop.catch_up().source.sizes == [1_000, 500, 500]


def test_slow_work_shrinks_a_batch(memory):
    source, target = filled(memory, 1_750)
    loop = memory.loop(source, target)
    before(loop.engine, "process", *[lambda _: memory.clock.sleep(3)] * 3)
    assert loop.catch_up().source.sizes == [1_000, 500, 250]


def distant(memory, source, *outputs, **keys):
    """A loop whose batches share a commit, and the offsets that it commits."""
    loop, commits = memory.loop(source, *outputs, **keys), []
    loop.sink.commit_interval = 2
    before(loop.sink, "commit", *[lambda call: commits.append(call.args[0].commits[source, 0].offset)] * 100)
    return loop, commits


@pytest.mark.parametrize(
    ("keys", "expected"), [({}, [4_000]), ({"batch": {"max_records": 2_000}}, [1_000, 3_000, 4_000])]
)
def test_batches_share_a_distant_commit_unless_max_records_is_stated(memory, keys, expected):
    source, target = filled(memory, 4_000)
    loop, commits = distant(memory, source, target, **keys)
    loop.catch_up()
    assert (commits, memory.read(target)) == (expected, numbered(4_000))
    assert total(loop.runtime.metrics.consumed) == 4_000


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [({}, [1_000, 524, 524, 524, 428]), ({"batch": {"max_records": 2_000}}, [1_000, 2_000])],
)
def test_a_backlog_is_read_in_small_batches_where_they_share_a_commit(memory, keys, sizes):
    source, target = memory.topic(), memory.topic()
    memory.write(source, records := [(f"k{n}", b'{"a":"%01992d"}' % n) for n in range(3_000)])
    loop, commits = distant(memory, source, target, **keys)
    read = loop.source.read
    loop.source.read = lambda most: replace(batch := read(most), is_full=len(batch.records) == most)
    assert loop.catch_up().source.sizes == sizes
    assert (len(commits), len(memory.read(target))) == (2 if keys else 1, len(records))


def test_small_batches_that_are_quick_do_not_let_a_slow_pipeline_take_a_huge_one(memory):
    source, target = filled(memory, 16_000)
    loop, _ = distant(memory, source, target)
    read, are_full = loop.source.read, iter([True] * 6)
    loop.source.read = lambda most: replace(read(most), is_full=next(are_full, False))
    before(loop.engine, "process", *[lambda _: memory.clock.sleep(0.8)] * 100)
    assert max(loop.catch_up().source.sizes) == 2_500


def test_a_rebalance_aborts_the_batches_that_wait_for_their_commit(memory):
    source, target = filled(memory, 4_000)
    loop, _ = distant(memory, source, target)
    before(loop.source, "read", None, lambda _: loop.source.rebalance())
    loop.catch_up()
    assert memory.read(target) == numbered(4_000)
    assert (total(loop.runtime.metrics.aborts), total(loop.runtime.metrics.consumed)) == (1, 4_000)


def test_a_refusal_in_a_shared_commit_costs_only_its_record(memory):
    source, target, letters = memory.topic(), memory.topic(True), memory.topic()
    memory.write(source, [*numbered(3_500), (None, {"n": -1}), *numbered(500, 3_500)])
    distant(memory, source, target, dead_letter={"topic": letters})[0].catch_up()
    assert memory.read(target) == numbered(4_000)
    assert [each["offset"] for _, each in memory.read(letters)] == [3_500]


def test_a_stop_commits_the_batches_that_wait_for_their_commit(memory):
    source, target = filled(memory, 4_000)
    loop, commits = distant(memory, source, target)
    before(loop.source, "read", None, lambda _: setattr(loop.runtime.retrier, "stopping", True))
    with pytest.raises(StopRequested):
        loop.catch_up()
    assert (commits, memory.read(target)) == ([3_000], numbered(3_000))
