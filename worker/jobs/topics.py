"""Checks a pipeline's topics before anything is consumed, and creates those that it may."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from worker.config.spec import Pipeline
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.jobs.key_topics import check_key_topics
from worker.jobs.new_topics import create_topics
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.offsets import Partition
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused


@dataclass(frozen=True)
class Topics:
    input_partitions: list[Partition]
    # For each output, and the topics of dead letters and of keys.
    limits: dict[str, Limits]

    @property
    def compacted(self) -> frozenset[str]:
        return frozenset(topic for topic, limits in self.limits.items() if limits.compacted)


def check_topics(runtime: Runtime, pipeline: Pipeline, *, create: bool = False) -> Topics:
    """Raises ServiceRefused if a topic is missing or may not be used."""
    cluster, stated = runtime.output_cluster, _stated_compaction(pipeline)
    inputs = existing_topics(runtime.input_cluster, pipeline.input.topics)
    if create and (missing := sorted(stated.keys() - cluster.topics(stated).keys())):
        create_topics(runtime, pipeline, inputs, missing)
    written = existing_topics(cluster, stated, "create it, or run with --create-topics")
    for topic in inputs.values():
        topic.require("Read")
    for topic in written.values():
        topic.require("Write")
    limits = {name: _limits(cluster, name, stated[name]) for name in stated}
    return Topics(partitions_of(inputs), limits | check_key_topics(runtime, pipeline, create=create))


def existing_topics(
    cluster: Cluster, names: Collection[str], cure: str = "create it, or correct its name"
) -> dict[str, Topic]:
    found = cluster.topics(names)
    if missing := [name for name in names if name not in found]:
        raise ServiceRefused(f"topic {', '.join(missing)} does not exist; {cure}")
    return found


def partitions_of(topics: Mapping[str, Topic]) -> list[Partition]:
    return [partition for topic in topics.values() for partition in topic.partitions]


def _stated_compaction(pipeline: Pipeline) -> dict[str, bool | None]:
    """Each topic that the pipeline writes, and whether the file says that it is compacted."""
    stated: dict[str, bool | None] = {}
    for output in pipeline.outputs:
        if stated.get(output.topic) is None:
            stated[output.topic] = output.compacted
    if pipeline.dead_letter:
        stated[pipeline.dead_letter.topic] = False
    return stated


def _limits(cluster: Cluster, topic: str, stated: bool | None) -> Limits:
    config = cluster.config(topic)
    if config is None:
        if stated is None:
            raise ServiceRefused(
                f"the broker will not say whether topic {topic} is compacted; "
                "grant DescribeConfigs on it, or state `compacted` on its output"
            )
        return Limits(topic, compacted=stated)
    limits = Limits.from_config(topic, config)
    if stated is not None and stated != limits.compacted:
        policy = config.get("cleanup.policy")
        log.warning("the topic's cleanup policy is not what the pipeline expects", topic=topic, policy=policy)
    return limits
