"""Each result once, in order, whatever happens to the worker."""

import json
import signal
from collections import defaultdict

import pytest
from confluent_kafka import TopicPartition

from tests.offline import ROOT
from tests.servers.client import eventually, unique

QUICK = {"kafka__session_timeout_ms": 2000, "kafka__transaction_timeout_ms": 3000}
KEEP = {"key": "keep", "headers": "keep"}
PAUSING = """
import time, worker

@worker.function(deterministic=False)
def after_a_pause(n: int) -> int:
    time.sleep(0.001)
    return n
"""
# A plugin that makes the broker seem distant, so that a second client does a member's reading.
FAR_AWAY = "from worker.kafka.cluster import Cluster\nCluster.round_trip = lambda self: 0.02\n"


def slow_pipeline(workers, source, target, **keys):
    """Takes a millisecond a record, which leaves time to step in while a transaction is open."""
    (workers.folder / "pausing.py").write_text(PAUSING)
    workers.settings["plugins"] = "pausing"
    return workers.pipeline(source, target, steps=[{"filter": "after_a_pause(n) >= 0"}], **KEEP, **keys)


def numbered(count, start=0):
    return ({"key": f"k{n % 50}", "value": json.dumps({"n": n})} for n in range(start, start + count))


def assert_each_once_in_order(kafka, topic, count):
    by_key = defaultdict(list)
    for message in kafka.read(topic):
        by_key[message.key().decode()].append(json.loads(message.value())["n"])
    assert by_key == {f"k{key}": list(range(key, count, 50)) for key in range(50)}


@pytest.mark.slow
def test_a_million_events_reach_both_topics_once_through_a_kill(kafka, workers):
    names = {name: kafka.topic(name, 4) for name in ("sensors.raw", "sensors.public", "sensors.alerts")}
    text = (
        (ROOT / "pipelines" / "sensor-anonymization.yaml")
        .read_text()
        .replace("sensor-anonymization", unique("g"))
    )
    for name, topic in names.items():
        text = text.replace(name, topic)
    (pipeline := workers.folder / "shipped.yaml").write_text(text)
    event = '{"timestamp":%d,"sensorId":"s%d","pressure":%d,"status":"%s","operator_name":"CANARY"}'

    def events(count, start):
        for n in range(start, start + count):
            status = "ok" if n % 20 else "decommissioned"
            yield {"key": f"s{n % 500}", "value": event % (n * 60_000, n % 500, 1000 + n % 60, status)}

    (feed := Feed(kafka, names["sensors.raw"], events)).write(1_000_000)

    worker = workers.start(
        "run", pipeline, instance_id="pod-0", **QUICK | {"kafka__transaction_timeout_ms": 600_000}
    )
    worker.until(lambda: sum(kafka.ends(names["sensors.public"]).values()) > 100_000)
    freeze_in_a_transaction(kafka, worker, names["sensors.public"], lambda: feed.write(20_000))
    worker.kill()
    # The successor with the same id must clear the transaction, which would otherwise last ten minutes.
    workers.catch_up(pipeline, instance_id="pod-0")

    live = [n for n in range(feed.count) if n % 20]
    for name, expected in (("sensors.public", live), ("sensors.alerts", [n for n in live if n % 60 > 50])):
        kafka.settle(names[name])
        values = [message.value() for message in kafka.stream(names[name])]
        assert sorted(int(value[13 : value.index(b",")]) / 60_000 for value in values) == expected
        assert not any(b"CANARY" in value or b"sensorId" in value for value in values)


class Feed:
    """Writes numbered messages to a topic, and counts them."""

    def __init__(self, kafka, topic, messages=numbered):
        self._kafka, self._topic, self._messages = kafka, topic, messages
        self.count = 0

    def write(self, count):
        self._kafka.write(self._topic, self._messages(count, self.count))
        self.count += count


