"""From a request to its receipt: other secrets, waiting, and replaying into compacted outputs."""

import json
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition

from tests.jobs.support import HASHING, OTHER_SECRET
from tests.jobs.test_purge_blind import HIDING, Published
from tests.servers.client import EAGER_COMPACTION, Kafka
from tests.servers.kafka import local_kafka
from tests.servers.workers import SECRET
from worker.config.settings import Settings
from worker.delivery.runtime import Runtime
from worker.jobs.replay.job import replay_letters
from worker.jobs.replay.newer import NewerRecords
from worker.planning.loader import load_pipeline
from worker.sql.digest import keyed_digest

ROTATED = {"hash_secret": OTHER_SECRET, "previous_hash_secrets": SECRET}


def live(kafka, topic):
    return [json.loads(each) for each in {m.key(): m.value() for m in kafka.read(topic)}.values() if each]


def results(receipt):
    return {each["pseudonym"]: (each["records"], each["result"]) for each in receipt["subjects"]}


def test_tombstones_and_purges_reach_what_was_published_under_a_previous_secret(kafka, workers):
    source, targets = kafka.topic(), [kafka.topic(cleanup_policy="compact") for _ in "ab"]
    outputs = [
        {"topic": each, "hash_scope": each, "when": "ok", "unmatched": "erase", "timestamp": "keep"}
        for each in targets
    ]

    def send(**versions):
        kafka.write(
            source, [{"key": key, "value": value and json.dumps(value)} for key, value in versions.items()]
        )

    send(**{each: {"id": each, "ok": True, "n": n} for n, each in enumerate("abcde")})
    workers.catch_up(pipeline := workers.pipeline(source, *outputs, **HASHING))
    steps = [{"delete_record": {"field": "id", "value": ["b", "d"]}}, *HASHING["steps"]]
    workers.pipeline(source, *outputs, name=pipeline.stem, **HASHING | {"steps": steps})
    send(a=None, b={"id": "b", "ok": True}, c={"id": "c", "ok": False})
    workers.catch_up(pipeline, **ROTATED)
    assert [[each["n"] for each in live(kafka, topic)] for topic in targets] == [[3, 4]] * 2
    assert "another secret" in workers.start("purge", pipeline, hash_secret=OTHER_SECRET).exits(1).stdout
    kafka.delete_before(TopicPartition(source, 0, kafka.ends(source)[0]))
    workers.start("purge", pipeline, "--yes", **ROTATED).exits(0)
    assert [[each["n"] for each in live(kafka, topic)] for topic in targets] == [[4]] * 2


@pytest.mark.parametrize("keys", [HASHING, HIDING], ids=["by digest", "by input"])
def test_the_receipt_has_a_result_for_each_subject_and_what_cannot_be_erased(kafka, workers, keys):
    published = Published(kafka, workers, ["ann", "bob", "ann"], {"retention_ms": 10**8}, **keys)
    requests = kafka.topic(cleanup_policy="compact")
    kafka.write(requests, [{"key": subject, "value": "{}"} for subject in ("ann", "zoe")])
    rule = {"field": "id", "values_from": {"topic": requests}}
    text = published.purge(rule, "--json", "--request", "R-7").exits(1).stdout
    receipt, pseudonym = json.loads(text), keyed_digest(SECRET.encode())
    assert results(receipt) == {pseudonym("ann"): (2, "not erased"), pseudonym("zoe"): (0, "nothing found")}
    [topic] = receipt["topics"]
    assert topic["offsets_read"] == [{"partition": 0, "start": 0, "end": 4}]
    [left] = topic["not_erasable"]
    assert left["offsets"] == [0, 2]
    assert receipt["finished_at"] < left["expires_from"] < left["expires_by"]
    assert receipt["request"] == "R-7"
    assert '"ann"' not in text


def test_a_misspelt_header_is_in_no_record(kafka, workers):
    published = Published(kafka, workers, key="keep", headers="keep")
    report = published.purge({"condition": "_kafka.headers.tenant = 'a'"}).exits(1).stdout
    assert "_kafka.headers.tenant is in no record" in report


def test_a_purge_can_be_repeated_when_only_erased_records_had_the_field(kafka, workers):
    published = Published(kafka, workers, "a", EAGER_COMPACTION | {"file_delete_delay_ms": 0})
    kafka.write(published.target, [{"key": "other", "value": "{}"}])
    published.purge({"field": "id", "value": "a"}, "--wait").exits(0)
    published.lose_input()
    assert "nothing found" in published.purge().exits(0).stdout


def test_a_wait_that_is_cut_short_or_has_no_deadline_exits_1(kafka, workers):
    rule = {"field": "id", "value": "a"}
    assert "has no deadline" in Published(kafka, workers).purge(rule, "--wait").exits(1).stdout
    slow = {"cleanup_policy": "compact", "max_compaction_lag_ms": 10**8}
    purge = Published(kafka, workers, config=slow).purge(rule, "--wait")
    purge.until(lambda: purge.logs("waiting for compaction"))
    purge.process.terminate()
    assert "may still be in the log" in purge.exits(1).stdout


