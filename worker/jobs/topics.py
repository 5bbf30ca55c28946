"""Checks a pipeline's topics before anything is consumed, and creates those that it may."""

from dataclasses import dataclass

from worker.config.spec import Pipeline
from worker.delivery.limits import Limits
from worker.delivery.waiting import Waiter
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.offsets import Partition
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, ServiceUnavailable

# Left at the broker's default, which is for ever, an erased record could outlive its tombstone indefinitely.
COMPACTED_CONFIG = {"cleanup.policy": "compact", "max.compaction.lag.ms": str(24 * 60 * 60 * 1000)}


@dataclass(frozen=True)
class Topics:
    input_partitions: list[Partition]
    # For each output, and the topic of dead letters.
    limits: dict[str, Limits]

    @property
    def compacted(self) -> frozenset[str]:
        return frozenset(topic for topic, limits in self.limits.items() if limits.compacted)


def check_topics(cluster: Cluster, waiter: Waiter, pipeline: Pipeline, *, create: bool = False) -> Topics:
    """Raises ServiceRefused if a topic is missing or may not be used."""
    stated = _stated_compaction(pipeline)
    found = cluster.topics([*pipeline.input.topics, *stated])
    if missing := [name for name in pipeline.input.topics if name not in found]:
        raise ServiceRefused(
            f"input topic {', '.join(missing)} does not exist; create it, or correct its name"
        )
    if missing := [name for name in stated if name not in found]:
        if not create:
            raise ServiceRefused(
                f"topic {', '.join(missing)} does not exist; create it, or run with --create-topics"
            )
        partitions = max(found[name].partition_count for name in pipeline.input.topics)
        for name in missing:
            cluster.create(name, partitions, COMPACTED_CONFIG if stated[name] else {})
            log.info("created a topic", topic=name, partitions=partitions, compacted=bool(stated[name]))
        found |= waiter.retry(lambda: _new_topics(cluster, missing))

    for name in pipeline.input.topics:
        found[name].require("Read")
    for name in stated:
        found[name].require("Write")
    return Topics(
        [partition for name in pipeline.input.topics for partition in found[name].partitions],
        {name: _limits(cluster, name, compacted) for name, compacted in stated.items()},
    )


def _new_topics(cluster: Cluster, names: list[str]) -> dict[str, Topic]:
    found = cluster.topics(names)
    if len(found) < len(names):
        raise ServiceUnavailable("the new topics have not reached every broker yet")
    return found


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
