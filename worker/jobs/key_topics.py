"""Checks the topics of encryption keys, and creates those that a pipeline writes."""

from worker.config.spec import Pipeline
from worker.delivery.key_topics import checked_key_topic, cluster_of
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.jobs.new_topics import MAX_COMPACTION_LAG_MS
from worker.monitoring.logs import log
from worker.records.errors import ServiceUnavailable

# Every worker reads all of the topic, so more would gain nothing.
PARTITIONS = 1
CONFIG = {"cleanup.policy": "compact", "max.compaction.lag.ms": str(MAX_COMPACTION_LAG_MS)}


def check_key_topics(runtime: Runtime, pipeline: Pipeline, *, create: bool) -> dict[str, Limits]:
    """Raises ServiceRefused if one could lose keys, or may not be used. Gives those that are written."""
    limits = {}
    for use in sorted(pipeline.key_uses, reverse=True):
        cluster, name = cluster_of(runtime, use), use.topic
        if create and use.encrypts and not cluster.topics([name]):
            cluster.create(name, PARTITIONS, CONFIG)
            log.info("created a topic", topic=name, partitions=PARTITIONS, config=CONFIG)
            if not cluster.topics([name]):
                raise ServiceUnavailable(f"the new topic {name} has not reached every broker yet")
        topic = checked_key_topic(cluster, name)
        if use.encrypts:
            topic.require("Write")
            limits[name] = Limits.from_config(name, cluster.config(name) or {})
    return limits
