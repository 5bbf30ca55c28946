"""What a cluster can do to a running worker: topics that change, logs that shrink, and a bad network."""

import json
import signal
import time
from types import SimpleNamespace

import psutil
import pytest
from confluent_kafka.admin import NewPartitions, NewTopic

from tests.servers.client import Kafka, eventually, unique
from tests.servers.proxy import proxied_kafka
from worker.kafka.clients import Clients
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Commit, commits_from_kafka, commits_to_kafka


def numbers(start, stop):
    return [json.dumps({"n": n}) for n in range(start, stop)]


def published(kafka, topic):
    return [each["n"] for each in kafka.records(topic)]


def recreate(kafka, topic):
    kafka.admin.delete_topics([topic])[topic].result()
    kafka.admin.create_topics([NewTopic(topic, 1, 1)])[topic].result()


@pytest.fixture(scope="module")
def proxied():
    with proxied_kafka() as (broker, proxy):
        yield broker, proxy


def test_an_input_that_is_recreated_during_a_stall_stops_it(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, numbers(0, 10))
    pipeline = workers.pipeline(source, target)
    worker = workers.start("run", pipeline)
    worker.until(lambda: kafka.committed(pipeline.stem, source) == {0: 10})
    worker.process.send_signal(signal.SIGSTOP)
    recreate(kafka, source)
    kafka.write(source, numbers(10, 40))
    worker.process.send_signal(signal.SIGCONT)
    assert "the topic was deleted and created again" in worker.exits(1).stderr
    assert "the topic was deleted and created again" in workers.catch_up(pipeline, status=1).stderr
    assert published(kafka, target) == list(range(10))
    workers.catch_up(pipeline, "--accept-data-loss")
    assert published(kafka, target) == list(range(40))


def test_an_offset_of_the_inputs_predecessor_stops_it_at_its_start(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, numbers(0, 10))
    workers.catch_up(pipeline := workers.pipeline(source, target))
    consumer = kafka.consumer(pipeline.stem)
    stored = consumer.committed(commits_to_kafka({(source, 0): Commit(0)}))
    recreate(kafka, source)
    kafka.write(source, numbers(10, 40))
    # Kafka drops a deleted topic's offsets, but a commit that was under way brings one back.
    eventually(lambda: not kafka.committed(pipeline.stem, source))
    consumer.commit(offsets=stored, asynchronous=False)
    consumer.close()
    assert "the topic was deleted and created again" in workers.catch_up(pipeline, status=1).stderr
    workers.catch_up(pipeline, "--accept-data-loss")
    assert published(kafka, target) == list(range(40))


def test_the_stored_form_of_a_commit():
    commits = {("t", 0): Commit(7, 3, {"topic_id": "abc"}), ("t", 1): Commit(8)}
    places = commits_to_kafka(commits)
    assert (places[0].metadata, places[0].leader_epoch) == ('{"topic_id":"abc"}', 3)
    assert commits_from_kafka(places) == commits
    foreign = type(places[0])("t", 0, 7, "someone else's")
    assert commits_from_kafka([foreign]) == {("t", 0): Commit(7)}


@pytest.mark.slow
def test_a_log_that_lost_its_tail_and_grew_again_stops_it(proxied, workers):
    broker, _ = proxied
    kafka = Kafka(broker.address)
    source, target = kafka.topic(), kafka.topic()
    pipeline = workers.pipeline(source, target)
    workers.settings["bootstrap_servers"] = broker.address
    kafka.write(source, numbers(0, 5))
    [segment] = broker.command[-1].parent.glob(f"data/{source}-0/*.log")
    kept = segment.stat().st_size
    kafka.write(source, numbers(5, 10))
    workers.catch_up(pipeline)
    # A lone broker that is killed before it has written a commit's markers may never write them.
    eventually(lambda: kafka.committed(pipeline.stem, source) and not kafka.has_open_transaction(target))
    broker.kill()
    with segment.open("r+b") as file:
        file.truncate(kept)
    broker.start()
    kafka.write(source, numbers(10, 20))
    assert "the broker lost offsets 5 to 9" in workers.catch_up(pipeline, status=1).stderr
    workers.catch_up(pipeline, "--accept-data-loss")
    assert published(kafka, target) == list(range(20))


@pytest.mark.slow
def test_a_damaged_batch_stops_it(proxied, workers):
    broker, _ = proxied
    kafka = Kafka(broker.address)
    source, target = kafka.topic(compression_type="uncompressed"), kafka.topic()
    kafka.write(source, [b'{"amount":1}'])
    [segment] = broker.command[-1].parent.glob(f"data/{source}-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(b"1}"))
        file.write(b"9")
    stopped = workers.catch_up(workers.pipeline(source, target), status=1, bootstrap_servers=broker.address)
    assert "a batch in the topic is damaged" in stopped.stderr
    assert kafka.read(target) == []


@pytest.mark.slow
def test_a_slow_and_broken_network_loses_and_repeats_nothing(proxied, workers):
    broker, proxy = proxied
    kafka = Kafka(broker.address)
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, numbers(0, 60_000))
    pipeline = workers.pipeline(source, target)
    proxy.round_trip = 0.05
    worker = workers.start("run", pipeline, "--until-caught-up", bootstrap_servers=proxy.address)
    worker.until(lambda: kafka.ends(target)[0])
    with proxy.black_hole():
        time.sleep(1)
    worker.exits(0)
    assert published(kafka, target) == list(range(60_000))


