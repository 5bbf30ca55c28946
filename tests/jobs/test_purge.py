"""Publish, add a rule, purge."""

import json
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.formats.avro.support import add, remove, replace
from tests.servers.client import EAGER_COMPACTION, eventually, unique
from tests.servers.workers import SECRET
from worker.config.settings import Settings
from worker.delivery.runtime import Runtime
from worker.jobs.purge import tombstones
from worker.jobs.purge.job import purge_history
from worker.planning.loader import load_pipeline

COMPACTED = {"cleanup_policy": "compact"}
RULE = {"delete_record": {"field": "company", "value": 42}}
HASHED_KEY = {"key": {"expression": "pseudonym(_kafka.key)"}, "headers": "drop"}
HIDDEN = {"steps": [{"field_remover": {"remove": {"names": ["company"]}}}], **HASHED_KEY}


class History:
    """A pipeline that has published some records, and has had a rule added since."""

    def __init__(self, kafka, workers, versions, steps=(), rule=RULE, config=EAGER_COMPACTION, **keys):
        self.kafka, self.workers = kafka, workers
        self.source, self.target = kafka.topic(), kafka.topic(partitions=2, **config)
        self.keys = {"name": unique("pipeline"), "key": "keep", "headers": "keep", **keys}
        self.steps, self.rule, self.clock = list(steps), rule, int(time.time() * 1000) - 1000
        self.publish(versions)

    def publish(self, versions):
        """Each version is a key, a company and a note."""
        values = [json.dumps({"company": company, "note": note}) for _, company, note in versions]
        stamped = enumerate(zip(versions, values, strict=True), self.clock)
        self.kafka.write(
            self.source, [{"key": v[0], "value": value, "timestamp": at} for at, (v, value) in stamped]
        )
        self.clock += len(versions)
        self.workers.catch_up(self.workers.pipeline(self.source, self.target, steps=self.steps, **self.keys))
        self.pipeline = self.workers.pipeline(
            self.source, self.target, steps=[self.rule, *self.steps], **self.keys
        )

    def purge(self, *flags, status=0):
        return self.workers.start("purge", self.pipeline, *flags).exits(status).stdout

    def receipt(self, *flags, status=0):
        return json.loads(self.purge("--json", *flags, status=status))["topics"][0]

    def notes(self, isolation="read_uncommitted"):
        values = (each.value() for each in self.kafka.read(self.target, isolation))
        return sorted(note for value in values if value and (note := json.loads(value).get("note")))

    def latest(self):
        by_key = {each.key(): each.value() for each in self.kafka.read(self.target)}
        return sorted(json.loads(value)["note"] for value in by_key.values() if value)


VERSIONS = [
    ("a", 42, "CANARY"),
    ("b", 7, "other"),
    ("c", 42.0, "CANARY, since corrected"),
    ("c", 7, "corrected"),
    ("d", 7, "CANARY, before it joined"),
    ("d", "42", "CANARY"),
]


@pytest.mark.parametrize(
    ("method", "keys"),
    [
        ("value", {}),
        ("value", {"steps": [{"field_renamer": {"company": "of.company"}}], **HASHED_KEY}),
        (
            "digest",
            {
                "steps": [{"field_mapper": {"fields": ["company"], "into": "c", "hash": "keyed"}}],
                **HASHED_KEY,
            },
        ),
        ("input", HIDDEN),
    ],
    ids=["plain", "renamed", "hashed", "removed"],
)
def test_once_compacted_no_deleted_value_is_left_and_all_else_is(kafka, workers, method, keys):
    history = History(
        kafka, workers, VERSIONS, config={**EAGER_COMPACTION, "max_compaction_lag_ms": 6000}, **keys
    )
    ends = kafka.ends(history.target)
    report = history.purge()
    assert "2 keys would be tombstoned" in report
    assert kafka.ends(history.target) == ends

    receipt = history.receipt("--yes")
    assert (receipt["judged_by"], receipt["keys_erased"], receipt["keys_to_erase"]) == ([method], 2, 0)
    assert "CANARY" not in report + json.dumps(receipt)
    assert history.latest() == ["corrected", "other"]
    kafka.compact(history.target, until=lambda: history.notes() == ["corrected", "other"])
    again = history.purge("--yes")
    assert "nothing found" in again
    assert "erased" not in again


