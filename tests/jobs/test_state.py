"""Steps with state, in running workers."""

import json
import time

import pytest
from confluent_kafka.admin import NewPartitions

from tests.jobs.support import OTHER_SECRET, open_transaction
from tests.servers.client import EAGER_COMPACTION, eventually, unique
from tests.servers.workers import SECRET

NOON = 1_599_998_400_000
DEDUPE = {"dedupe": {"by": ["_kafka.key", "id"], "within": "10m"}}
HIDING = {"field_remover": {"remove": {"names": ["pin"]}}}


def counting(by="_kafka.key", **options):
    fields = {"n": "count(*)"} | options.pop("fields", {})
    return {"aggregate": {"by": {"g": by}, "every": "1m", "late": "drop", "fields": fields, **options}}


def message(seconds, key="k", partition=0, **fields):
    return {
        "key": key,
        "value": json.dumps(fields),
        "timestamp": NOON + int(seconds * 1000),
        "partition": partition,
    }


def counts(kafka, topic):
    return sorted(
        (result["g"], result["window_start"][14:16], result["n"]) for result in kafka.records(topic)
    )


def rewrite(pipeline, **keys):
    pipeline.write_text(json.dumps(json.loads(pipeline.read_text()) | keys))


@pytest.fixture
def topics(kafka):
    return kafka.topic("in", 2, retention_ms=-1), kafka.topic("out", retention_ms=-1)


def test_a_restart_goes_on_with_an_encrypted_state_also_under_a_new_secret(kafka, workers, topics):
    source, out = topics
    previous = {"previous": {"by": "_kafka.key", "fields": "id", "into": "before", "within": "1h"}}
    steps = [DEDUPE, previous, counting(fields={"last": "last(before.id)"}), HIDING]
    pipeline = workers.pipeline(source, out, steps=steps)
    state = f"{pipeline.stem}.state"
    kafka.write(source, [message(1, id="marker"), message(2, id="marker"), message(3, "j", 1, id="marker")])
    assert (
        "HASH_SECRET is not set"
        in workers.catch_up(pipeline, "--create-topics", status=2, hash_secret=None).stderr
    )
    workers.catch_up(pipeline)
    assert not kafka.records(out)
    assert not any(b"marker" in value for value in kafka.values(state) if value)

    kafka.write(source, [message(4, id="marker"), message(5, id="second"), message(70, id="third")])
    assert (
        "another TAILRACE_HASH_SECRET"
        in workers.catch_up(pipeline, status=1, hash_secret=OTHER_SECRET).stderr
    )
    workers.catch_up(pipeline, hash_secret=OTHER_SECRET, previous_hash_secrets=SECRET)
    kafka.write(source, [message(70, "j", 1, id="next")])
    workers.catch_up(pipeline, hash_secret=OTHER_SECRET)
    assert [(result["g"], result["n"], result["last"]) for result in kafka.records(out)] == [
        ("k", 2, "marker"),
        ("j", 1, None),
    ]


