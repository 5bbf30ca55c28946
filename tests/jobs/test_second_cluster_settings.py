"""What a second cluster takes and refuses. One broker plays both parts."""

import os

import pytest
from confluent_kafka.admin import NewPartitions

from tests.jobs.support import HASHING, OTHER_SECRET
from tests.servers.client import TIMEOUT
from worker.config.mistakes import PipelineMistakes
from worker.config.settings import load_settings
from worker.kafka.offset_topics import offset_topic
from worker.planning.loader import load_pipeline
from worker.records.errors import SettingsError

SECOND = {"TAILRACE_OUTPUT_BOOTSTRAP_SERVERS": "second:9092"}


@pytest.fixture
def workers(workers, kafka):
    workers.settings["output_bootstrap_servers"] = kafka.address
    return workers


def test_the_names_that_offsets_are_stored_under_never_change():
    assert offset_topic("orders") == "tailrace-offsets.orders"
    assert offset_topic("x" * 249) == f"tailrace-offsets.{'x' * 215}-e1c28f9cebdaad58"


def test_neither_cluster_gets_the_credentials_of_the_other(monkeypatch):
    variables = {"TAILRACE_KAFKA__SASL_PASSWORD": "first", "TAILRACE_OUTPUT_KAFKA__SASL_USERNAME": "second"}
    monkeypatch.setattr(os, "environ", variables)
    with pytest.raises(SettingsError, match="set TAILRACE_OUTPUT_BOOTSTRAP_SERVERS"):
        load_settings().output_kafka_properties()
    variables |= SECOND
    settings = load_settings()
    assert settings.kafka_properties() == {"bootstrap.servers": "localhost:9092", "sasl.password": "first"}
    assert settings.output_kafka_properties() == {
        "bootstrap.servers": "second:9092",
        "sasl.username": "second",
    }


def test_an_output_may_have_the_inputs_name_but_no_letter_holds_a_record(tmp_path):
    (file := tmp_path / "p.yaml").write_text("name: p\ninput: {topic: a}\noutputs: [{topic: a}]\n")
    assert load_pipeline(file, SECOND).outputs[0].topic == "a"
    with pytest.raises(PipelineMistakes, match="in circles"):
        load_pipeline(file, {})
    file.write_text(file.read_text() + "dead_letter: {topic: d, include_record: true}")
    with pytest.raises(PipelineMistakes, match=r":4: .*include_record would copy raw records"):
        load_pipeline(file, SECOND)


def test_a_second_address_of_the_same_cluster_makes_no_circle(kafka, workers):
    topic = kafka.topic()
    assert "both read and written" in workers.catch_up(workers.pipeline(topic, topic), status=1).stderr


def test_a_failed_record_is_not_to_be_skipped_with_kafkas_own_tool(kafka, workers):
    kafka.write(source := kafka.topic(), [b"not json"])
    advice = workers.catch_up(workers.pipeline(source, kafka.topic()), status=1).stderr
    assert "dead_letter" in advice
    assert "kafka-consumer-groups" not in advice


def test_the_guards_of_the_group_hold(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.create(offset_topic(source), 3)
    kafka.write(source, [b'{"id":1}'])
    file = workers.pipeline(source, target, **HASHING)
    workers.catch_up(file)
    assert "another TAILRACE_HASH" in workers.catch_up(file, status=1, hash_secret=OTHER_SECRET).stderr
    kafka.delete(source)
    kafka.write(kafka.create(source), [b"{}", b"{}"])
    assert "deleted and created again" in workers.catch_up(file, status=1).stderr
    kafka.delete(offset_topic(source))
    assert "has no offsets, but" in workers.catch_up(file, status=1).stderr
    assert len(kafka.read(target)) == 1


def test_a_check_creates_nothing_and_a_wider_stand_in_serves_new_partitions(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    file = workers.pipeline(source, target)
    workers.start("check", "--connect", file).exits()
    kafka.create(offset_topic(source), 2)  # It would fail if the check had made it.
    worker = workers.start("run", file)
    worker.until(lambda: worker.logs("partitions assigned"))
    kafka.admin.create_partitions([NewPartitions(source, 2)])[source].result(TIMEOUT)
    worker.until(lambda: len(kafka.partitions(source)) == 2)
    kafka.write(source, [{"value": b"{}", "partition": 1}])
    worker.until(lambda: kafka.read(target))
