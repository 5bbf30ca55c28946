"""Asks a Kafka cluster about its topics, offsets and groups, and creates topics, through the admin client."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar, cast

import confluent_kafka
from confluent_kafka import (
    ConsumerGroupState,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from worker.kafka.clients import Clients
from worker.kafka.errors import TopicSettingsRefused, cause, raise_if_lasting
from worker.kafka.offsets import Offsets, Partition
from worker.records.errors import ServiceRefused, ServiceUnavailable

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 4
BROKERS_DEFAULT = -1  # As a new topic's number of partitions or replicas.
DISTANT_SECONDS = 0.005  # A longer round trip leaves the region.
# The client decompresses a whole fetch at once, and some data grows thousands of times. So a fetch is
# only as large as it takes to keep up this rate, with one fetch for each round trip.
FETCH_BYTES_PER_SECOND = 120 << 20
MAX_FETCH_BYTES = 6 << 20
NEAR_FETCH_BYTES = 12 << 10
TIERED_FETCH_BYTES = 1 << 20
# By `remote.storage.enable`. A broker may drop a read from tiered storage that outlasts the fetch's wait.
FETCH_WAIT_MS = {"false": 100, "true": 5_000, "unknown": 500}

# The client never frees the id that it makes for each topic it describes, and a worker describes topics many
# times a second. The client finds the class under this name, and so now makes each id only once.
confluent_kafka.Uuid = cache(confluent_kafka.Uuid)  # type: ignore[assignment, misc]


@dataclass(frozen=True)
class Topic:
    name: str
    partition_count: int
    # What we may do to it, such as READ and WRITE. None where the broker does not say.
    operations: frozenset[str] | None
    # The id changes when the topic is deleted and created again. None before Kafka 2.8.
    id: str | None = None
    replica_count: int = 1

    @property
    def partitions(self) -> list[Partition]:
        return [(self.name, number) for number in range(self.partition_count)]

    def require(self, operation: str) -> None:
        if self.operations is not None and self.operations.isdisjoint({operation.upper(), "ALL"}):
            raise ServiceRefused(f"not authorized to use topic {self.name}; grant {operation} on it")


class Cluster:
    """One Kafka cluster. A call that fails raises ServiceRefused or, in seconds, ServiceUnavailable."""

    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self._tiered: dict[str, str] = {}
        self._round_trip: float | None = None
        self._seen_topics: set[str] = set()
        self.broker_count = 1  # Set when the round trip is measured.

    @cached_property
    def _admin(self) -> AdminClient:
        return self.clients.admin()

    def round_trip(self) -> float:
        """The seconds that a broker takes to answer, at best. It is measured once."""
        if self._round_trip is None:
            times: list[float] = []
            # A busy machine delays most answers, which must not pass for distance.
            while len(times) < 2 or (min(times) > DISTANT_SECONDS and sum(times[1:]) < 1):
                began = time.monotonic()
                answer = self._admin.describe_cluster(request_timeout=TIMEOUT_SECONDS)
                self.broker_count = len(self._result(answer).nodes) or 1
                times.append(time.monotonic() - began)
            self._round_trip = min(times)
        return self._round_trip

    def fetch_properties(self, topics: Iterable[str]) -> dict[str, int]:
        """Returns the fetch sizes and the fetch wait that suit a consumer of these topics."""
        wait = FETCH_WAIT_MS["false"]
        for topic in topics:
            if topic not in self._tiered:
                config = self.config(topic)
                tiered = "unknown" if config is None else config.get("remote.storage.enable", "false")
                self._tiered[topic] = tiered.lower()
            wait = max(wait, FETCH_WAIT_MS[self._tiered[topic]])
        size = NEAR_FETCH_BYTES
        if self.round_trip() > DISTANT_SECONDS:
            size = min(int(self.round_trip() * FETCH_BYTES_PER_SECOND), MAX_FETCH_BYTES)
            size //= min(self.broker_count, 4)  # Each broker has a fetch of its own.
        if wait == FETCH_WAIT_MS["true"]:
            size = max(size, TIERED_FETCH_BYTES)  # Remote storage is far away, however near the broker is.
        # A producer sends each partition one batch a round trip, so it is quickest if partitions come mixed.
        share = min(size, MAX_FETCH_BYTES // 4)
        return {"fetch.max.bytes": size, "max.partition.fetch.bytes": share, "fetch.wait.max.ms": wait}

    def topic_names(self) -> list[str]:
        """Returns the names of all topics that the worker is allowed to see."""
        try:
            return list(self._admin.list_topics(timeout=TIMEOUT_SECONDS).topics)
        except KafkaException as exception:
            self._admin.poll(0)
            self.clients.raise_if_rejected()
            raise self._unavailable(cause(exception)) from None

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        """Describes the named topics, and leaves out any that does not exist.

        Brokers hear of a new topic at different times. So a topic that one broker has described counts as
        deleted only after it has been unknown for some seconds.
        """
        wanted = list(dict.fromkeys(names))
        found, deadline = self._describe(wanted), time.monotonic() + TIMEOUT_SECONDS
        while (
            missed := self._seen_topics.intersection(wanted) - found.keys()
        ) and time.monotonic() < deadline:
            time.sleep(0.1)
            found = self._describe(wanted)
        self._seen_topics = (self._seen_topics - missed).union(found)
        return found

    def _describe(self, wanted: list[str]) -> dict[str, Topic]:
        if not wanted:
            return {}
        answers = self._admin.describe_topics(
            TopicCollection(wanted),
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
                operations = frozenset(operation.name for operation in allowed) if allowed else None
                has_id = found.topic_id and found.topic_id.get_most_significant_bits()
                topic_id = str(found.topic_id) if has_id else None
                # A partition that is being reassigned has more replicas for a while.
                replicas = min((len(partition.replicas) for partition in found.partitions), default=1)
                topics[name] = Topic(name, len(found.partitions), operations, topic_id, replicas)
        return topics

    def config(self, topic: str) -> dict[str, str] | None:
        """The topic's configuration, or None if the topic does not exist or the broker will not say."""
        resource = ConfigResource(ResourceType.TOPIC, topic)
        answer = self._admin.describe_configs([resource], request_timeout=TIMEOUT_SECONDS)[resource]
        if self._error(answer) == KafkaError.UNKNOWN_TOPIC_OR_PART and self.topics([topic]):
            raise ServiceUnavailable(f"topic {topic} has not reached every broker yet")
        if self._error(answer) in _NO_CONFIG:
            return None
        return {name: entry.value for name, entry in self._result(answer).items() if entry.value is not None}

    def create(
        self,
        topic: str,
        partitions: int,
        config: Mapping[str, str],
        *,
        replicas: int = BROKERS_DEFAULT,
        validate_only: bool = False,
    ) -> None:
        wanted = NewTopic(topic, partitions, replicas, config=dict(config))
        answer = self._admin.create_topics(
            [wanted], validate_only=validate_only, request_timeout=TIMEOUT_SECONDS
        )[topic]
        if self._error(answer) in _CREATION_REFUSALS:
            refusal = cast(KafkaException, answer.exception())
            kind = TopicSettingsRefused if self._error(answer) in _SETTINGS_REFUSALS else ServiceRefused
            raise kind(f"cannot create topic {topic}: {cause(refusal).str()}")
        if self._error(answer) != KafkaError.TOPIC_ALREADY_EXISTS:
            self._result(answer)

    def add_partitions(self, topic: str, total: int, *, validate_only: bool = False) -> None:
        wanted = [NewPartitions(topic, total)]
        answer = self._admin.create_partitions(
            wanted, validate_only=validate_only, request_timeout=TIMEOUT_SECONDS
        )[topic]
        if self._error(answer) == KafkaError.INVALID_PARTITIONS:
            return  # Another worker was first.
        if self._error(answer) in _CREATION_REFUSALS:
            refusal = cast(KafkaException, answer.exception())
            raise ServiceRefused(f"cannot add partitions to topic {topic}: {cause(refusal).str()}")
        self._result(answer)

    def wait_until_known(self, partition_counts: Mapping[str, int]) -> None:
        """Waits until new topics and partitions show, since brokers hear of them after the controller."""
        for _ in range(10 * TIMEOUT_SECONDS):
            found = self.topics(partition_counts)
            if all(
                name in found and found[name].partition_count >= count
                for name, count in partition_counts.items()
            ):
                return
            time.sleep(0.1)
        raise ServiceUnavailable("the new topics have not reached every broker yet")

    def groups_with_members(self, groups: Iterable[str]) -> set[str]:
        """Returns which of these groups have members.

        It lists all groups, since the client can crash on a question to a coordinator that is away.
        """
        answer = self._result(self._admin.list_consumer_groups(request_timeout=TIMEOUT_SECONDS))
        if answer.errors:
            raise ServiceUnavailable("a broker did not list its consumer groups")
        idle = (ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD)
        return {group.group_id for group in answer.valid if group.state not in idle}.intersection(groups)

    def topics_read_by(self, group: str) -> set[str]:
        """The topics that a group's members hold. Ask only when its coordinator has just answered."""
        answer = self._admin.describe_consumer_groups([group], request_timeout=TIMEOUT_SECONDS)[group]
        if (found := self._result(answer)).state != ConsumerGroupState.STABLE:
            raise ServiceUnavailable(f"group {group} is still sharing out its partitions")
        return {place.topic for member in found.members for place in member.assignment.topic_partitions}

    def beginnings(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def ends(self, partitions: Iterable[Partition], *, committed_only: bool = True) -> Offsets:
        """Returns the end offsets. With `committed_only`, a partition ends at its first open transaction."""
        return self._offsets(partitions, OffsetSpec.latest(), committed_only)  # type: ignore[no-untyped-call]

    def offsets_at(self, partitions: Iterable[Partition], timestamp_ms: int) -> Offsets:
        """The first offset at or after a time, or else the end."""
        found = self._offsets(partitions, OffsetSpec.for_timestamp(timestamp_ms))
        return found | self.ends(partition for partition, offset in found.items() if offset < 0)

    def _offsets(
        self, partitions: Iterable[Partition], which: OffsetSpec, committed_only: bool = True
    ) -> Offsets:
        wanted = {TopicPartition(*partition): which for partition in partitions}
        if not wanted:
            return {}
        isolation = IsolationLevel.READ_COMMITTED if committed_only else IsolationLevel.READ_UNCOMMITTED
        answers = self._admin.list_offsets(wanted, isolation_level=isolation, request_timeout=TIMEOUT_SECONDS)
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
        reason = self.clients.last_error if unreached else error.str()
        return ServiceUnavailable(f"Kafka at {self.clients.servers} is not available: {reason}")


_NO_CONFIG = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNSUPPORTED_FEATURE,
}
_SETTINGS_REFUSALS = {
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REQUEST,
    KafkaError.INVALID_REPLICATION_FACTOR,
}
_CREATION_REFUSALS = _SETTINGS_REFUSALS | {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.TOPIC_EXCEPTION,
}
