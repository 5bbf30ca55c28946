"""The size of fetches from a distant broker. The broker is real, and only said to be far away."""

import random
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from tests.servers.client import eventually
from worker.kafka.clients import Clients
from worker.kafka.cluster import Cluster
from worker.kafka.expansion import MAX_SAMPLES, sampled_places, worst_expansion
from worker.kafka.fetcher import SMALL_FETCH_BYTES, fetcher_for


@pytest.fixture
def distant(kafka):
    cluster = Cluster(Clients({"bootstrap.servers": kafka.address}))
    cluster.round_trip = lambda: 0.05
    return cluster


def write_ordinary(kafka, topic, partition, count):
    chance = random.Random(count)
    kafka.write(topic, [{"value": chance.randbytes(100).hex(), "partition": partition} for _ in range(count)])


def test_fetches_grow_for_a_backlog_and_shrink_when_idle_and_no_record_is_missed(kafka, distant, monkeypatch):
    topic, offsets = kafka.topic(partitions=3), {0: [], 1: [], 2: []}
    for partition in offsets:
        write_ordinary(kafka, topic, partition, 3_000)

    def read(count=1_000):
        for message in fetcher.consume(count, 0.01):
            if not message.error():
                offsets[message.partition()].append(message.offset())

    with closing(fetcher_for(distant, "reader", distant.fetch_properties([topic]))) as fetcher:
        fetcher.incremental_assign([TopicPartition(topic, partition, 7) for partition in offsets])
        fetcher.pause([TopicPartition(topic, 2)])
        assert fetcher.fetch_bytes == SMALL_FETCH_BYTES
        eventually(lambda: read(100) or write_ordinary(kafka, topic, 0, 100) or fetcher.fetch_bytes > 1 << 20)
        monkeypatch.setattr("worker.kafka.fetcher.PERIOD_SECONDS", 0.2)
        eventually(lambda: read() or fetcher.fetch_bytes == SMALL_FETCH_BYTES)
        write_ordinary(kafka, topic, 1, 10)
        ends = kafka.ends(topic)
        eventually(lambda: read() or len(offsets[0] + offsets[1]) >= ends[0] + ends[1] - 14)
    assert offsets == {0: [*range(7, ends[0])], 1: [*range(7, ends[1])], 2: []}


def test_samples_find_what_compresses_well_behind_ordinary_records(kafka, distant):
    topic = kafka.topic(partitions=2)
    starts = {(topic, 0): 0, (topic, 1): 0}
    assert worst_expansion(distant, "reader", starts, distant.fetch_properties([topic])) == 0
    for _, partition in starts:
        write_ordinary(kafka, topic, partition, 8_000)
    assert 1 < worst_expansion(distant, "reader", starts, distant.fetch_properties([topic])) < 20
    producer = kafka.producer(compression_type="zstd")
    for _ in range(10):
        producer.produce(topic, b"a" * 900_000, partition=1)
    producer.flush()
    assert worst_expansion(distant, "reader", starts, distant.fetch_properties([topic])) > 400


def test_many_partitions_are_sampled_first_where_they_start():
    starts = {("t", number): 5 for number in range(100)}
    places = sampled_places(starts, dict.fromkeys(starts, 10**6))
    assert [offset for _, offset in places] == [5] * MAX_SAMPLES


def test_near_brokers_and_a_stated_size_need_no_fetcher():
    assert not fetcher_for(Cluster(Clients({"bootstrap.servers": ""})), "g", {"fetch.max.bytes": 12 << 10})
    stated = Cluster(Clients({"bootstrap.servers": "", "fetch.max.bytes": "5000000"}))
    assert not fetcher_for(stated, "g", {"fetch.max.bytes": 6 << 20})
