"""`partition: keep` writes each message to the partition that its record came from."""

from confluent_kafka.admin import NewPartitions

from tests.jobs.support import OTHER_SECRET
from tests.servers.client import TIMEOUT, eventually
from tests.servers.workers import SECRET


def grow(kafka, topic, count):
    kafka.admin.create_partitions([NewPartitions(topic, count)])[topic].result(TIMEOUT)
    eventually(lambda: len(kafka.partitions(topic)) == count)


def test_records_and_tombstones_stay_in_their_partitions(kafka, workers):
    source, kept, hashed = (kafka.topic(partitions=count) for count in (3, 4, 3))
    values = ['{"n":1}'] * 200 + ["broken", None]
    kafka.write(
        source, [{"key": "k", "value": value, "partition": at} for at in range(3) for value in values]
    )
    pipeline = workers.pipeline(
        source,
        {"topic": kept, "partition": "keep"},
        hashed,
        key={"expression": "pseudonym(_kafka.key)"},
        headers="drop",
        dead_letter={"topic": kafka.topic()},
    )
    workers.catch_up(pipeline, hash_secret=OTHER_SECRET, previous_hash_secrets=SECRET)
    messages = kafka.read(kept)
    for partition in range(3):  # Each secret gives a tombstone.
        found = [message.value() for message in messages if message.partition() == partition]
        assert found == [b'{"n":1}'] * 200 + [None, None]
    assert len({message.partition() for message in kafka.read(hashed) if message.value()}) == 1


def test_an_output_with_too_few_partitions_is_refused_at_the_start_and_later(kafka, workers):
    source, target = kafka.topic(partitions=2), kafka.topic()
    pipeline = workers.pipeline(source, target, partition="keep")
    assert "has only 1 of the input's 2 partitions" in workers.catch_up(pipeline, status=1).stderr

    grow(kafka, target, 2)
    kafka.write(source, [{"value": "{}", "partition": 1}])
    worker = workers.start("run", pipeline, kafka__topic_metadata_refresh_interval_ms=200).ready()
    worker.until(lambda: kafka.values(target))
    grow(kafka, source, 3)
    kafka.write(source, [{"value": "{}", "partition": 2}])
    assert "has only 2 of the input's 3 partitions" in worker.exits(1).stderr
