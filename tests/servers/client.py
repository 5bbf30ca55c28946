"""What tests do to a Kafka cluster: make topics, write, read and look at offsets."""

import json
import time
import uuid
from contextlib import suppress

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

TIMEOUT = 30
EAGER_COMPACTION = {
    "cleanup_policy": "compact",
    "max_compaction_lag_ms": 1000,
    "min_cleanable_dirty_ratio": 0.01,
}


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:8]}"


def eventually(check, seconds=60):
    """Waits until `check()` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} s"
        time.sleep(0.05)
    return result


def _find_leaders(client, topic):
    """A new client that is given work before it knows the brokers tries again only half a second later."""
    with suppress(KafkaException):
        client.list_topics(topic, 1)


class Kafka:
    def __init__(self, address):
        self.address = address
        self.config = {"bootstrap.servers": address, "log_level": 0, "retry.backoff.ms": 10}
        self.admin = AdminClient(self.config)
        self._askers = {}

    def topic(self, name="topic", partitions=1, replicas=1, **config):
        """Creates a topic with a unique name. `cleanup_policy="compact"` sets `cleanup.policy`."""
        return self.create(unique(name), partitions, replicas, **config)

    def create(self, name, partitions=1, replicas=1, **config):
        """Creates a topic with just this name."""
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(name, partitions, replicas, config=config)])[name].result(TIMEOUT)
        eventually(lambda: self._is_served(name))
        return name

    def delete(self, *topics):
        for deletion in self.admin.delete_topics(list(topics)).values():
            deletion.result(TIMEOUT)

    def _is_served(self, topic):
        try:
            return self.ends(topic)
        except KafkaException:
            return False

    def partitions(self, topic):
        return sorted(self.admin.list_topics(topic, TIMEOUT).topics[topic].partitions)

    def delete_before(self, place):
        """As retention would."""
        self.admin.delete_records([place])[place].result(TIMEOUT)

    def compact(self, topic, until):
        """A partition is compacted only when it is written to."""

        def nudged():
            time.sleep(0.5)
            self.write(
                topic, [{"key": "nudge", "value": None, "partition": n} for n in self.partitions(topic)]
            )
            return until()

        eventually(nudged)

    def producer(self, **config):
        tuning = {"partitioner": "murmur2_random", "compression.type": "lz4", "message.max.bytes": 2**24}
        return Producer(self.config | tuning | {key.replace("_", "."): v for key, v in config.items()})

    def consumer(self, group="reader", **config):
        tuning = {"group.id": group, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        tuning["fetch.wait.max.ms"] = 20
        return Consumer(self.config | tuning | {key.replace("_", "."): v for key, v in config.items()})

    def write(self, topic, messages):
        """Each message is a value, or a dictionary of `Producer.produce` arguments."""
        errors = []
        producer = self.producer(delivery_report_only_error=True, enable_idempotence=True)
        _find_leaders(producer, topic)
        for count, message in enumerate(messages, 1):
            arguments = message if isinstance(message, dict) else {"value": message}
            producer.produce(topic, **arguments, on_delivery=lambda error, _: errors.append(error))
            if count % 50_000 == 0:
                producer.flush()
        assert producer.flush(TIMEOUT) == 0
        assert not any(errors)

    def stream(self, topic, isolation="read_committed"):
        """Yields all that the topic holds now, in order within each partition."""
        unfinished = set(self.partitions(topic))
        consumer = self.consumer(isolation_level=isolation, enable_partition_eof=True)
        try:
            _find_leaders(consumer, topic)
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
            while unfinished:
                for message in consumer.consume(10_000, 0.02):
                    if message.error() is None:
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
        finally:
            consumer.close()

    def read(self, topic, isolation="read_committed"):
        if isolation == "read_committed":
            self.settle(topic)
        return list(self.stream(topic, isolation))

    def values(self, topic):
        return [message.value() for message in self.read(topic)]

    def records(self, topic):
        """The values as JSON, with None for a tombstone."""
        return [value and json.loads(value) for value in self.values(topic)]

    def settle(self, topic, seconds=4):
        """Gives a transaction's marker, which is written after the commit returns, a moment to land."""
        deadline = time.monotonic() + seconds
        while self.has_open_transaction(topic) and time.monotonic() < deadline:
            time.sleep(0.02)

    def has_open_transaction(self, topic):
        return self.ends(topic) != self.ends(topic, IsolationLevel.READ_COMMITTED)

    def ends(self, topic, isolation=IsolationLevel.READ_UNCOMMITTED):
        """The end offset of each partition."""
        wanted = {
            TopicPartition(topic, partition): OffsetSpec.latest() for partition in self.partitions(topic)
        }
        if not wanted:
            return {}
        answers = self.admin.list_offsets(wanted, isolation_level=isolation, request_timeout=TIMEOUT)
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def committed(self, group, topic):
        """The group's committed offset in each partition that has one."""
        # The admin client can ask this too, but crashes the process while the coordinator is away.
        if group not in self._askers:
            self._askers = {group: self.consumer(group, isolation_level="read_uncommitted")}
        places = [TopicPartition(topic, partition) for partition in self.partitions(topic)]

        def answer():
            try:
                return [self._askers[group].committed(places, TIMEOUT)]
            except KafkaException as exception:
                # A new broker names a coordinator a moment before that one is ready.
                if exception.args[0].code() != KafkaError.NOT_COORDINATOR:
                    raise

        [found] = eventually(answer, TIMEOUT)
        return {p.partition: p.offset for p in found if p.offset >= 0}
