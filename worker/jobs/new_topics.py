"""Creates the topics that a pipeline writes, so that they keep what their inputs keep."""

from collections.abc import Mapping

from worker.config.spec import Pipeline
from worker.delivery.runtime import Runtime
from worker.kafka.cluster import Topic
from worker.monitoring.logs import log
from worker.records.errors import ServiceUnavailable

# Left at the broker's default, which is for ever, an erased record could outlive its tombstone indefinitely.
COMPACTED_CONFIG = {"cleanup.policy": "compact", "max.compaction.lag.ms": str(24 * 60 * 60 * 1000)}


def create_topics(
    runtime: Runtime, pipeline: Pipeline, inputs: Mapping[str, Topic], names: list[str]
) -> None:
    cluster, partitions = runtime.output_cluster, max(each.partition_count for each in inputs.values())
    compacted = {each.topic for each in pipeline.outputs if each.compacted}
    for name in names:
        cluster.create(name, partitions, COMPACTED_CONFIG if name in compacted else {})
        log.info("created a topic", topic=name, partitions=partitions, compacted=name in compacted)

    def check_known() -> None:
        if len(cluster.topics(names)) < len(names):
            raise ServiceUnavailable("the new topics have not reached every broker yet")

    runtime.waiter.retry(check_known)
