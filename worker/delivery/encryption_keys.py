"""Follows the topics of encryption keys, and commits each new key together with its first use."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from confluent_kafka import Message

from worker.config.spec import Pipeline
from worker.delivery.checkpoint import Participant
from worker.delivery.follower import CATCH_UP_SECONDS, TopicFollower, current_ends
from worker.delivery.retrying import Retrier
from worker.delivery.runtime import Runtime
from worker.encryption.key_messages import Wrapping
from worker.encryption.key_ring import KeyMessage, KeyRing
from worker.encryption.keys import KeyUse
from worker.engine.batch import NOW, Emitted
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.reader import PartitionReader
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, ServiceUnavailable

CHECK_SECONDS = 5


def cluster_of(runtime: Runtime, use: KeyUse) -> Cluster:
    """The cluster of a key topic. Encryption keys lie in the same cluster as their ciphertexts."""
    return runtime.output_cluster if use.encrypts else runtime.input_cluster


def checked_key_topic(cluster: Cluster, name: str) -> Topic:
    """Describes a topic of encryption keys.

    Raises ServiceRefused unless it can be read, and keeps every key.
    """
    if not (topic := cluster.topics([name]).get(name)):
        cure = "correct its name, or run the pipeline that encrypts with --create-topics"
        raise ServiceRefused(f"the key topic {name} does not exist; {cure}")
    topic.require("Read")
    if (config := cluster.config(name)) is None:
        raise ServiceRefused(
            f"the broker will not say whether the key topic {name} is compacted; grant DescribeConfigs on it"
        )
    if {policy.strip() for policy in config["cleanup.policy"].split(",")} != {"compact"}:
        raise ServiceRefused(
            f"the key topic {name} could lose keys, since its cleanup.policy is {config['cleanup.policy']}; "
            "set it to compact alone"
        )
    return topic


class KeyTopic:
    """Reads a key topic's committed messages, each once."""

    def __init__(self, cluster: Cluster, retrier: Retrier, group: str, topic: str) -> None:
        self.topic = topic
        self.seconds: float = math.inf  # How long one catch-up may take.
        self._cluster, self._retrier, self._now = cluster, retrier, retrier.clock.monotonic
        self._known = checked_key_topic(cluster, topic)
        self._checked_at = self._now()
        self._follower = TopicFollower(cluster, retrier, PartitionReader(cluster, group, [topic]))

    def close(self) -> None:
        self._follower.close()

    def arrived(self) -> list[KeyMessage]:
        """The messages that the client has fetched already, without waiting."""
        return _key_messages(self._follower.read(0))

    def committed(self) -> Iterator[KeyMessage]:
        return self._read_to_end(committed_only=True)

    def written(self) -> Iterator[KeyMessage]:
        return self._read_to_end(committed_only=False)

    def _read_to_end(self, *, committed_only: bool) -> Iterator[KeyMessage]:
        """Yields the messages up to the end.

        Raises ServiceRefused if the topic has lost its keys, or could.
        """
        topic, ends = current_ends(self._cluster, self._known, committed_only=committed_only)
        if not topic:
            self._retrier.sleep(1)  # A broker that has just started may not know every topic yet.
            if self._cluster.topics([self.topic]):
                raise ServiceUnavailable(f"the key topic {self.topic} was missing for a moment")
        if not topic or topic.id != self._known.id:
            raise ServiceRefused(f"the key topic {self.topic} was deleted, so its keys are lost")
        if self._now() - self._checked_at > CHECK_SECONDS:
            checked_key_topic(self._cluster, self.topic)
            self._checked_at = self._now()
        self._follower.follow([topic])
        self._known = topic
        for records in self._follower.read_to(ends, self.seconds):
            yield from _key_messages(records)


def _key_messages(records: list[Message]) -> list[KeyMessage]:
    return [(record.key(), record.value()) for record in records]


class LiveKeys(Participant):
    """A pipeline's encryption keys.

    A new key is sent ahead of its first use, and forgotten unless that commits.
    """

    def __init__(self) -> None:
        self.rings: dict[KeyUse, KeyRing] = {}
        self.followed: list[tuple[KeyRing, KeyTopic]] = []

    def source(self, use: KeyUse) -> KeyRing:
        return self.rings[use]

    def start_batch(self) -> None:
        for ring, topic in self.followed:
            ring.expire()
            ring.take(topic.arrived())

    def writes_ahead(self) -> Iterator[Emitted]:
        for ring, _ in self.followed:
            if messages := ring.unsent():
                (names, values), size = zip(*messages, strict=True), len(messages)
                yield Emitted(ring.topic, range(size), names, values, [None] * size, [NOW] * size)

    def committed(self) -> None:
        for ring, _ in self.followed:
            ring.end_transaction(is_committed=True)

    def aborted(self) -> None:
        for ring, _ in self.followed:
            ring.end_transaction(is_committed=False)


@contextmanager
def open_keys(runtime: Runtime, pipeline: Pipeline) -> Iterator[LiveKeys]:
    """Loads every encryption key of the pipeline. Raises ServiceRefused under a wrong wrapping secret."""
    keys, retrier = LiveKeys(), runtime.retrier
    uses_of: dict[tuple[Cluster, str], list[KeyUse]] = {}
    for use in sorted(pipeline.key_uses):
        uses_of.setdefault((cluster_of(runtime, use), use.topic), []).append(use)
    with ExitStack() as closers:
        for (cluster, name), uses in uses_of.items():
            wrapping = Wrapping(runtime.settings.secret_for_wrapping())
            topic = retrier.wait_for(lambda: KeyTopic(cluster, retrier, pipeline.group, name))  # noqa: B023
            closers.enter_context(closing(topic))
            directions = {use.encrypts for use in uses}
            ring = KeyRing(wrapping, topic, encrypts=True in directions, decrypts=False in directions)
            retrier.wait_for(ring.refresh)
            topic.seconds = CATCH_UP_SECONDS
            log.info("keys loaded", topic=name)
            keys.rings |= dict.fromkeys(uses, ring)
            keys.followed.append((ring, topic))
        yield keys
