"""What the parts of one running command share: settings, Kafka clusters, metrics, health and retries."""

import time
from collections.abc import Sequence

from worker.config.settings import Settings
from worker.delivery.interfaces import Clock
from worker.delivery.retrying import Retrier
from worker.kafka.clients import Clients
from worker.kafka.cluster import Cluster
from worker.kafka.consumer import GroupConsumer
from worker.kafka.offset_topics import SecondClusterConsumer
from worker.kafka.sole_reader import SoleReader
from worker.monitoring.health import Health
from worker.monitoring.metrics import Metrics


class Runtime:
    """A command's settings, clusters, metrics, health and retrier. Making one connects to nothing."""

    def __init__(self, settings: Settings, clock: Clock = time, cluster: Cluster | None = None) -> None:
        self.settings = settings
        debug = settings.log_level == "debug"
        # The cluster of the inputs and the lookups' topics.
        self.input_cluster = cluster or Cluster(Clients(settings.kafka_properties(), debug=debug))
        # The output cluster has the outputs, the dead letters, the transactions and the consumer groups.
        second = settings.output_kafka_properties()
        self.output_cluster = Cluster(Clients(second, debug=debug)) if second else self.input_cluster
        self.has_second_cluster = bool(second)
        self.metrics = Metrics()
        self.health = Health(settings.stall_seconds, clock.monotonic)
        self.retrier = Retrier(self.health, clock, self._raise_if_rejected)

    def consumer(
        self,
        cluster: Cluster,
        group: str,
        topics: Sequence[str] = (),
        *,
        spreads: bool = False,
        election_topic: str | None = None,
    ) -> GroupConsumer:
        """Makes a consumer for topics of `cluster`. Its group lives in the output cluster."""
        if election_topic:
            return SoleReader(cluster, self.output_cluster, group, topics, election_topic)
        if self.has_second_cluster and cluster is self.input_cluster:
            return SecondClusterConsumer(cluster, self.output_cluster, group, topics, spreads=spreads)
        return GroupConsumer(cluster, group, topics, spreads=spreads)

    def _raise_if_rejected(self) -> None:
        for cluster in (self.input_cluster, self.output_cluster):
            cluster.clients.raise_if_rejected()