def test_a_tombstone_goes_where_its_key_was_found_after_partitions_were_added(kafka, workers):
    history = History(
        kafka, workers, [(f"k{n}", 42 if n % 2 else 7, "CANARY" if n % 2 else "other") for n in range(20)]
    )
    kafka.admin.create_partitions([NewPartitions(history.target, 7)])[history.target].result()
    eventually(lambda: len(kafka.partitions(history.target)) == 7)
    assert history.receipt("--yes")["keys_erased"] == 10
    kafka.compact(history.target, until=lambda: history.notes() == ["other"] * 10)


@pytest.mark.parametrize("committed_late", [False, True])
def test_a_valid_record_written_in_the_middle_of_a_purge_survives(
    kafka, workers, monkeypatch, committed_late
):
    history = History(kafka, workers, [("a", 42, "CANARY"), ("b", 42, "CANARY")], config=COMPACTED)
    writer = kafka.producer(transactional_id=unique("worker"))
    writer.init_transactions()
    attempt, attempts = tombstones.TombstoneWriter._write, []

    def attempt_after_a_write(purger, output, keys):
        if not attempts:
            writer.begin_transaction()
            writer.produce(history.target, b'{"company":7,"note":"newer"}', b"a")
            writer.flush() if committed_late else writer.commit_transaction()
        attempts.append(attempt(purger, output, keys))
        if committed_late and len(attempts) == 1:
            writer.commit_transaction()
        return attempts[-1]

    monkeypatch.setattr(tombstones.TombstoneWriter, "_write", attempt_after_a_write)
    runtime = Runtime(Settings(bootstrap_servers=kafka.address, hash_secret=SECRET))
    receipt = purge_history(runtime, load_pipeline(history.pipeline), lambda topic: lambda *_: None, act=True)
    assert (attempts, receipt.topics[0].keys_erased) == ([False, True], 1)
    assert history.latest() == ["newer"]


@pytest.mark.parametrize("has_rule", [False, True], ids=["matched by the purge", "deleted by the worker"])
def test_a_deleted_keys_copy_in_its_old_partition_goes_too(kafka, workers, has_rule):
    history = History(kafka, workers, [(f"k{n}", 7, f"old {n}") for n in range(6)], config=COMPACTED)
    kafka.admin.create_partitions([NewPartitions(history.target, 7)])[history.target].result()
    eventually(lambda: len(kafka.partitions(history.target)) == 7)
    history.steps = [RULE] * has_rule
    history.publish([(f"k{n}", 42, "CANARY") for n in range(5)])
    history.purge("--yes")
    latest = {(each.partition(), each.key()): each.value() for each in kafka.read(history.target)}
    assert len(latest) > 6
    assert [json.loads(value)["note"] for value in latest.values() if value] == ["old 5"]


def mapping(field, kind):
    return {"field_mapper": {"fields": [field], "into": "h", "hash": kind}}


