"""Questions for the brokers about topics and offsets. The loop asks none of them."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, NewTopic, OffsetSpec, ResourceType

from worker.kafka.clients import Clients
from worker.kafka.errors import cause, raise_if_lasting
from worker.kafka.offsets import Offsets, Partition
from worker.records.errors import ServiceRefused, ServiceUnavailable

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 4


@dataclass(frozen=True)
class Topic:
    name: str
    partition_count: int
    # What we may do to it, such as READ and WRITE. None where the broker does not say.
    operations: frozenset[str] | None

    @property
    def partitions(self) -> list[Partition]:
        return [(self.name, number) for number in range(self.partition_count)]

    def require(self, operation: str) -> None:
        if self.operations is not None and self.operations.isdisjoint({operation.upper(), "ALL"}):
            raise ServiceRefused(f"not authorized to use topic {self.name}; grant {operation} on it")


class Cluster:
    """Each question raises ServiceUnavailable after a few seconds, or ServiceRefused."""

    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self._admin = clients.admin()

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""
        answers = self._admin.describe_topics(
            TopicCollection(list(dict.fromkeys(names))),
            include_authorized_operations=True,
            request_timeout=TIMEOUT_SECONDS,
        )
        topics = {}
        for name, answer in answers.items():
            if self._error(answer) == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise ServiceRefused(f"not authorized to see topic {name}; grant Read or Write on it")
            if self._error(answer) != KafkaError.UNKNOWN_TOPIC_OR_PART:
                found = self._result(answer)
                allowed = found.authorized_operations
                operations = frozenset(each.name for each in allowed) if allowed else None
                topics[name] = Topic(name, len(found.partitions), operations)
        return topics

    def config(self, topic: str) -> dict[str, str] | None:
        """The topic's configuration, or None if the broker will not say."""
        resource = ConfigResource(ResourceType.TOPIC, topic)
        answer = self._admin.describe_configs([resource], request_timeout=TIMEOUT_SECONDS)[resource]
        if self._error(answer) in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError._UNSUPPORTED_FEATURE):
            return None
        return {name: entry.value for name, entry in self._result(answer).items() if entry.value is not None}

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        wanted = NewTopic(topic, partitions, config=dict(config))
        answer = self._admin.create_topics([wanted], request_timeout=TIMEOUT_SECONDS)[topic]
        if self._error(answer) in _CREATION_REFUSALS:
            refusal = cast(KafkaException, answer.exception())
            raise ServiceRefused(f"cannot create topic {topic}: {cause(refusal).str()}")
        if self._error(answer) != KafkaError.TOPIC_ALREADY_EXISTS:
            self._result(answer)

    def beginnings(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def ends(self, partitions: Iterable[Partition]) -> Offsets:
        """Where a reader of committed records would stop."""
        return self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def _offsets(self, partitions: Iterable[Partition], which: OffsetSpec) -> Offsets:
        wanted = {TopicPartition(*partition): which for partition in partitions}
        if not wanted:
            return {}
        answers = self._admin.list_offsets(
            wanted, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=TIMEOUT_SECONDS
        )
        return {
            (place.topic, place.partition): self._result(answer).offset for place, answer in answers.items()
        }

    def _error(self, answer: Future[Any]) -> int | None:
        """Waits for the answer, and gives the code of its error."""
        while True:
            self._admin.poll(0)
            self.clients.raise_if_rejected()
            try:
                exception = answer.exception(0.2)
            except TimeoutError:
                continue
            return cause(exception).code() if isinstance(exception, KafkaException) else None

    def _result(self, answer: Future[Answer]) -> Answer:
        self._error(answer)
        try:
            return answer.result()
        except KafkaException as exception:
            raise self._unavailable(cause(exception)) from None

    def _unavailable(self, error: KafkaError) -> ServiceUnavailable:
        raise_if_lasting(error)
        unreached = error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
        reason = self.clients.complaint if unreached else error.str()
        return ServiceUnavailable(f"Kafka at {self.clients.servers} is not available: {reason}")


_CREATION_REFUSALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.TOPIC_EXCEPTION,
}


def retried(ask: Callable[[], Answer], seconds: float = 10) -> Answer:
    """For commands that someone is waiting for: rides out a hiccup, but not an outage."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return ask()
        except ServiceUnavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
