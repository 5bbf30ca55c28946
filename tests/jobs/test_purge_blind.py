"""A purge that cannot see, or cannot finish, says so and exits 1."""

import json

import pytest
from confluent_kafka import TopicPartition

from tests.jobs.support import HASHING, OTHER_SECRET, expire, open_transaction
from tests.servers.client import EAGER_COMPACTION, Kafka
from tests.servers.kafka import local_kafka

RULE = {"field": "id", "value": "a"}
HIDING = {"steps": [{"field_remover": {"remove": {"names": ["id"]}}}], "key": "keep", "headers": "drop"}


class Published:
    """Records that a pipeline has published, to be purged by a later version of it."""

    def __init__(self, kafka, workers, ids="ab", config=None, **keys):
        self.kafka, self.workers, self.keys = kafka, workers, keys
        self.source, self.target = kafka.topic(), kafka.topic(**config or {"cleanup_policy": "compact"})
        kafka.write(self.source, [{"key": each, "value": json.dumps({"id": each, "n": 1})} for each in ids])
        workers.catch_up(pipeline := workers.pipeline(self.source, self.target, **keys))
        self.group = pipeline.stem

    def lose_input(self):
        self.kafka.delete_before(TopicPartition(self.source, 0, self.kafka.ends(self.source)[0]))

    def purge(self, rule=RULE, *flags, steps=None, **settings):
        steps = [{"delete_record": rule}, *(steps or self.keys.get("steps", []))]
        pipeline = self.workers.pipeline(
            self.source, self.target, name=self.group, **self.keys | {"steps": steps}
        )
        return self.workers.start("purge", pipeline, "--yes", *flags, **settings)

    def tombstones(self):
        return self.kafka.values(self.target).count(None)


@pytest.mark.parametrize("keys", [{}, HIDING], ids=["published", "removed"])
def test_a_misspelt_field_is_in_no_record(kafka, workers, keys):
    published = Published(kafka, workers, **keys)
    for rule in ({"field": "idd", "value": "a"}, {"condition": "id = 'a' and idd = 1"}):
        report = published.purge(rule).exits(1).stdout
        assert "idd is in no record" in report
        assert "nothing found" not in report


def test_a_digest_that_was_published_under_another_name_is_in_no_record(kafka, workers):
    published = Published(kafka, workers, **HASHING)
    published.lose_input()
    renamed = [{"field_mapper": {"fields": ["id"], "into": "client", "hash": "keyed"}}]
    assert "is in no record" in published.purge(steps=renamed).exits(1).stdout


def test_a_purge_after_a_complete_erasure_succeeds_though_the_topic_is_empty(kafka, workers):
    published = Published(kafka, workers, "a", EAGER_COMPACTION, **HASHING)
    published.purge().exits(0)
    kafka.compact(published.target, until=lambda: not any(kafka.values(published.target)))
    published.lose_input()
    assert "nothing found" in published.purge().exits(0).stdout


@pytest.mark.parametrize("key", [HASHING["key"], "drop"], ids=["hashed key", "no key"])
def test_without_a_fingerprint_the_input_gives_a_wrong_secret_away(kafka, workers, key):
    published = Published(kafka, workers, config={"cleanup_policy": "delete"}, **HASHING | {"key": key})
    expire(kafka, published.group)
    assert "another secret" in published.purge(hash_secret=OTHER_SECRET).exits(1).stdout
    assert "nothing found" in published.purge({"field": "id", "value": "z"}).exits(0).stdout


def test_behind_an_open_transaction_it_waits_and_then_says_how_far_it_read(kafka, workers):
    published = Published(kafka, workers, "b")
    other = open_transaction(kafka, published.target, b'{"id":"a"}')
    report = published.purge(kafka__transaction_timeout_ms=1000).exits(1).stdout
    assert "partition 0 can be read only up to offset 2 of 3" in report
    assert "nothing found" not in report

    patient = published.purge()
    patient.until(lambda: patient.logs("waiting"))
    other.commit_transaction()
    assert "1 key tombstoned" in patient.exits(0).stdout


def test_its_tombstones_fit_a_topic_that_takes_only_small_messages(kafka, workers):
    config = {"cleanup_policy": "compact", "max_message_bytes": 1000}
    published = Published(kafka, workers, [f"a{n}" for n in range(500)], config, **HASHING)
    published.purge({"condition": "n = 1"}).exits(0)
    assert published.tombstones() == 500


def test_records_that_were_stamped_anew_are_judged_by_the_input(kafka, workers):
    published = Published(kafka, workers, **HIDING, timestamp="now")
    published.purge().exits(0)
    assert [(each.key(), each.value()) for each in kafka.read(published.target)[2:]] == [(b"a", None)]


def test_its_tombstones_follow_routes_and_spare_records_that_only_stopped_passing(kafka, workers):
    inputs = kafka.topic(retention_ms=-1), kafka.topic(retention_ms=-1)  # The records are from 1970.
    targets = [kafka.topic(cleanup_policy="compact") for _ in inputs]
    for source, who in zip(inputs, "ab", strict=True):
        kafka.write(source, [{"key": "7", "value": json.dumps({"id": who, "ok": True}), "timestamp": 5}])
    outputs = [
        {"topic": target, "when": f"_kafka.topic = '{source}' and ok", "unmatched": "erase"}
        for source, target in zip(inputs, targets, strict=True)
    ]
    workers.catch_up(pipeline := workers.pipeline({"topic": inputs}, *outputs, **HIDING))
    kafka.write(inputs[1], [{"key": "7", "value": '{"id":"b","ok":false}', "timestamp": 5}])
    keys = HIDING | {"steps": [{"delete_record": RULE}, *HIDING["steps"]]}
    workers.pipeline({"topic": inputs}, *outputs, name=pipeline.stem, **keys)
    workers.start("purge", pipeline, "--yes").exits(0)
    assert [kafka.values(each).count(None) for each in targets] == [1, 0]


@pytest.mark.slow
def test_when_the_broker_is_lost_it_ends_with_what_is_and_is_not_erased(workers):
    with local_kafka() as broker:
        kafka, workers.settings["bootstrap_servers"] = Kafka(broker.address), broker.address
        published = Published(kafka, workers, [f"a{n}" for n in range(30_000)])
        [end] = kafka.ends(published.target).values()
        purge = published.purge({"condition": "n = 1"}, "--json")
        purge.until(lambda: kafka.ends(published.target)[0] > end + 5_001)
        broker.kill()
        [topic] = json.loads(purge.exits(1, seconds=60).stdout)["topics"]
    assert topic["keys_erased"] >= 5_000
    assert topic["keys_erased"] + topic["keys_to_erase"] == 30_000
    assert "purge again" in topic["problems"][0]
