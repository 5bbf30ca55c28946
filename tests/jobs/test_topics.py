"""What `--create-topics` makes."""

import pytest
from confluent_kafka.admin import ConfigResource

from tests.servers.client import Kafka, unique
from tests.servers.kafka import local_cluster
from tests.servers.workers import SECRET

YEAR = "31536000000"


def created(kafka, workers, source, *outputs):
    """Each output's cleanup policy and retention."""
    outputs = [{"topic": unique("new"), **each} for each in outputs]
    workers.catch_up(workers.pipeline(source, *outputs, headers="drop"), "--create-topics")
    resources = [ConfigResource("topic", each["topic"]) for each in outputs]
    configs = [kafka.admin.describe_configs([each])[each].result() for each in resources]
    return [(each["cleanup.policy"].value, each["retention.ms"].value) for each in configs]


def test_an_output_is_kept_as_long_as_the_longest_kept_input(kafka, workers):
    inputs = [kafka.topic(retention_ms=YEAR), kafka.topic(retention_ms=1000)]
    assert created(kafka, workers, {"topic": inputs}, {}) == [("delete", YEAR)]


def test_an_output_is_compacted_if_its_key_follows_from_the_key_of_a_compacted_input(kafka, workers):
    source = kafka.topic(cleanup_policy="compact", retention_ms=YEAR)
    assert (
        created(
            kafka,
            workers,
            source,
            {"key": "keep"},
            {"key": {"expression": "pseudonym(_kafka.key)"}},
            {"key": {"expression": "concat(_kafka.key, uuid())"}},
            {"key": {"expression": "site"}, "tombstones": "none"},
            {"key": "drop"},
            {"key": "keep", "compacted": False},
        )
        == [("compact", YEAR)] * 2 + [("delete", "-1")] * 4
    )


def test_an_output_follows_only_the_inputs_that_are_routed_to_it(kafka, workers):
    table, stream = (
        kafka.topic(cleanup_policy="compact,delete", retention_ms=1000),
        kafka.topic(retention_ms=YEAR),
    )
    routes = [{"when": f"_kafka.topic = '{each}'"} for each in (table, stream)]
    assert created(kafka, workers, {"topic": [table, stream]}, *routes, {}) == [
        ("compact,delete", "1000"),
        ("delete", YEAR),
        ("delete", YEAR),
    ]


def test_nothing_is_created_for_a_pipeline_that_compaction_would_have_refused(kafka, workers):
    first, second = unique("new"), unique("new")
    source = kafka.topic(cleanup_policy="compact")
    pipeline = workers.pipeline(source, first, {"topic": second, "when": "consent"})
    assert "unmatched" in workers.catch_up(pipeline, "--create-topics", status=2).stderr
    assert not {first, second} & kafka.admin.list_topics(timeout=30).topics.keys()


@pytest.mark.slow
def test_new_topics_are_replicated_as_the_input_is_as_far_as_there_are_brokers(kafka, workers):
    def replication(cluster, **settings):
        """The replicas and the min.insync.replicas that the output, the dead letters and the keys get."""
        names = target, letters, keys = [unique("new") for _ in range(3)]
        steps = [{"field_encryptor": {"fields": ["name"], "subject": "id", "keys": keys}}]
        pipeline = workers.pipeline(
            source, target, steps=steps, dead_letter={"topic": letters}, key="drop", headers="drop"
        )
        workers.catch_up(pipeline, "--create-topics", wrapping_secret=SECRET[::-1], **settings)
        topics = cluster.admin.list_topics(timeout=30).topics
        configs = cluster.admin.describe_configs([ConfigResource("topic", name) for name in names])
        return [
            (len(topics[topic.name].partitions[0].replicas), config.result()["min.insync.replicas"].value)
            for topic, config in configs.items()
        ]

    with local_cluster() as nodes:
        three = Kafka(nodes[0].address)
        source = three.topic(replicas=3, min_insync_replicas=3)  # The brokers' default is 2.
        workers.settings["bootstrap_servers"] = three.address
        assert replication(three) == [(3, "3")] * 3
        assert replication(kafka, output_bootstrap_servers=kafka.address) == [(1, "1")] * 3
