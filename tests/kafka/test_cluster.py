"""Questions about a topic, which one broker may not have heard of. Every answer comes from a real broker."""

import gc

import pytest
from confluent_kafka import TopicCollection, cimpl
from confluent_kafka.admin import ConfigResource

from tests.servers.client import eventually
from worker.jobs.topics import topic_limits
from worker.kafka.clients import Clients
from worker.kafka.cluster import Cluster
from worker.records.errors import ServiceUnavailable

NO_TOPIC = "a-topic-that-nobody-creates"


class LaggingAdmin:
    """Answers the next `unaware_answers` questions as it does for a topic that does not exist."""

    def __init__(self, admin):
        self.admin, self.poll, self.unaware_answers = admin, admin.poll, 0

    def describe_topics(self, topics, **options):
        [name] = topics.topic_names
        [answer] = self.admin.describe_topics(TopicCollection([self._asked(name)]), **options).values()
        return {name: answer}

    def describe_configs(self, resources, **options):
        [resource] = resources
        asked = ConfigResource("topic", self._asked(resource.name))
        return {resource: self.admin.describe_configs([asked], **options)[asked]}

    def _asked(self, name):
        self.unaware_answers -= 1
        return NO_TOPIC if self.unaware_answers >= 0 else name


@pytest.fixture
def cluster(kafka):
    cluster = Cluster(Clients({"bootstrap.servers": kafka.address}))
    cluster._admin = LaggingAdmin(cluster._admin)
    return cluster


@pytest.fixture
def topic(kafka, cluster):
    name = kafka.topic(partitions=2)
    cluster.wait_until_known({name: 2})
    return name


def test_a_topic_that_was_seen_is_not_missing_because_another_broker_lags(cluster, topic):
    cluster._admin.unaware_answers = 3
    assert cluster.topics([topic])[topic].partition_count == 2


@pytest.mark.parametrize("stated", [None, True])
@pytest.mark.parametrize("unaware_answers", [1, 3])
def test_a_lagging_broker_is_an_outage_and_no_refusal_to_describe(cluster, topic, stated, unaware_answers):
    cluster._admin.unaware_answers = unaware_answers
    with pytest.raises(ServiceUnavailable, match="has not reached every broker"):
        topic_limits(cluster, topic, stated)
    assert not topic_limits(cluster, topic, stated).compacted


def test_a_deleted_topic_is_missing_and_has_no_configuration(kafka, cluster, topic):
    kafka.admin.delete_topics([topic])[topic].result()
    eventually(lambda: not cluster.topics([topic]))
    assert cluster.config(topic) is None


def test_describing_a_topic_again_takes_no_more_memory(kafka, cluster):
    topic = kafka.topic()
    cluster.topics([topic])
    before = ids_in_memory()
    for _ in range(50):
        assert cluster.topics([topic])[topic].id
    assert ids_in_memory() == before


def ids_in_memory():
    gc.collect()
    return sum(type(each) is cimpl.Uuid for each in gc.get_objects())
