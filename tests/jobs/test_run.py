"""Starting, probes, metrics, and the commands that only look at a cluster."""

import json

import pytest
from confluent_kafka.admin import ConfigResource

from tests.servers.client import Kafka, unique
from tests.servers.kafka import local_kafka
from worker.config.settings import Settings
from worker.delivery.runtime import Runtime
from worker.delivery.start_offsets import StartOffsets
from worker.jobs.run import run_worker
from worker.monitoring.health import Health
from worker.planning.loader import load_pipeline
from worker.records.errors import ServiceUnavailable


def test_a_missing_topic_is_an_error_unless_it_may_be_created(kafka, workers):
    source, target = kafka.topic(partitions=3), unique("new")
    pipeline = workers.pipeline(source, {"topic": target, "compacted": True})
    assert "--create-topics" in workers.catch_up(pipeline, status=1).stderr
    assert f"{target} does not exist" in workers.start("check", pipeline, "--connect").exits(1).stderr
    workers.catch_up(pipeline, "--create-topics")
    resource = ConfigResource("topic", target)
    config = kafka.admin.describe_configs([resource])[resource].result()
    assert (config["cleanup.policy"].value, config["max.compaction.lag.ms"].value) == ("compact", "86400000")
    assert kafka.partitions(target) == [0, 1, 2]
    workers.start("check", pipeline, "--connect").exits(0)


def test_metrics_count_what_was_committed(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [b'{"n":1}', b'{"n":2}', b'{"n":3}'])
    steps = [{"delete_record": {"field": "n", "value": 2}}, {"name": "typo", "field_renamer": {"m": "k"}}]
    worker = workers.start("run", workers.pipeline(source, target, steps=steps)).ready()
    worker.until(lambda: worker.series("tailrace_records_consumed_total") == {(source,): 3})
    assert worker.series("tailrace_records_produced_total") == {(target,): 2}
    assert worker.series("tailrace_bytes_produced_total") == {(target,): 14}
    assert worker.metric("tailrace_records_deleted_total") == 1
    assert {labels for labels, value in worker.series("tailrace_rule_never_matched").items() if value} == {
        ("m", "typo")
    }
    assert worker.get("/healthz") == (200, "ok\n")


@pytest.mark.slow
def test_through_an_outage_it_is_alive_but_not_ready_and_then_goes_on(workers):
    with local_kafka() as broker:
        kafka = Kafka(broker.address)
        source, target = kafka.topic(), kafka.topic()
        pipeline = workers.pipeline(source, target)
        kafka.write(source, [b'{"n":1}'])
        worker = workers.start("run", pipeline, bootstrap_servers=broker.address).ready()
        worker.until(lambda: kafka.committed(pipeline.stem, source) == {0: 1})
        broker.kill()
        worker.until(lambda: worker.get("/readyz")[0] == 503, seconds=15)
        assert worker.get("/healthz")[0] == 200
        broker.start()
        kafka.write(source, [b'{"n":2}'])
        worker.ready().until(lambda: worker.metric("tailrace_records_consumed_total") == 2)
        assert kafka.records(target) == [{"n": 1}, {"n": 2}]


def test_a_consumer_that_cannot_find_its_offsets_is_replaced(kafka, workers, monkeypatch):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [b'{"n":1}'])
    find, askers = StartOffsets.find, []

    def find_unless_first(starts, consumer, partitions):
        askers.append(consumer)
        if consumer is askers[0]:
            raise ServiceUnavailable("a stale leader")
        return find(starts, consumer, partitions)

    monkeypatch.setattr(StartOffsets, "find", find_unless_first)
    monkeypatch.setattr("worker.delivery.source.LONGEST_ASSIGNMENT_SECONDS", 0.5)
    runtime = Runtime(Settings(bootstrap_servers=kafka.address, http_port=0))
    run_worker(
        runtime, load_pipeline(workers.pipeline(source, target)), create_topics=False, until_caught_up=True
    )
    assert kafka.records(target) == [{"n": 1}]


def test_a_stuck_loop_is_not_alive_unless_the_brokers_are_down():
    now = [0]
    health = Health(120, clock=lambda: now[0])
    now[0] = 121
    assert health.why_not_alive() == ["the loop has stood still for 121 s"]
    health.excuse()
    assert (health.why_not_alive(), bool(health.why_not_ready())) == ([], True)


def test_a_preview_of_the_live_input_commits_nothing(kafka, workers):
    source, target = kafka.topic(partitions=2), kafka.topic()
    kafka.write(
        source, [{"key": f"k{n}", "value": json.dumps({"n": n}), "timestamp": n + 1} for n in range(30)]
    )
    pipeline = workers.pipeline(source, target)
    lines = workers.start("preview", pipeline, "--from-topic", "3", "--json").exits(0).stdout.splitlines()
    assert [json.loads(line)["value"]["n"] for line in lines] == [27, 28, 29]
    assert (kafka.committed(pipeline.stem, source), kafka.ends(target)) == ({}, {0: 0})