@pytest.mark.slow
def test_a_restart_after_compaction_gives_the_same_results(kafka, workers, topics):
    source, out = topics
    state = kafka.topic("state", 1, **EAGER_COMPACTION, segment_ms=100)
    steps = [{"dedupe": {"by": ["_kafka.key", "id"], "within": "30s"}}, counting()]
    pipeline = workers.pipeline(source, out, steps=steps, state={"topic": state}, batch={"max_records": 20})
    stream = [message(second, f"k{n}", n, id=second // 2) for second in range(400) for n in (0, 1)]
    kafka.write(source, stream[:602])
    workers.catch_up(pipeline)

    def is_compacted():
        kafka.write(state, [{"key": "9/0", "value": None}])  # A log is compacted only when it is written to.
        time.sleep(0.5)
        keys = [each.key() for each in kafka.read(state) if each.key() != b"9/0"]
        return len(keys) == len(set(keys))  # Every transaction has written its shard's header anew.

    eventually(is_compacted)
    kafka.write(source, stream[602:])
    workers.catch_up(pipeline)
    assert counts(kafka, out) == [(f"k{n}", f"0{minute}", 30) for n in (0, 1) for minute in range(6)]


def test_state_is_never_dropped_in_silence(kafka, workers, topics):
    source, out = topics
    pipeline = workers.pipeline(source, out, steps=[DEDUPE])
    state = f"{pipeline.stem}.state"

    def refusal(*flags):
        return workers.catch_up(pipeline, *flags, status=1).stderr

    kafka.write(source, [message(1, id=1)])
    assert f"the state topic {state} does not exist" in refusal()
    workers.catch_up(pipeline, "--create-topics")

    rewrite(pipeline, steps=[{"dedupe": {"by": ["_kafka.key", "id"], "within": "5m"}}])
    assert "step 1 (dedupe) has been changed or removed" in refusal()
    workers.catch_up(pipeline, "--accept-data-loss")
    kafka.write(source, [message(2, id=1), message(3, id=1)])
    workers.catch_up(pipeline)
    assert len(kafka.records(out)) == 2

    kafka.delete(state)
    assert "has lost state" in refusal("--create-topics")
    workers.start("offsets", pipeline, "--to", "earliest", "--yes").exits()
    workers.catch_up(pipeline)
    workers.start("offsets", pipeline, "--to", "earliest", "--yes").exits()
    workers.catch_up(pipeline)
    assert len(kafka.records(out)) == 4

    kafka.admin.create_partitions([NewPartitions(source, 3)])[source].result(30)
    eventually(lambda: len(kafka.partitions(source)) == 3)
    assert "the input has 3 partitions, and had 2" in refusal()


@pytest.mark.parametrize("by", ["_kafka.key", "g"])
def test_the_state_follows_its_partitions_through_a_rebalance(kafka, workers, topics, by):
    source, out = topics
    pipeline = workers.pipeline(
        source, out, steps=[{"dedupe": {"by": [by, "id"], "within": "1h"}}, counting(by)]
    )

    def send(*ids, seconds=0):
        kafka.write(source, [message(seconds, f"k{n}", n, g=f"k{n}", id=id) for n in (0, 1) for id in ids])

    def owned(worker):
        return len(worker.series("tailrace_event_time_seconds")) // 2

    send(1, 2)
    first = workers.start("run", pipeline, "--create-topics")
    first.until(lambda: first.metric("tailrace_records_consumed_total") == 4)
    second = workers.start("run", pipeline)
    shares = [1, 1] if by == "_kafka.key" else [0, 2]
    second.until(
        lambda: second.logs("partitions assigned") and sorted([owned(first), owned(second)]) == shares
    )
    first.ready(), second.ready()
    send(2, 3)
    second.until(
        lambda: sum(worker.metric("tailrace_records_dropped_total") for worker in (first, second)) == 2
    )
    leaving, staying = (first, second) if owned(first) else (second, first)
    leaving.stop()
    send(1, 3, 4)
    send(5, seconds=70)
    staying.until(lambda: len(kafka.records(out)) == 2)
    assert counts(kafka, out) == [("k0", "00", 4), ("k1", "00", 4)]


@pytest.mark.slow
def test_a_sole_reader_waits_for_the_workers_of_a_version_without_state(kafka, workers, topics):
    source, out = topics
    pipeline = workers.pipeline(source, out)
    old = workers.start("run", pipeline)
    old.until(lambda: old.logs("partitions assigned"))
    rewrite(pipeline, steps=[{"dedupe": {"by": "id", "within": "1h"}}])
    new = workers.start("run", pipeline, "--create-topics")
    new.until(lambda: "earlier version" in new.get("/readyz")[1])
    assert new.get("/healthz")[0] == 200
    kafka.write(source, [message(1, id=1)])
    old.until(lambda: old.metric("tailrace_records_consumed_total") == 1)
    old.stop()
    kafka.write(source, [message(2, id=2), message(3, partition=1, id=2)])
    new.until(lambda: new.metric("tailrace_records_dropped_total") == 1)
    assert kafka.records(out) == [{"id": 1}, {"id": 2}]


def test_the_last_window_of_a_quiet_stream_comes_out_without_whoever_was_erased(kafka, workers, topics):
    source, out = topics
    erasures = kafka.topic("erasures", cleanup_policy="compact")
    rule = {"delete_record": {"field": "who", "values_from": {"topic": erasures}}}
    hashing = {"field_replacer": {"field": "who", "expression": "pseudonym(_value)"}}
    pipeline = workers.pipeline(source, out, steps=[rule, hashing, counting("who", idle="500ms", grace="0s")])
    kafka.write(source, [message(58, who="ann"), message(59, who="bob"), message(59.5, who="bob")])
    blocking = open_transaction(kafka, source)
    worker = workers.start("run", pipeline, "--create-topics")
    worker.until(lambda: worker.metric("tailrace_state_entries") == 2)
    kafka.write(erasures, [{"key": "ann", "value": "erase"}])
    blocking.abort_transaction()
    worker.until(lambda: worker.metric("tailrace_results_withheld_total") == 1)
    assert [result["n"] for result in kafka.records(out)] == [2]
    # The time has gone on by what has passed, and has not jumped to now.
    kafka.write(source, [message(1, partition=1, who="cy"), message(119, who="cy")])
    worker.until(lambda: worker.metric("tailrace_records_consumed_total") == 5)
    assert worker.metric("tailrace_records_late_total") == 1


def test_a_result_that_fails_keeps_its_window_or_gets_a_letter_that_replay_skips(kafka, workers, topics):
    source, out = topics
    share = {"field_adder": {"field": "share", "expression": "1 / total"}}
    pipeline = workers.pipeline(source, out, steps=[counting(fields={"total": "sum(x)"}), share])
    kafka.write(source, [message(1, "a", x=1), message(2, "b", x=0), message(70, "a", x=1)])
    stopped = workers.catch_up(pipeline, "--create-topics", status=1).stderr
    assert "2020-09-13T12:00:00.000Z to 2020-09-13T12:01:00.000Z failed in step 2" in stopped
    assert not kafka.records(out)

    letters = unique("letters")
    rewrite(pipeline, dead_letter={"topic": letters})
    kafka.write(source, [message(71, None, x=1), message(72, "c", x="one")])
    workers.catch_up(pipeline, "--create-topics")
    assert counts(kafka, out) == [("a", "00", 1)]
    [letter] = [letter for letter in kafka.records(letters) if "window" in letter]
    assert (letter["step"], letter["window"]["start"]) == ("step 2 (field_adder)", "2020-09-13T12:00:00.000Z")

    mending = {"field_replacer": {"field": "x", "expression": "coalesce(try_cast(_value as bigint), 1)"}}
    rewrite(pipeline, steps=[mending, *json.loads(pipeline.read_text())["steps"]])
    report = workers.start("replay", pipeline).exits().stdout
    assert "1 replayed, 1 failed again" in report
    assert "1 skipped: they are results" in report
    kafka.write(source, [message(130, "a", x=1)])
    workers.catch_up(pipeline)
    assert counts(kafka, out) == [("a", "00", 1), ("a", "01", 1), ("c", "01", 1)]


def test_a_record_that_its_topic_would_refuse_changes_no_state(kafka, workers):
    source, out = (
        kafka.topic("in", retention_ms=-1),
        kafka.topic("out", max_message_bytes=2_000, retention_ms=-1),
    )
    pipeline = workers.pipeline(source, out, steps=[DEDUPE], dead_letter={"topic": unique("letters")})
    kafka.write(
        source, [message(1, id=1, text="x" * 3_000), message(2, id=1, text="short"), message(3, id=1)]
    )
    workers.catch_up(pipeline, "--create-topics")
    assert kafka.records(out) == [{"id": 1, "text": "short"}]


@pytest.mark.slow
@pytest.mark.parametrize("by", ["_kafka.key", "g"])
def test_several_processes_keep_the_state_in_a_second_cluster(kafka, workers, topics, by):
    """One broker stands for both clusters, so the offsets go the way that they do across two."""
    source, out = topics
    workers.settings["output_bootstrap_servers"] = kafka.address
    pipeline = workers.pipeline(source, out, steps=[counting(by)])
    for seconds, processes in ((0, 1), (70, 2)):
        kafka.write(source, [message(seconds, f"k{n}", n, g=f"k{n}") for n in (0, 1)])
        workers.catch_up(pipeline, "--create-topics", "--workers", processes)
    assert counts(kafka, out) == [("k0", "00", 1), ("k1", "00", 1)]
    assert not any(offset > 0 for offset in kafka.committed(pipeline.stem, source).values())


def test_a_state_past_its_limit_stops_the_worker_and_loses_nothing(kafka, workers, topics):
    source, out = topics
    previous = {"previous": {"by": "_kafka.key", "fields": "text", "into": "before", "within": "1h"}}
    measure = {"field_replacer": {"field": "before", "expression": "length(before.text)"}}
    keep = {"field_remover": {"remove": {"names": ["text"]}}}
    pipeline = workers.pipeline(
        source, out, steps=[previous, measure, keep], key="keep", headers="drop", state={"max_mib": 1}
    )
    kafka.write(source, [message(0, f"k{n}", text="x" * 600_000) for n in range(3)])
    assert "outgrown its limit of 1 MiB" in workers.catch_up(pipeline, "--create-topics", status=1).stderr
    rewrite(pipeline, state={"max_mib": 2})
    kafka.write(source, [message(1, "k0")])
    workers.catch_up(pipeline)
    assert kafka.records(out) == [{"before": None}] * 3 + [{"before": 600_000}]


def test_a_purge_judges_what_it_can_without_the_state(kafka, workers):
    source = kafka.topic("in", retention_ms=-1)
    sums, own, by_key, mixed = (
        kafka.topic(name, cleanup_policy="compact") for name in ("sums", "own", "key", "mixed")
    )
    previous = {"previous": {"by": "door", "fields": "who", "into": "before", "within": "1h"}}

    def outputs(**rule):
        steps = [{"delete_record": {"field": field, "value": value}} for field, value in rule.items()]
        key = {"expression": "g"}
        return [
            {"topic": sums, "steps": [*steps[:1], counting("door")], "key": key},
            {"topic": own, "steps": [*steps[:1], counting("pseudonym(who)")], "key": key},
            {"topic": by_key, "steps": [*steps[1:], counting()], "key": key},
            {"topic": mixed, "steps": [*steps[:1], previous]},
        ]

    def purge(count, status):
        rewrite(pipeline, outputs=outputs(**{"who": "ann", "_kafka.key": "ann"})[:count])
        return json.loads(workers.start("purge", pipeline, "--yes", "--json").exits(status).stdout)

    pipeline = workers.pipeline(source, *outputs())
    kafka.write(
        source, [message(at, who, who=who, door="d") for at, who in ((1, "ann"), (2, "bob"), (70, "cy"))]
    )
    workers.catch_up(pipeline, "--create-topics")

    receipt = purge(1, 0)
    assert (receipt["subjects"][0]["result"], receipt["topics"][0]["aggregated"]) == ("aggregated", True)
    assert receipt["state"] == [
        {
            "topic": f"{pipeline.stem}.state",
            "step": f"{sums} step 2 (aggregate)",
            "entries_expire_after_ms": 70_000,
        }
    ]
    receipt = purge(3, 0)
    assert [topic["keys_erased"] for topic in receipt["topics"]] == [0, 1, 1]
    assert [(record.key(), record.value() is None) for record in kafka.read(by_key)][2:] == [(b"ann", True)]
    receipt = purge(4, 1)
    assert receipt["subjects"][0]["result"] == "not erased"
    assert "into the record of another" in receipt["topics"][3]["problems"][0]