def test_added_partitions_are_read_and_a_hanging_transaction_is_shown(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    worker = workers.start("run", workers.pipeline(source, target))
    worker.until(lambda: worker.series("tailrace_input_blocked_seconds") == {("0", source): 0})
    kafka.admin.create_partitions([NewPartitions(source, 2)])[source].result()
    eventually(lambda: kafka.partitions(source) == [0, 1])
    kafka.write(source, [{"value": '{"n":1}', "partition": 1}])
    upstream = kafka.producer(transactional_id=unique("upstream"), transaction_timeout_ms=300_000)
    upstream.init_transactions()
    upstream.begin_transaction()
    upstream.produce(source, '{"n":2}', partition=0)
    upstream.flush()

    worker.until(lambda: published(kafka, target) == [1], seconds=30)
    worker.until(lambda: worker.series("tailrace_input_blocked_seconds").get(("0", source), 0) > 2)
    assert worker.series("tailrace_consumer_lag")["0", source] == 1
    upstream.commit_transaction()
    worker.until(
        lambda: published(kafka, target) == [1, 2] and not worker.metric("tailrace_input_blocked_seconds")
    )


@pytest.mark.parametrize("round_trip", [0, 0.02])
@pytest.mark.unforked
@pytest.mark.slow
def test_a_backlog_that_compresses_thousands_of_times_fits_in_memory(proxied, workers, round_trip):
    broker, proxy = proxied
    kafka, workers.settings["bootstrap_servers"], proxy.round_trip = (
        Kafka(broker.address),
        proxy.address,
        round_trip,
    )
    source, target = kafka.topic(cleanup_policy="compact"), kafka.topic()
    producer, value = kafka.producer(compression_type="zstd"), b'{"n":1,"s":"%b"}' % (b"a" * 8_000_000)
    for _ in range(18):
        for _ in range(5):
            producer.produce(source, value, "key")
        producer.flush()
    steps = [{"delete_record": {"field": "n", "value": 2}}]
    consuming = workers.start(
        "run", workers.pipeline(source, kafka.topic(), steps=[{"filter": "n = 0"}]), "--until-caught-up"
    )
    assert peak_memory(consuming) < 512 << 20
    scanning = workers.start("purge", workers.pipeline(target, source, steps=steps))
    assert peak_memory(scanning) < 512 << 20
    assert "90 records read" in scanning.stdout


@pytest.mark.unforked
def test_records_that_each_grow_to_megabytes_fit_in_memory(kafka, workers):
    source, target = kafka.topic(), kafka.topic(max_message_bytes=4_000_000)
    kafka.write(source, numbers(0, 250))
    steps = [{"field_adder": {"field": "s", "expression": "lpad(string(n), 3000000, 'x')"}}]
    pipeline = workers.pipeline(source, target, steps=steps)
    assert peak_memory(workers.start("run", pipeline, "--until-caught-up")) < 512 << 20
    assert kafka.committed(pipeline.stem, source) == {0: 250}
    kafka.settle(target)
    assert [int(each.value()[5:20].split(b",")[0]) for each in kafka.stream(target)] == list(range(250))


@pytest.mark.slow
@pytest.mark.unforked
def test_a_message_that_explodes_into_eight_outputs_fits_in_memory_or_fails(kafka, workers):
    source, letters, *targets = (kafka.topic() for _ in range(10))
    kafka.write(source, [json.dumps({"n": [1] * 99_000}), json.dumps({"n": [1] * 600, "s": "x" * 100_000})])
    outputs = [
        {"topic": target, "steps": [{"field_adder": {"field": "output", "expression": f"n + {number}"}}]}
        for number, target in enumerate(targets)
    ]
    steps = [{"explode": {"field": "n"}}]
    pipeline = workers.pipeline(source, *outputs, steps=steps, dead_letter={"topic": letters})
    assert peak_memory(workers.start("run", pipeline, "--until-caught-up")) < 512 << 20
    assert [(letter["offset"], letter["error"]) for letter in kafka.records(letters)] == [
        (1, "LIMIT_EXCEEDED")
    ]
    assert len(kafka.read(targets[-1])) == 99_000
    kafka.delete(*targets)


def peak_memory(worker):
    peak = 0
    while worker.process.poll() is None:
        peak = max(peak, psutil.Process(worker.process.pid).memory_info().rss)
        time.sleep(0.02)
    worker.exits(0)
    return peak


@pytest.mark.parametrize(
    ("config", "wait"), [({}, 100), ({"remote.storage.enable": "true"}, 5_000), (None, 500)]
)
def test_a_fetch_waits_long_enough_for_tiered_storage(config, wait):
    cluster = Cluster(Clients({"bootstrap.servers": ""}))
    cluster.config, cluster.round_trip = lambda topic: config, lambda: 0
    assert cluster.fetch_properties(["t"])["fetch.wait.max.ms"] == wait


def test_a_busy_machine_does_not_make_a_near_broker_seem_distant():
    delays = iter([0.02] * 15 + [0] * 100)
    answer = SimpleNamespace(result=lambda *_, **__: time.sleep(next(delays)) or SimpleNamespace(nodes=[1]))
    cluster = Cluster(Clients({"bootstrap.servers": ""}))
    cluster._admin, cluster._result = (
        SimpleNamespace(describe_cluster=lambda **_: answer),
        lambda it: it.result(),
    )
    assert cluster.fetch_properties([])["fetch.max.bytes"] == 12 << 10


@pytest.mark.parametrize(("brokers", "size"), [(1, 6 << 20), (3, 2 << 20), (30, 3 << 19)])
def test_distant_brokers_share_one_bound_on_what_is_fetched(brokers, size):
    cluster = Cluster(Clients({"bootstrap.servers": ""}))
    cluster._round_trip, cluster.broker_count = 0.35, brokers
    assert cluster.fetch_properties([])["fetch.max.bytes"] == size
