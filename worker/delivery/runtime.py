"""What the parts of one running command share."""

import time

from worker.config.settings import Settings
from worker.delivery.interfaces import Clock
from worker.delivery.waiting import Waiter
from worker.kafka.clients import Clients
from worker.kafka.cluster import Cluster
from worker.monitoring.health import Health
from worker.monitoring.metrics import Metrics


class Runtime:
    """Its settings, clusters, metrics and health, and its way to wait. Making one connects to nothing."""

    def __init__(self, settings: Settings, clock: Clock = time, cluster: Cluster | None = None) -> None:
        self.settings = settings
        debug = settings.log_level == "debug"
        # Of the inputs and the lookups' topics.
        self.input_cluster = cluster or Cluster(Clients(settings.kafka_properties(), debug=debug))
        # Of the outputs, the dead letters and the transactions.
        self.output_cluster = self.input_cluster
        self.metrics = Metrics()
        self.health = Health(settings.stall_seconds, clock.monotonic)
        self.waiter = Waiter(self.health, clock, self._raise_if_rejected)

    def _raise_if_rejected(self) -> None:
        for cluster in (self.input_cluster, self.output_cluster):
            cluster.clients.raise_if_rejected()
