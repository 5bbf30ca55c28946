"""Where a group starts, what stops it from starting, and `tailrace offsets`."""

import re
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from tests.jobs.support import HASHING, OTHER_SECRET, commit_bare, expire, open_transaction
from tests.servers.workers import SECRET
from worker.sql.secrets import fingerprint

NOON = 1_700_049_600_000  # 2023-11-15T12:00:00Z
HOUR = 3_600_000


def hourly(kafka, count=3):
    """A topic with a record for each hour from noon."""
    source = kafka.topic(retention_ms=-1)
    kafka.write(
        source, [{"key": "k", "value": b'{"id":%d}' % n, "timestamp": NOON + n * HOUR} for n in range(count)]
    )
    return source


def ids(kafka, topic):
    return [record["id"] for record in kafka.records(topic)]


def offsets(workers, pipeline, *flags, status=0, **settings):
    return workers.start("offsets", pipeline, *flags, **settings).exits(status)


def test_a_move_is_shown_first_and_committed_only_with_yes(kafka, workers):
    source, target = hourly(kafka), kafka.topic(retention_ms=-1)
    workers.catch_up(pipeline := workers.pipeline(source, target))
    kafka.write(source, [b'{"id":3}'])
    assert re.search(rf"{source} +0 +3 +4 +1\n", offsets(workers, pipeline).stdout)

    move = ("--to", "2023-11-15T14:30:00+01:00")
    assert re.search(rf"{source} +0 +3 +4 +1 +2\n", offsets(workers, pipeline, *move).stdout)
    assert kafka.committed(pipeline.stem, source) == {0: 3}
    offsets(workers, pipeline, *move, "--yes")
    worker = workers.start("run", pipeline)
    worker.until(lambda: ids(kafka, target) == [0, 1, 2, 2, 3])

    assert "stop them" in offsets(workers, pipeline, "--to", "earliest", "--yes", status=1).stderr
    assert kafka.committed(pipeline.stem, source) == {0: 4}
    assert "2027-01-31T09:00" in offsets(workers, pipeline, "--to", "yesterday", status=2).stderr


@pytest.mark.parametrize(
    ("start", "keys", "wanted"),
    [("2023-11-15T14:00:00", {"timezone": "Europe/Paris"}, [1, 2]), ("2023-11-16", {}, [])],
)
def test_a_new_group_can_start_at_a_time(kafka, workers, start, keys, wanted):
    source, target = hourly(kafka), kafka.topic(retention_ms=-1)
    workers.catch_up(pipeline := workers.pipeline({"topic": source, "start": start}, target, **keys))
    assert (ids(kafka, target), kafka.committed(pipeline.stem, source)) == (wanted, {0: 3})


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_a_group_whose_offsets_have_expired_neither_repeats_nor_skips(kafka, workers, start):
    source, target = kafka.topic(), kafka.topic()
    workers.catch_up(pipeline := workers.pipeline({"topic": source, "start": start}, target))
    kafka.write(source, [b'{"id":0}'])
    workers.catch_up(pipeline)
    expire(kafka, pipeline.stem)
    kafka.write(source, [{"value": b'{"id":1}', "timestamp": NOON}])

    assert "tailrace offsets" in workers.catch_up(pipeline, status=1).stderr
    assert (ids(kafka, target), kafka.committed(pipeline.stem, source)) == ([0], {})
    offsets(workers, pipeline, "--to", "latest", "--yes")
    kafka.write(source, [b'{"id":2}'])
    workers.catch_up(pipeline)
    assert ids(kafka, target) == [0, 2]


def test_what_a_crash_in_the_first_batch_leaves_is_no_result(kafka, workers):
    source, target = hourly(kafka), kafka.topic(retention_ms=-1)
    open_transaction(kafka, target).abort_transaction()
    crashed = open_transaction(kafka, target)
    workers.catch_up(workers.pipeline(source, target))
    crashed.abort_transaction()
    assert ids(kafka, target) == [0, 1, 2]


def test_without_transactions_the_start_is_committed_before_any_result(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [b"bad"])
    workers.catch_up(pipeline := workers.pipeline(source, target), status=1, guarantee="at-least-once")
    assert kafka.committed(pipeline.stem, source) == {0: 0}


def test_workers_may_start_together_and_a_topic_may_be_added(kafka, workers):
    source, target = kafka.topic(partitions=3), kafka.topic(retention_ms=-1)
    kafka.write(source, [{"key": str(n), "value": b'{"id":%d}' % n} for n in range(3, 30)])
    pipeline = workers.pipeline(source, target)
    for worker in [workers.start("run", pipeline, "--until-caught-up") for _ in range(3)]:
        worker.exits(0)
    workers.catch_up(workers.pipeline({"topic": [source, hourly(kafka)]}, target, name=pipeline.stem))
    assert sorted(ids(kafka, target)) == list(range(30))


def test_under_another_secret_nothing_runs_until_it_is_accepted(kafka, workers):
    source, target = hourly(kafka), kafka.topic(cleanup_policy="compact")
    steps = [{"delete_record": {"field": "id", "value": 9}}, *HASHING["steps"]]
    pipeline = workers.pipeline(
        source, target, **HASHING | {"steps": steps}, dead_letter={"topic": kafka.topic()}
    )
    workers.catch_up(pipeline)
    kafka.settle(target)
    ends = kafka.ends(target)
    # A move keeps the fingerprint, whichever secret it is made under.
    offsets(workers, pipeline, "--to", "earliest", "--yes", hash_secret=OTHER_SECRET)
    for refused in [
        workers.start(name, pipeline, hash_secret=OTHER_SECRET) for name in ("run", "replay", "purge")
    ]:
        assert "--accept-secret --yes" in refused.exits(1).stderr
    assert kafka.ends(target) == ends

    offsets(workers, pipeline, "--accept-secret", "--yes", hash_secret=OTHER_SECRET)
    workers.catch_up(pipeline, hash_secret=OTHER_SECRET)
    assert len({each.key() for each in kafka.read(target)}) == 2
    workers.catch_up(pipeline, status=1)
    assert (
        "under another secret" in workers.start("purge", pipeline, hash_secret=OTHER_SECRET).exits(1).stdout
    )


def test_the_offsets_of_the_first_release_are_taken_up_and_gain_a_fingerprint(kafka, workers):
    source, target = hourly(kafka), kafka.topic(retention_ms=-1)
    kafka.write(target, [b'{"who":"earlier"}'])
    pipeline = workers.pipeline(source, target, **HASHING)
    commit_bare(kafka, pipeline.stem, source, 2)
    workers.catch_up(pipeline)
    assert len(kafka.read(target)) == 2
    with closing(kafka.consumer(pipeline.stem)) as consumer:
        [committed] = consumer.committed([TopicPartition(source, 0)], 30)
    assert "9dc4edeeac0742ae" in committed.metadata


def test_the_fingerprint_never_changes():
    assert fingerprint(SECRET.encode()) == "9dc4edeeac0742ae"
