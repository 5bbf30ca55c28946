"""Runs librdkafka's mock cluster, which needs no Java and no Docker, but does not isolate transactions."""

from collections.abc import Iterable

from confluent_kafka import Producer

from worker.kafka.clients import Clients
from worker.kafka.cluster import Cluster, Topic


class MockCluster(Cluster):
    """A mock cluster that lives as long as its producer. It lacks admin calls, so this class answers them."""

    def __init__(self, topics: Iterable[str]) -> None:
        self.producer = Producer({"test.mock.num.brokers": 1, "compression.type": "lz4", "log_level": 0})
        self._topics = {}
        for name in topics:
            found = self.producer.list_topics(name, timeout=10)  # Asking for a topic makes it.
            self._topics[name] = Topic(name, len(found.topics[name].partitions), None)
        [broker] = found.brokers.values()
        address = f"{broker.host}:{broker.port}"
        # Its transaction markers have no checksum.
        super().__init__(
            Clients({"bootstrap.servers": address, "group.protocol": "consumer", "check.crcs": "false"})
        )

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        return {name: self._topics[name] for name in names}

    def config(self, topic: str) -> dict[str, str]:
        return {}

    def round_trip(self) -> float:
        return 0
