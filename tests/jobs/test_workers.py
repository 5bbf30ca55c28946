"""`run --workers N`."""

import json
import signal

import psutil
import pytest

from tests.servers.client import eventually, unique

pytestmark = pytest.mark.unforked

CONSUMED = "tailrace_records_consumed_total"


def numbered(start, stop):
    return [{"key": f"k{n}", "value": json.dumps({"n": n})} for n in range(start, stop)]


def members(parent):
    return [each for each in psutil.Process(parent.process.pid).children() if is_running(each)]


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_members_share_the_work_and_one_port_and_a_dead_one_is_replaced(kafka, workers):
    source, target = kafka.topic(partitions=4), kafka.topic()
    static = {"kafka__group_instance_id": "pod-0", "kafka__session_timeout_ms": 3000}
    parent = workers.start("run", workers.pipeline(source, target), "--workers", "2", **static).ready()

    def shares():
        return {line["worker"]: len(line["partitions"]) for line in parent.logs("partitions assigned")}

    parent.until(lambda: shares() == {0: 2, 1: 2})
    kafka.write(source, numbered(0, 1000))
    parent.until(lambda: parent.series(CONSUMED) == {(source,): 1000})
    assert len(parent.logs("serving")) == 1

    first, _ = members(parent)
    first.kill()
    kafka.write(source, numbered(1000, 2000))
    parent.until(lambda: parent.get("/readyz")[0] == 503)
    assert parent.get("/healthz")[0] == 200
    parent.until(lambda: parent.metric(CONSUMED) == 2000)  # The dead member's count is kept.
    running = members(parent.ready())
    assert (len(running), parent.metric("tailrace_ready")) == (2, 1)

    parent.stop()
    assert not any(map(is_running, running))
    assert sorted(each["n"] for each in kafka.records(target)) == list(range(2000))
    assert not kafka.has_open_transaction(target)


def test_no_member_outlives_its_parent(kafka, workers):
    parent = workers.start("run", workers.pipeline(kafka.topic(), kafka.topic()), workers=2).ready()
    running = members(parent)
    assert len(running) == 2
    parent.kill()
    eventually(lambda: not any(map(is_running, running)), 20)


def test_a_frozen_member_fails_the_probes_and_does_not_hold_up_the_end(kafka, workers):
    pipeline = workers.pipeline(kafka.topic(), kafka.topic())
    parent = workers.start("run", pipeline, workers=2, stall_seconds=3).ready()
    frozen = members(parent)[0]
    frozen.send_signal(signal.SIGSTOP)
    parent.until(lambda: "no word" in parent.get("/healthz")[1])
    parent.stop()
    assert not is_running(frozen)


@pytest.mark.parametrize(("last", "status"), [("{}", 0), ("not json", 1)])
def test_the_command_ends_when_all_have_caught_up_or_one_cannot_go_on(kafka, workers, last, status):
    source, target = kafka.topic(partitions=2), kafka.topic()
    kafka.write(source, [*numbered(0, 100), last])
    ended = workers.catch_up(workers.pipeline(source, target), "--workers", "2", status=status)
    assert bool(ended.logs("INVALID_JSON")) == bool(status)
    assert status or len(kafka.records(target)) == 101


def test_members_that_are_stopped_before_they_have_caught_up_are_started_again(kafka, workers):
    source, target, requests = kafka.topic(partitions=2), kafka.topic(), unique("requests")
    kafka.write(source, numbered(0, 100))
    # No record passes until the topic of requests exists.
    steps = [{"delete_record": {"field": "n", "values_from": {"topic": requests}}}]
    parent = workers.start(
        "run", workers.pipeline(source, target, steps=steps), "--until-caught-up", workers=2
    )
    parent.until(lambda: len(parent.logs("starting")) == 2)
    for member in members(parent):
        member.terminate()
    parent.until(lambda: len(parent.logs("started again")) == 2)
    kafka.create(requests, cleanup_policy="compact")
    parent.exits(0)
    assert sorted(each["n"] for each in kafka.records(target)) == list(range(100))


@pytest.mark.parametrize("count", [1, 2])
def test_a_run_that_is_stopped_before_it_has_caught_up_does_not_exit_0(kafka, workers, count):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, numbered(0, 1))
    steps = [{"delete_record": {"field": "n", "values_from": {"topic": unique("missing")}}}]
    run = workers.start(
        "run", workers.pipeline(source, target, steps=steps), "--until-caught-up", workers=count
    )
    run.until(lambda: run.logs("starting"))
    run.process.terminate()
    run.exits(143)
