"""Checks the topics of encryption keys, and creates those that a pipeline writes."""

from collections.abc import Mapping

from worker.config.spec import Pipeline
from worker.delivery.encryption_keys import checked_key_topic, cluster_of
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.jobs.new_topics import MAX_COMPACTION_LAG_MS
from worker.jobs.replication import MAX_COMPACTION_LAG, Replication, create_topic
from worker.kafka.cluster import Topic

# Every worker reads the whole topic, so more partitions would gain nothing.
PARTITIONS = 1
CONFIG = {"cleanup.policy": "compact", MAX_COMPACTION_LAG: str(MAX_COMPACTION_LAG_MS)}


def check_key_topics(
    runtime: Runtime, pipeline: Pipeline, inputs: Mapping[str, Topic], *, create: bool
) -> dict[str, Limits]:
    """Returns the limits of the key topics that are written.

    Raises ServiceRefused if a key topic could lose keys, or may not be used.
    """
    limits = {}
    for use in sorted(pipeline.key_uses, reverse=True):
        cluster, name = cluster_of(runtime, use), use.topic
        if create and use.encrypts and not cluster.topics([name]):
            create_topic(cluster, name, PARTITIONS, CONFIG, Replication.of(runtime.input_cluster, inputs))
            cluster.wait_until_known({name: PARTITIONS})
        topic = checked_key_topic(cluster, name)
        if use.encrypts:
            topic.require("Write")
            limits[name] = Limits.from_config(name, cluster.config(name) or {})
    return limits
