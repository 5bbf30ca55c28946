"""Stops a worker whose input has gained a partition that an output with `partition: keep` lacks."""

from worker.delivery.checkpoint import Participant
from worker.engine.batch import Outcome
from worker.kafka.cluster import Cluster, Topic
from worker.records.errors import ServiceRefused, ServiceUnavailable


def require_partitions(topic: Topic, count: int) -> None:
    if topic.partition_count < count:
        raise ServiceRefused(
            f"topic {topic.name} is written with partition: keep, and has only {topic.partition_count} of "
            f"the input's {count} partitions; add partitions to it"
        )


class KeptPartitions(Participant):
    """Asks the broker again whenever a message needs a partition that its topic was not known to have."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._counts: dict[str, int] = {}

    def take_results(self, outcome: Outcome) -> None:
        for emitted in outcome.emitted:
            if emitted.partitions and (last := max(emitted.partitions)) >= self._counts.get(emitted.topic, 0):
                if not (topic := self._cluster.topics([emitted.topic]).get(emitted.topic)):
                    raise ServiceUnavailable(f"topic {emitted.topic} does not exist")
                require_partitions(topic, last + 1)
                self._counts[emitted.topic] = topic.partition_count