@pytest.mark.slow
def test_after_a_wait_the_brokers_files_hold_neither_values_nor_keys(workers):
    with local_kafka() as broker:
        kafka, workers.settings["bootstrap_servers"] = Kafka(broker.address), broker.address
        workers.settings["wrapping_secret"] = OTHER_SECRET
        config = EAGER_COMPACTION | {"file_delete_delay_ms": 1500, "compression_type": "uncompressed"}
        source, target, keys = kafka.topic(), kafka.topic(partitions=3, **config), kafka.topic(**config)
        records = [{"id": n, "name": "x", "note": f"note-{n}-end"} for n in range(12)]
        kafka.write(source, [{"key": str(each["id"]), "value": json.dumps(each)} for each in records])
        encrypting = {"field_encryptor": {"fields": ["name"], "subject": "id", "keys": keys}}
        others = {"key": "keep", "headers": "drop"}
        workers.catch_up(pipeline := workers.pipeline(source, target, steps=[encrypting], **others))
        aborted = kafka.producer(transactional_id="aborted")
        aborted.init_transactions()
        aborted.begin_transaction()
        aborted.produce(target, '{"id":1,"note":"note-aborted"}', "1")
        aborted.flush()
        aborted.abort_transaction()
        wrapped, before = kafka.values(keys), {each.key() for each in kafka.read(target)}

        def on_disk(topic):
            folder = Path(broker.process.args[-1]).with_name("data")
            return b"".join(each.read_bytes() for each in folder.glob(f"{topic}-*/*.log*"))

        assert all(each in on_disk(keys) for each in wrapped)
        assert b"note-aborted" in on_disk(target)
        steps = [{"delete_record": {"field": "id", "value": [*range(8)]}}, encrypting]
        workers.pipeline(source, target, name=pipeline.stem, steps=steps, **others)
        receipt = json.loads(workers.start("purge", pipeline, "--yes", "--wait", "--json").exits(0).stdout)
        assert [n for n in range(12) if b"note-%d-end" % n in on_disk(target)] == [8, 9, 10, 11]
        assert b"note-aborted" not in on_disk(target)
        assert sum(each in on_disk(keys) for each in wrapped) == 4
        assert {each.key() for each in kafka.read(target, "read_uncommitted")} <= before
        assert {result for _, result in results(receipt).values()} == {"erased"}


def test_a_replay_skips_a_record_whose_key_has_a_newer_one_or_was_erased(kafka, workers):
    source, target, plain = kafka.topic(), kafka.topic(cleanup_policy="compact"), kafka.topic()
    versions = [("a", 1), ("a", 0), ("b", 0), ("b", 2), ("c", 0), ("c", None), ("d", 0), ("e", 0), ("e", 0)]
    kafka.write(
        source,
        [
            {"key": key, "value": None if n is None else json.dumps({"n": n, "at": at})}
            for at, (key, n) in enumerate(versions)
        ],
    )
    keys = {"dead_letter": {"topic": kafka.topic()}}
    dividing = [{"field_adder": {"field": "ratio", "expression": "1 / n"}}]
    workers.catch_up(pipeline := workers.pipeline(source, target, plain, steps=dividing, **keys))
    kafka.write(target, [{"key": "d", "value": None}])  # As a purge does.
    workers.pipeline(source, target, plain, name=pipeline.stem, **keys)
    assert "4 skipped" in workers.start("replay", pipeline, "--dry-run").exits(0).stdout
    report = workers.start("replay", pipeline).exits(0).stdout
    assert "6 replayed" in report
    assert "4 skipped" in report
    assert sorted(each["at"] for each in live(kafka, target)) == [1, 3, 8]
    assert len([each for each in kafka.records(plain) if each]) == 8


def test_a_replay_does_not_bury_what_a_worker_writes_meanwhile(kafka, workers, monkeypatch):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    kafka.write(source, [{"key": each, "value": '{"n":0}'} for each in "ab"])
    keys = {"dead_letter": {"topic": kafka.topic()}}
    dividing = [{"field_adder": {"field": "ratio", "expression": "1 / n"}}]
    workers.catch_up(pipeline := workers.pipeline(source, target, steps=dividing, **keys))
    workers.pipeline(source, target, name=pipeline.stem, **keys)
    expect = NewerRecords.expect

    def then_a_worker_writes(newer, letters):
        expect(newer, letters)
        for topic in (source, target):
            kafka.write(topic, [{"key": "a", "value": '{"n":5}'}])

    monkeypatch.setattr(NewerRecords, "expect", then_a_worker_writes)
    runtime = Runtime(Settings(bootstrap_servers=kafka.address))
    report = replay_letters(runtime, load_pipeline(pipeline), dry_run=False)
    assert (report.passed, report.skipped) == (1, 1)
    assert live(kafka, target) == [{"n": 5}, {"n": 0}]
