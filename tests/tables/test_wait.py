"""Records that wait for their rows."""

import json
import time
from dataclasses import replace

import pytest

from tests.offline import batch, engine, mistakes, sent
from tests.servers.api import api

HOUR = 3_600_000


def waiting(tmp_path, records, waited=0, steps=(), **options):
    """The outcome of records that have all waited so many seconds, for a file that has only the key 1."""
    (tmp_path / "t.csv").write_text("id\n1\n")
    lookup = {"file": str(tmp_path / "t.csv"), "by": "id", "match": "k", "into": "row", "wait": "5s"}
    pipeline = engine({"steps": [*steps, {"lookup": lookup | options}]})
    seconds_waited = None if waited is None else lambda origin, timestamp: waited
    return pipeline.process(replace(batch(records), seconds_waited=seconds_waited))


@pytest.mark.parametrize("before", [0, 1, 128, 200])
def test_an_outcome_ends_before_the_first_record_that_waits(tmp_path, before):
    outcome = waiting(tmp_path, [{"k": 1}] * before + [{"k": 2}, "broken", {"k": 1}], waited=2)
    assert (outcome.done, outcome.failures, outcome.wait.seconds) == (before, [], 3)
    assert len(sent(outcome).get("out", ())) == before
    assert not outcome.wait.is_over()


@pytest.mark.parametrize(("record", "waited"), [({"k": 2}, 5), ({"k": None}, 0), ({"k": 2}, None)])
def test_missing_applies_after_the_wait_to_a_null_key_and_outside_a_worker(tmp_path, record, waited):
    outcome = waiting(tmp_path, [record], waited, missing="fail")
    assert (outcome.wait, [failure.error for failure in outcome.failures]) == (None, ["LOOKUP_MISSING"])


def test_one_element_without_a_row_holds_its_whole_message(tmp_path):
    records = [{"a": [{"k": 1}]}, {"a": [{"k": 1}, {"k": 2}, {"k": None}]}]
    for options in (
        {"match": "_parent.k", "into": "a.row"},
        {"match": "a.k", "steps": [{"explode": {"field": "a"}}]},
    ):
        outcome = waiting(tmp_path, records, **options)
        assert (outcome.done, len(sent(outcome)["out"]), outcome.wait.seconds) == (1, 1, 5)


def test_a_wait_needs_its_unit():
    [mistake] = mistakes("steps: [lookup: {topic: t, match: k, into: row, wait: 5}]")
    assert "500ms, 10s" in mistake


def order(number, **message):
    return {"value": json.dumps({"k": number}), **message}


def customer(number):
    return {"key": str(number), "value": json.dumps({"n": number})}


def waits_for(topic, wait, **options):
    return {"lookup": {"topic": topic, "match": "k", "into": "row", "wait": wait, **options}}


@pytest.mark.slow
def test_orders_whose_customers_are_late_are_all_enriched_in_order_through_a_kill(kafka, workers):
    table, source = kafka.topic(partitions=2, cleanup_policy="compact"), kafka.topic(partitions=3)
    target, producer = kafka.topic(), kafka.producer(linger_ms=0, enable_idempotence=True)
    pipeline = workers.pipeline(source, target, steps=[waits_for(table, "5m", missing="fail")])
    workers.settings |= {"kafka__session_timeout_ms": 2000, "kafka__transaction_timeout_ms": 3000}
    worker, due = workers.start("run", pipeline).ready(), {}
    for tick in range(60):
        for number in range(tick * 200, min(tick * 200 + 200, 10_000)):
            producer.produce(source, **order(number, partition=number % 3))
            due.setdefault(tick + number * 7 % 11, []).append(number)
        for number in due.pop(tick, ()):
            producer.produce(table, **customer(number))
        producer.flush()
        time.sleep(0.1)
        if tick == 25:
            worker.until(lambda worker=worker: worker.metric("tailrace_records_consumed_total"))
            worker.kill()
            worker = workers.start("run", pipeline)
    worker.until(lambda: kafka.committed(pipeline.stem, source) == kafka.ends(source))
    records = sorted(kafka.records(target), key=lambda record: record["k"] % 3)
    assert records == [{"k": n, "row": {"n": n}} for first in range(3) for n in range(first, 10_000, 3)]


def test_a_held_record_stops_only_its_partition_and_meets_the_erasure_list_again(kafka, workers):
    table, erasures = (kafka.topic(cleanup_policy="compact") for _ in range(2))
    source, target = kafka.topic(partitions=2), kafka.topic()
    steps = [{"delete_record": {"field": "k", "values_from": {"topic": erasures}}}, waits_for(table, "1h")]
    pipeline = workers.pipeline(source, target, steps=steps)
    kafka.write(table, [customer(1), customer(3), customer(4)])
    kafka.write(source, [order(0, partition=0, timestamp=1), *(order(n, partition=0) for n in (1, 2, 5, 3))])
    worker = workers.start("run", pipeline)
    worker.until(lambda: kafka.committed(pipeline.stem, source).get(0) == 2)
    kafka.write(source, [order(4, partition=1)])
    worker.until(lambda: kafka.committed(pipeline.stem, source) == {0: 2, 1: 1})
    assert worker.series("tailrace_partition_held") == {("0", source): 1}
    assert not kafka.has_open_transaction(target)

    second = workers.start("run", pipeline)  # A hold outlasts neither a rebalance nor a stop.
    second.until(lambda: second.logs("partitions assigned"))
    second.stop()
    kafka.write(erasures, [{"key": "2", "value": "{}"}])
    kafka.write(table, [customer(2), customer(5)])
    worker.until(lambda: kafka.committed(pipeline.stem, source) == {0: 5, 1: 1})
    assert kafka.records(target) == [{"k": 0}, *({"k": n, "row": {"n": n}} for n in (1, 4, 5, 3))]
    assert worker.series("tailrace_partition_held") == {}


