"""Follows the topics of encryption keys, and commits each new key together with its first use."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from confluent_kafka import Message

from worker.config.spec import Pipeline
from worker.config.wrapping import wrappings_for
from worker.delivery.checkpoint import Participant
from worker.delivery.follower import CATCH_UP_SECONDS, TopicFollower, current_ends
from worker.delivery.retrying import Retrier
from worker.delivery.runtime import Runtime
from worker.encryption.key_ring import KeyMessage, KeyRing
from worker.encryption.keys import Keys, KeyUse, ThrowawayKeys
from worker.encryption.wrappings import Wrappings
from worker.engine.batch import NOW, Emitted
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.errors import Aborted, InDoubt, MessageRefused
from worker.kafka.producer import MessageWriter
from worker.kafka.reader import PartitionReader
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, ServiceUnavailable

CHECK_SECONDS = 5
OUTAGE_SECONDS = 10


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


def emitted_keys(topic: str, messages: Sequence[tuple[bytes, bytes]]) -> Emitted:
    (names, values), size = zip(*messages, strict=True), len(messages)
    return Emitted(topic, range(size), names, values, [None] * size, [NOW] * size)


def write_wrapping_messages(cluster: Cluster, topic: str, messages: Sequence[tuple[bytes, bytes]]) -> None:
    """Writes messages that no purge replaces, and which therefore need no transaction."""
    try:
        with closing(MessageWriter(cluster, {"message.timeout.ms": 10_000})) as writer:
            writer.send(emitted_keys(topic, messages), [0] * len(messages))
            writer.flush()
    except MessageRefused as error:
        raise ServiceRefused(f"the key topic {topic} refuses a message ({error}); check its limits") from None
    except (Aborted, InDoubt) as error:
        raise ServiceUnavailable(f"the key topic {topic} cannot be written: {error}") from None


def prepare_wrapping(cluster: Cluster, wrappings: Wrappings, read_on: Callable[[], None]) -> None:
    """Makes the topic ready for keys under today's wrapping. `read_on` must read all that is written."""
    read_on()
    while messages := wrappings.missing_messages():
        write_wrapping_messages(cluster, wrappings.topic, messages)
        read_on()


class LiveKeys(Participant):
    """A pipeline's encryption keys.

    A new key is sent ahead of its first use, and forgotten unless that commits.
    """

    def __init__(self) -> None:
        self.rings: dict[KeyUse, Keys] = {}
        self.followed: list[tuple[KeyRing, KeyTopic]] = []

    def source(self, use: KeyUse) -> Keys:
        return self.rings[use]

    def start_batch(self) -> None:
        for ring, topic in self.followed:
            ring.expire()
            ring.take(topic.arrived())

    def writes_ahead(self) -> Iterator[Emitted]:
        for ring, _ in self.followed:
            if messages := ring.unsent():
                yield emitted_keys(ring.topic, messages)

    def committed(self) -> None:
        for ring, _ in self.followed:
            ring.end_transaction(is_committed=True)

    def aborted(self) -> None:
        for ring, _ in self.followed:
            ring.end_transaction(is_committed=False)


@contextmanager
def open_keys(runtime: Runtime, pipeline: Pipeline, *, read_only: bool = False) -> Iterator[LiveKeys]:
    """Reads every key, and so raises ServiceRefused under a wrong secret.

    With `read_only` it writes nothing, gives throwaway keys to encrypt with, and waits out no long outage.
    """
    keys = LiveKeys()
    uses_of: dict[tuple[Cluster, str], list[KeyUse]] = {}
    for use in sorted(pipeline.key_uses):
        uses_of.setdefault((cluster_of(runtime, use), use.topic), []).append(use)
    with ExitStack() as closers:
        for (cluster, name), uses in uses_of.items():
            served = [use for use in uses if not (use.encrypts and read_only)]
            directions = {use.encrypts for use in served}
            opening = open_ring(
                runtime,
                cluster,
                pipeline.group,
                name,
                encrypts=True in directions,
                decrypts=False in directions,
                patience=OUTAGE_SECONDS if read_only else math.inf,
            )
            ring, topic = closers.enter_context(opening)
            topic.seconds = CATCH_UP_SECONDS
            keys.rings |= dict.fromkeys(uses, ThrowawayKeys()) | dict.fromkeys(served, ring)
            keys.followed.append((ring, topic))
        yield keys


@contextmanager
def open_ring(
    runtime: Runtime,
    cluster: Cluster,
    group: str,
    name: str,
    *,
    encrypts: bool,
    decrypts: bool,
    patience: float,
) -> Iterator[tuple[KeyRing, KeyTopic]]:
    """Reads one key topic. It waits for `patience` seconds while Kafka or the key service is down."""
    retrier, wrappings = runtime.retrier, wrappings_for(runtime.settings, name)
    with closing(retrier.wait_for(lambda: KeyTopic(cluster, retrier, group, name))) as topic:
        ring = KeyRing(wrappings, topic, encrypts=encrypts, decrypts=decrypts)

        def read_written() -> None:
            ring.take(topic.written())
            ring.restart()

        retrier.wait_for(ring.refresh, patience)
        if encrypts and not wrappings.is_prepared:
            retrier.wait_for(lambda: prepare_wrapping(cluster, wrappings, read_written))
        log.info("keys loaded", topic=name)
        yield ring, topic