def freeze_in_a_transaction(kafka, worker, topic, feed):
    """After each miss, `feed` gives the worker more to do, so it cannot finish before it is caught."""

    def caught():
        worker.process.send_signal(signal.SIGSTOP)
        kafka.settle(topic, 0.3)
        if kafka.has_open_transaction(topic):
            return True
        feed()
        ends = kafka.ends(topic)
        worker.process.send_signal(signal.SIGCONT)
        eventually(lambda: kafka.ends(topic) != ends)
        return False

    worker.until(caught)


@pytest.mark.parametrize("guarantee", ["exactly-once", "at-least-once"])
def test_a_restart_repeats_nothing(kafka, workers, guarantee):
    source, target = kafka.topic(), kafka.topic()
    pipeline = workers.pipeline(source, target)
    for start in (0, 50):
        kafka.write(source, numbered(50, start))
        workers.catch_up(pipeline, guarantee=guarantee)
    assert kafka.committed(pipeline.stem, source) == {0: 100}
    assert_each_once_in_order(kafka, target, 100)


@pytest.mark.unforked
def test_sigterm_ends_it_cleanly(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, numbered(2_500))
    pipeline = slow_pipeline(workers, source, target)
    worker = workers.start("run", pipeline)
    worker.until(lambda: kafka.ends(target)[0])
    worker.stop()
    assert len(kafka.read(target)) == kafka.committed(pipeline.stem, source)[0]
    assert not kafka.has_open_transaction(target)
    workers.catch_up(pipeline)
    assert_each_once_in_order(kafka, target, 2_500)


def test_offsets_pass_filtered_records_and_transaction_markers(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    producer = kafka.producer(transactional_id=unique("writer"))
    producer.init_transactions()
    for value, end in ((b'{"n":0}', producer.commit_transaction), (b'{"n":1}', producer.abort_transaction)):
        producer.begin_transaction()
        for _ in range(5):
            producer.produce(source, value)
        producer.flush()
        end()
    pipeline = workers.pipeline(source, target, steps=[{"filter": "n > 0"}])
    worker = workers.start("run", pipeline)
    worker.until(lambda: kafka.committed(pipeline.stem, source) == {0: 12})
    worker.until(lambda: worker.series("tailrace_consumer_lag") == {("0", source): 0})
    assert kafka.read(target) == []


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kafka__group_protocol": "CONSUMER"},
        {"kafka__partition_assignment_strategy": "cooperative-sticky"},
        {"plugins": "pausing,far_away"},
    ],
    ids=["classic", "consumer", "cooperative", "distant"],
)
def test_workers_come_and_go(kafka, workers, settings):
    (workers.folder / "far_away.py").write_text(FAR_AWAY)
    source, target = kafka.topic(partitions=4), kafka.topic(partitions=4)
    pipeline = slow_pipeline(workers, source, target, batch={"max_records": 100})
    kafka.write(source, numbered(4_000))
    first = workers.start("run", pipeline, **settings).ready()
    second = workers.start("run", pipeline, **settings)
    history = []

    def shared():
        history.append(kafka.committed(pipeline.stem, source))
        return [len(each.series("tailrace_consumer_lag")) for each in (first, second)] == [2, 2]

    second.until(shared)
    kafka.write(source, numbered(1_000, 4_000))
    first.stop()
    second.until(lambda: sum(kafka.committed(pipeline.stem, source).values()) == 5_000)
    assert_each_once_in_order(kafka, target, 5_000)
    for partition in range(4):
        offsets = [each.get(partition, 0) for each in history]
        assert offsets == sorted(offsets)


