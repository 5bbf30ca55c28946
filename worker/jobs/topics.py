"""Checks a pipeline's topics before anything is consumed, and creates those that it may."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from worker.config.spec import Pipeline
from worker.delivery.kept_partitions import require_partitions
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.jobs.encryption_key_topics import check_key_topics
from worker.jobs.new_topics import create_topics, is_created_compacted
from worker.jobs.output_topics import WrittenTopic, computed_topics, output_topics
from worker.jobs.state_topics import check_state_topic
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.offset_topics import provide_offset_topics
from worker.kafka.offsets import Partition
from worker.monitoring.logs import log
from worker.planning.checks import RECORDS_WOULD_LEAVE
from worker.planning.plan import Branch
from worker.planning.planner import plan
from worker.planning.services import Services
from worker.records.errors import ServiceRefused, SetupError


@dataclass(frozen=True)
class Topics:
    """A pipeline's topics, as the brokers describe them."""

    inputs: dict[str, Topic]
    outputs: dict[str, WrittenTopic]
    # The limits of each output, and of the topics of dead letters and of encryption keys.
    limits: dict[str, Limits]
    # The outputs with a computed topic whose topics are compacted, or will be once they are created.
    compacted_computed: frozenset[str] = frozenset()

    @property
    def input_partitions(self) -> list[Partition]:
        return partitions_of(self.inputs)

    @property
    def compacted(self) -> frozenset[str]:
        return frozenset(topic for topic, limits in self.limits.items() if limits.compacted)

    def needed_for(self, inputs: Collection[str]) -> set[str]:
        """The topics that are written, but for computed ones and those that only other inputs lead to."""
        return self.limits.keys() - {
            name
            for name, output in self.outputs.items()
            if output.is_computed
            or (name not in output.stated_as and not any(source in inputs for source in output.inputs))
        }


def check_topics(
    runtime: Runtime, pipeline: Pipeline, *, create: bool = False, known: Mapping[str, Limits] = {}
) -> Topics:
    """Describes the pipeline's topics, and raises ServiceRefused if one is missing or may not be used.

    Limits in `known` are not read again.
    """
    if runtime.has_second_cluster and pipeline.dead_letter and pipeline.dead_letter.include_record:
        raise SetupError(f"{pipeline.file}: {RECORDS_WOULD_LEAVE}")
    cluster, inputs = runtime.output_cluster, input_topics(runtime, pipeline)
    outputs = output_topics(pipeline, inputs) | computed_topics(runtime, pipeline, inputs)
    stated = {name: output.stated_compaction for name, output in outputs.items()}
    if pipeline.dead_letter:
        stated[pipeline.dead_letter.topic] = False
    if create and (missing := sorted(stated.keys() - cluster.topics(stated).keys())):
        create_topics(runtime, pipeline, inputs, outputs, missing)
    written = existing_topics(cluster, stated, "create it, or run with --create-topics")
    refuse_circles(runtime, pipeline, written)
    for topic in inputs.values():
        topic.require("Read")
    for topic in written.values():
        topic.require("Write")
    for name, output in outputs.items():
        for source in output.inputs if output.keeps_partitions else ():
            require_partitions(written[name], inputs[source].partition_count)
    limits = {name: known.get(name) or topic_limits(cluster, name, stated[name]) for name in stated}
    limits |= check_key_topics(runtime, pipeline, inputs, create=create)
    limits |= check_state_topic(runtime, pipeline, inputs, create=create)
    topics = Topics(inputs, outputs, limits)
    if pipeline.computes_topics:
        topics = replace(topics, compacted_computed=_compacted_computed(runtime, pipeline, topics, create))
    return topics


def _compacted_computed(runtime: Runtime, pipeline: Pipeline, topics: Topics, create: bool) -> frozenset[str]:
    """An output that does not state `compacted` follows its existing topics, or else its inputs."""

    def is_compacted(branch: Branch) -> bool:
        if branch.output.compacted is not None:
            return branch.output.compacted
        if existing := [
            name for name, output in topics.outputs.items() if branch.output.topic in output.stated_as
        ]:
            return any(topics.limits[name].compacted for name in existing)
        return create and is_created_compacted(runtime, pipeline, topics.inputs, branch)

    branches = plan(pipeline, Services()).branches
    return frozenset(branch.output.topic for branch in branches if branch.topic and is_compacted(branch))


def input_names(runtime: Runtime, pipeline: Pipeline) -> list[str]:
    if not pipeline.input.pattern:
        return pipeline.input.topics
    return pipeline.topic_names.inputs_among(runtime.input_cluster.topic_names())


def input_topics(runtime: Runtime, pipeline: Pipeline) -> dict[str, Topic]:
    """Returns the topics that the pattern takes now, or else the listed ones, which must exist."""
    cluster, names = runtime.input_cluster, input_names(runtime, pipeline)
    return cluster.topics(names) if pipeline.input.pattern else existing_topics(cluster, names)


def provide_for_offsets(
    runtime: Runtime, inputs: Mapping[str, Topic], *, validate_only: bool = False
) -> None:
    """Makes the topics that a second cluster stores the inputs' offsets under. Call it before committing."""
    if runtime.has_second_cluster:
        provide_offset_topics(runtime.output_cluster, inputs, validate_only=validate_only)


def refuse_circles(runtime: Runtime, pipeline: Pipeline, written: Mapping[str, Topic]) -> None:
    """Refuses a topic that is both read and written, because two addresses lead to one cluster.

    It compares the topics' ids, since two clusters may have one cluster id.
    """
    if runtime.has_second_cluster:
        for name, topic in runtime.input_cluster.topics(
            filter(pipeline.topic_names.is_input, written)
        ).items():
            if topic.id and topic.id == written[name].id:
                raise ServiceRefused(
                    f"topic {name} is both read and written, since TAILRACE_OUTPUT_BOOTSTRAP_SERVERS "
                    "leads to the input's cluster; correct it"
                )


def existing_topics(
    cluster: Cluster, names: Collection[str], cure: str = "create it, or correct its name"
) -> dict[str, Topic]:
    found = cluster.topics(names)
    if missing := [name for name in names if name not in found]:
        raise ServiceRefused(f"topic {', '.join(missing)} does not exist; {cure}")
    return found


def partitions_of(topics: Mapping[str, Topic]) -> list[Partition]:
    return [partition for topic in topics.values() for partition in topic.partitions]


def topic_limits(cluster: Cluster, topic: str, stated: bool | None) -> Limits:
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