def test_records_without_rows_share_one_wait_that_outlasts_kafkas_timeouts(kafka, workers):
    table, source, target = kafka.topic(cleanup_policy="compact"), kafka.topic(partitions=2), kafka.topic()
    pipeline = workers.pipeline(source, target, steps=[waits_for(table, "5s")], batch={"max_records": 20})
    timeouts = ("session_timeout_ms", "max_poll_interval_ms", "transaction_timeout_ms")
    worker = workers.start("run", pipeline, **{f"kafka__{name}": 3000 for name in timeouts}).ready()
    worker.until(lambda: worker.logs("partitions assigned"))
    began, ahead = time.time(), int(time.time() * 1000) + HOUR // 2
    kafka.write(source, [order(n, partition=n, timestamp=ahead) for n in range(2)])
    worker.until(lambda: worker.metric("tailrace_partition_held") == 2)
    kafka.write(source, [order(n, partition=n % 2, timestamp=ahead) for n in range(2, 400)])

    def is_done():
        assert worker.get("/readyz")[0] == 200
        return kafka.committed(pipeline.stem, source) == kafka.ends(source)

    worker.until(is_done, seconds=40)  # A wait for each batch would take 50 s.
    assert time.time() - began >= 5
    assert sorted(record["k"] for record in kafka.records(target)) == list(range(400))
    counts = ("rebalances", "transactions_aborted", "lookup_misses")
    assert [worker.metric(f"tailrace_{name}_total") for name in counts] == [1, 0, 400]


def test_a_record_waits_for_a_file_and_for_a_server_but_not_in_a_preview(kafka, workers, tmp_path):
    (tmp_path / "sites.csv").write_text("id\n1\n")
    source, target, rows = kafka.topic(), kafka.topic(), {}
    usual = {"match": "k", "wait": "1h"}
    steps = [
        {"lookup": {"file": "sites.csv", "by": "id", "into": "site", **usual}},
        {"lookup": {"connection": "stock", "path": "/{key}", "into": "item", **usual}},
    ]
    pipeline = workers.pipeline(source, target, steps=steps)
    kafka.write(source, [order(2)])
    with api(lambda request: rows.get(request.path)) as server:
        workers.settings["connections__stock"] = server.url
        preview = workers.start("preview", pipeline, "--from-topic", "1", "--json").exits(0)
        assert json.loads(preview.stdout)["value"] == {"k": 2}
        worker = workers.start("run", pipeline, "--until-caught-up")
        worker.until(lambda: worker.metric("tailrace_partition_held"))
        (tmp_path / "sites.csv").write_text("id\n1\n2\n")
        worker.until(lambda: worker.metric("tailrace_lookup_fetch_duration_seconds_count"))
        rows["/2"] = {"left": 3}
        worker.exits(0)
    assert kafka.records(target) == [{"k": 2, "site": {"id": "2"}, "item": {"left": 3}}]


def test_failures_keep_their_records_beside_a_held_one_and_neither_replay_nor_purge_waits(kafka, workers):
    table, source = kafka.topic(cleanup_policy="compact"), kafka.topic(partitions=2)
    target, letters = kafka.topic(), kafka.topic()

    def pipeline(wait):
        steps = [waits_for(table, wait, missing="fail"), {"delete_record": {"field": "row.n", "value": 9}}]
        keys = {"key": "keep", "timestamp": "keep", "unmatched": "ignore", "dead_letter": {"topic": letters}}
        return workers.pipeline(source, target, name=source, steps=steps, **keys)

    workers.settings["max_record_bytes"] = 2000
    kafka.write(table, [customer(1)])
    ahead = int(time.time() * 1000) + HOUR // 2
    for partition in (0, 1):
        ids = enumerate([1, "x" * 3000, 2, "x" * 3000, 1])
        place = {"partition": partition, "timestamp": ahead}
        kafka.write(source, [order(k, key=f"{partition}-{n}", **place) for n, k in ids])
    workers.catch_up(pipeline("300ms"))
    errors = {1: "RECORD_TOO_LARGE", 2: "LOOKUP_MISSING", 3: "RECORD_TOO_LARGE"}
    failed = [(letter["partition"], letter["offset"], letter["error"]) for letter in kafka.records(letters)]
    assert sorted(failed) == [(partition, *error) for partition in (0, 1) for error in errors.items()]
    assert kafka.records(target) == [{"k": 1, "row": {"n": 1}}] * 4

    assert "0 replayed, 6 failed again" in workers.start("replay", pipeline("7d")).exits(0).stdout
    assert "nothing found" in workers.start("purge", pipeline("7d")).exits(0).stdout
