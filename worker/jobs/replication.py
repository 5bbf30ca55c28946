"""Creates a topic with the replication of the input topics, as far as its cluster allows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from worker.kafka.cluster import BROKERS_DEFAULT, Cluster, Topic
from worker.kafka.errors import TopicSettingsRefused
from worker.monitoring.logs import log

MIN_IN_SYNC = "min.insync.replicas"
MAX_COMPACTION_LAG = "max.compaction.lag.ms"
REPLICAS_WITHOUT_AN_INPUT = 3


@dataclass(frozen=True)
class Replication:
    """How many copies a topic has, and how many of them must take a message."""

    replicas: int
    min_in_sync: int | None = None

    @classmethod
    def of(cls, cluster: Cluster, inputs: Mapping[str, Topic]) -> "Replication":
        """Takes the highest replica count and the highest `min.insync.replicas` among the inputs."""
        configs = [cluster.config(name) or {} for name in inputs]
        return cls(
            max((topic.replica_count for topic in inputs.values()), default=REPLICAS_WITHOUT_AN_INPUT),
            max((int(config[MIN_IN_SYNC]) for config in configs if MIN_IN_SYNC in config), default=None),
        )

    def choices(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Replica counts with their configurations, the best first. The broker's default is at least one."""
        for replicas in range(self.replicas, 1, -1):
            yield replicas, {MIN_IN_SYNC: str(min(self.min_in_sync, replicas))} if self.min_in_sync else {}
        yield BROKERS_DEFAULT, {}


def create_topic(
    cluster: Cluster, name: str, partitions: int, config: Mapping[str, str], replication: Replication
) -> None:
    """Creates a topic with the best settings that the cluster accepts.

    A cluster may have fewer brokers than the inputs', and a managed one keeps some settings to itself.
    """
    refusals: list[TopicSettingsRefused] = []
    for replicas, settings in _attempts(config, replication):
        try:
            cluster.create(name, partitions, settings, replicas=replicas)
        except TopicSettingsRefused as refusal:
            refusals.append(refusal)
            continue
        if refusals:
            log.warning(
                "the cluster refused a new topic's first settings", topic=name, reason=str(refusals[0])
            )
        log.info("created a topic", topic=name, partitions=partitions, replicas=replicas, config=settings)
        return
    raise refusals[-1]


def _attempts(config: Mapping[str, str], replication: Replication) -> list[tuple[int, dict[str, str]]]:
    omissions = ((), (MIN_IN_SYNC,), (MAX_COMPACTION_LAG,), (MIN_IN_SYNC, MAX_COMPACTION_LAG))
    attempts = []
    for (replicas, in_sync), omitted in product(replication.choices(), omissions):
        settings = {name: value for name, value in {**config, **in_sync}.items() if name not in omitted}
        if (replicas, settings) not in attempts:
            attempts.append((replicas, settings))
    return attempts