@pytest.mark.parametrize(
    ("record", "earlier", "rule", "later", "erased"),
    [
        ({"a": "x"}, [{"lookup": {"file": "list.csv", "by": "id", "match": "a", "into": "f"}}], {"condition": "f.why = 'asked'"}, [], 1),
        ({"a": {"mail": "x"}}, [], {"field": "a", "value": "x", "exact_match": False}, [remove(prefixes=["mail"])], 1),
        ({"a": ["x"]}, [], {"field": "a", "value": "x"}, [mapping("a", "keyed")], 1),
        ({"a": "x", "m": None}, [], {"field": "a", "value": "x"}, [add("m.h", "pseudonym(a)"), remove("a")], 1),
        ({"a": "2020-01-01"}, [replace("a", "timestamp(a)")], {"condition": "string(a) = '2020-01-01 00:00:00'"}, [], 1),
        ({"b": "x"}, [], {"field": "a", "value": "x"}, [{"field_renamer": {"a": "b"}}], 0),
        ({"a": None}, [], {"field": "a", "value": "null"}, [mapping("a", "md5")], 0),
    ],
    ids=["lookup", "hollowed", "array", "null parent", "type", "namesake", "null"],
)  # fmt: skip
def test_where_the_output_misleads_the_input_decides(kafka, workers, record, earlier, rule, later, erased):
    source, target = kafka.topic(), kafka.topic(**COMPACTED)
    kafka.write(source, [{"key": "k", "value": json.dumps(record)}])
    keys = {"key": "keep", "headers": "drop"}
    (workers.folder / "list.csv").write_text("id,why\n")
    workers.catch_up(workers.pipeline(source, target, steps=earlier + later, **keys))
    (workers.folder / "list.csv").write_text("id,why\nx,asked\n")
    pipeline = workers.pipeline(source, target, steps=[*earlier, {"delete_record": rule}, *later], **keys)
    workers.start("purge", pipeline, "--yes").exits(0)
    assert kafka.values(target).count(None) == erased


def test_digests_are_compared_when_the_input_is_gone(kafka, workers):
    history = History(kafka, workers, VERSIONS, [mapping("company", "keyed")], config=COMPACTED, **HASHED_KEY)
    kafka.delete_before(TopicPartition(history.source, 0, len(VERSIONS)))
    history.purge("--yes")
    assert history.latest() == ["corrected", "other"]


def test_a_newer_record_that_the_input_never_had_is_not_buried(kafka, workers):
    history = History(kafka, workers, VERSIONS[:1], steps=HIDDEN["steps"], config=COMPACTED)
    kafka.write(history.target, [{"key": "a", "value": '{"note":"newer"}'}])
    assert history.receipt("--yes", status=1)["records_not_judged"] == 1
    assert history.latest() == ["newer"]


def test_a_match_is_not_taken_for_a_valid_version_of_the_same_moment(kafka, workers):
    history = History(kafka, workers, VERSIONS[:1], steps=HIDDEN["steps"], config=COMPACTED)
    valid = {"key": "a", "value": '{"company":7,"note":"valid"}', "timestamp": history.clock - 1}
    kafka.write(history.source, [valid])
    assert history.receipt("--yes", status=1)["records_not_judged"] == 1
    workers.catch_up(history.pipeline)
    history.purge("--yes")
    assert history.latest() == ["valid"]


def test_the_report_tells_what_is_left_and_where(kafka, workers):
    history = History(kafka, workers, VERSIONS[:1], config=COMPACTED)
    report = history.purge("--yes")
    for told in (
        "1 key tombstoned",
        "no deadline",
        "idle while this ran: partition 0",
        "today's steps",
        history.source,
    ):
        assert told in report
    assert history.receipt("--yes")["keys_erased"] == 0
    assert len(kafka.read(history.target)) == 2


def test_matches_in_a_topic_that_is_not_compacted_are_a_failure(kafka, workers):
    # The broker is asked, whatever the file says.
    history = History(kafka, workers, VERSIONS, config={"retention_ms": 3 * 86_400_000}, compacted=True)
    assert f"{history.target} is not compacted, and its retention is 3 days" in history.purge(
        "--yes", status=1
    )
    assert len(kafka.read(history.target)) == len(VERSIONS)


def test_what_the_input_no_longer_holds_cannot_be_judged(kafka, workers):
    history = History(kafka, workers, VERSIONS, config=COMPACTED, **HIDDEN)
    kafka.delete_before(TopicPartition(history.source, 0, 2))
    receipt = history.receipt("--yes", status=1)
    assert (receipt["records_not_judged"], receipt["keys_erased"]) == (2, 1)
    assert "could not be judged" in receipt["problems"][0]


def test_a_running_worker_tombstones_a_deleted_records_hashed_key(kafka, workers):
    history = History(kafka, workers, [("a", 7, "before"), ("b", 7, "other")], **HIDDEN)
    kafka.write(history.source, [{"key": "a", "value": '{"company":42}'}])
    workers.catch_up(history.pipeline)
    assert history.latest() == ["other"]
