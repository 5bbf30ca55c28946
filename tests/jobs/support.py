"""What the tests of the jobs do to groups and transactions."""

from contextlib import closing

from confluent_kafka import KafkaException, TopicPartition

from tests.servers.client import TIMEOUT, eventually, unique

HASHING = {
    "steps": [{"field_mapper": {"fields": ["id"], "into": "who", "hash": "keyed"}}],
    "key": {"expression": "pseudonym(_kafka.key)"},
    "headers": "drop",
}
OTHER_SECRET = "another-secret-of-some-length"


def expire(kafka, group):
    """Leaves what Kafka leaves of a group that has been idle for a week."""

    def is_deleted():
        try:
            kafka.admin.delete_consumer_groups([group])[group].result(TIMEOUT)
        except KafkaException:
            return False
        return True

    eventually(is_deleted, 20)


def commit_bare(kafka, group, topic, offset):
    """Commits in the first partition without metadata, as release 0.1.0 does."""
    with closing(kafka.consumer(group)) as consumer:
        consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)


def open_transaction(kafka, topic, value=b"{}"):
    """A producer that has written one record, and has neither committed nor aborted it."""
    producer = kafka.producer(transactional_id=unique("other"))
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(topic, value, b"other", partition=0)
    producer.flush()
    return producer