def test_a_worker_that_was_frozen_and_fenced_rejoins_by_itself(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    feed, pipeline = Feed(kafka, source), slow_pipeline(workers, source, target)
    frozen = workers.start("run", pipeline, **QUICK).ready()
    freeze_in_a_transaction(kafka, frozen, target, lambda: feed.write(1_500))
    workers.catch_up(pipeline, **QUICK)
    feed.write(50)
    frozen.process.send_signal(signal.SIGCONT)
    frozen.until(lambda: kafka.committed(pipeline.stem, source) == {0: feed.count})
    assert_each_once_in_order(kafka, target, feed.count)


def test_a_worker_that_overruns_its_poll_interval_rejoins(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, numbered(50))
    stalling = [
        {
            "filter": "aggregate(sequence(1, 250), 0, (sum, x) -> sum + length(sha2(repeat(string(n), 50000), 256))) > 0"
        }
    ]
    pipeline = workers.pipeline(source, target, steps=stalling, **KEEP)
    settings = {"kafka__session_timeout_ms": 1000, "kafka__max_poll_interval_ms": 1000}
    workers.catch_up(pipeline, **settings)
    assert_each_once_in_order(kafka, target, 50)


def test_two_live_workers_cannot_share_an_id(kafka, workers):
    source, target = kafka.topic(partitions=2), kafka.topic()
    pipeline = workers.pipeline(source, target)
    twins = [workers.start("run", pipeline, instance_id="twin").ready() for _ in range(2)]

    def one_has_stopped():
        kafka.write(source, numbered(50))
        return [each for each in twins if each.process.poll() == 1]

    assert "another live worker has the transactional id" in eventually(one_has_stopped)[0].stderr


def test_a_full_producer_queue_only_slows_it(kafka, workers):
    source, *targets = (kafka.topic() for _ in range(4))
    kafka.write(source, numbered(50))
    workers.catch_up(workers.pipeline(source, *targets), kafka__queue_buffering_max_messages=5)
    for target in targets:
        assert_each_once_in_order(kafka, target, 50)


def test_keys_headers_and_timestamps_arrive_as_java_clients_would_send_them(kafka, workers):
    # Retention would take records that are stamped 1970.
    source, target = kafka.topic(retention_ms=-1), kafka.topic(partitions=12, retention_ms=-1)
    headers = [("hop", b"a"), ("z", b"\x00\xff\x80"), ("hop", b"007")]
    keyed = [
        {"key": f"pump-{n}", "value": b"{}", "headers": headers, "timestamp": 1000 + n} for n in (1, 2, 3, 4)
    ]
    kafka.write(source, [*keyed, {"key": "gone", "value": None}, *[b"{}"] * 200])
    workers.catch_up(workers.pipeline(source, target, batch={"max_records": 10}))
    messages = kafka.read(target)
    pumps = sorted((each for each in messages if each.headers()), key=lambda each: each.key())
    assert [(each.partition(), each.timestamp()[1]) for each in pumps] == [
        (7, 1001),
        (3, 1002),
        (4, 1003),
        (1, 1004),
    ]
    assert pumps[0].headers() == headers
    assert [each.value() for each in messages if each.key() == b"gone"] == [None]
    assert len({each.partition() for each in messages if each.key() is None}) > 1


def test_a_new_group_can_start_at_the_latest_record(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    pipeline = workers.pipeline({"topic": source, "start": "latest"}, target)
    for n in range(2):
        kafka.write(source, numbered(1, n))
        workers.catch_up(pipeline)
    assert kafka.records(target) == [{"n": 1}]


def test_an_offset_that_retention_has_passed_stops_it_until_the_loss_is_accepted(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    pipeline = workers.pipeline(source, target)
    kafka.write(source, numbered(2))
    workers.catch_up(pipeline)
    kafka.write(source, numbered(4, 2))
    kafka.delete_before(TopicPartition(source, 0, 5))
    stopped = workers.catch_up(pipeline, status=1).stderr
    assert "3 offsets (2 to 4) were deleted unread" in stopped
    assert "--accept-data-loss" in stopped
    workers.catch_up(pipeline, "--accept-data-loss")
    assert kafka.records(target) == [{"n": 0}, {"n": 1}, {"n": 5}]
