"""Checks a pipeline's state topic, creates it, and resets what it holds."""

from collections.abc import Mapping
from contextlib import closing
from functools import partial

from worker.config.spec import Pipeline
from worker.delivery.checkpoint import Participant
from worker.delivery.interfaces import InputOffsets, Sink
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.delivery.sinks import TransactionalSink
from worker.delivery.state.restoring import committed_version
from worker.engine.batch import NOW, Emitted
from worker.jobs.new_topics import MAX_COMPACTION_LAG_MS
from worker.jobs.replication import MAX_COMPACTION_LAG, Replication, create_topic
from worker.kafka.cluster import Topic
from worker.kafka.errors import CannotContinue
from worker.kafka.offsets import Commits, partition_of
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, SettingsError
from worker.state.changelog import parse_key

# Compaction leaves the newest segment alone, and a restore reads all of that.
CONFIG = {
    "cleanup.policy": "compact",
    MAX_COMPACTION_LAG: str(MAX_COMPACTION_LAG_MS),
    "segment.bytes": str(64 << 20),
}


def check_state_topic(
    runtime: Runtime, pipeline: Pipeline, inputs: Mapping[str, Topic], *, create: bool
) -> dict[str, Limits]:
    """Raises ServiceRefused if the topic could lose state, or may not be used. Returns its limits."""
    if not (needs := pipeline.state_needs):
        return {}
    if runtime.settings.guarantee != "exactly-once":
        raise SettingsError(
            f"{pipeline.file} has state, which must commit with its results; "
            "remove TAILRACE_GUARANTEE, or set it to exactly-once"
        )
    cluster, name = runtime.output_cluster, pipeline.state_topic
    if create and not cluster.topics([name]):
        partitions = sum(topic.partition_count for topic in inputs.values()) if needs.is_partitioned else 1
        create_topic(cluster, name, partitions, CONFIG, Replication.of(runtime.input_cluster, inputs))
        cluster.wait_until_known({name: partitions})
    if not (topic := cluster.topics([name]).get(name)):
        raise ServiceRefused(
            f"the state topic {name} does not exist; create it with cleanup.policy=compact, "
            "or run with --create-topics"
        )
    topic.require("Read")
    topic.require("Write")
    if (config := cluster.config(name)) is None:
        raise ServiceRefused(
            f"the broker will not say whether the state topic {name} is compacted; "
            "grant DescribeConfigs on it"
        )
    if config["cleanup.policy"].strip() != "compact":
        raise ServiceRefused(
            f"the state topic {name} has the cleanup.policy {config['cleanup.policy']}, "
            "so it could lose state; set it to compact alone"
        )
    return {name: Limits.from_config(name, config)}


def check_state_is_wanted(runtime: Runtime, pipeline: Pipeline, commits: Commits) -> None:
    """Raises CannotContinue if the group has state, and the pipeline no longer has any step with state."""
    if (
        pipeline.state_needs
        or not commits
        or not all(committed_version(commits, [place]) for place in commits)
    ):
        return
    loss = f"group {pipeline.group} has state, and every step with state has been removed"
    if not runtime.settings.accept_data_loss:
        raise CannotContinue(
            f"{loss}. To go on without it, run with --accept-data-loss or TAILRACE_ACCEPT_DATA_LOSS=true "
            "until a record has been committed, and then delete the state topic"
        )
    log.warning("data loss accepted", loss=loss)


class StoppedWorkers(Participant):
    """Lets a replay write the state only while no worker owns it."""

    def __init__(self, runtime: Runtime, pipeline: Pipeline) -> None:
        reason = "a replay cannot change the state"
        self._check = partial(require_stopped_workers, runtime, pipeline, reason)
        self._check()

    def before_commit(self, sink: Sink, offsets: InputOffsets) -> None:
        """The state is in the transaction by now, so a worker that joins later waits for its end."""
        assert isinstance(sink, TransactionalSink)
        sink.flush()
        self._check()


def require_stopped_workers(runtime: Runtime, pipeline: Pipeline, reason: str) -> None:
    if runtime.retrier.retry(lambda: runtime.output_cluster.groups_with_members([pipeline.group])):
        raise CannotContinue(f"{reason}, since workers of group {pipeline.group} are running; stop them")


def reset_state(runtime: Runtime, pipeline: Pipeline) -> None:
    """Tombstones all of the state. Until new offsets are set, a worker finds the state lost."""
    cluster, retry, name = runtime.output_cluster, runtime.retrier.retry, pipeline.state_topic
    if not pipeline.state_needs or not (topic := retry(lambda: cluster.topics([name])).get(name)):
        return
    require_stopped_workers(runtime, pipeline, "nothing was committed")
    starts = retry(lambda: cluster.beginnings(topic.partitions))
    ends = retry(lambda: cluster.ends(topic.partitions, committed_only=False))
    is_live = {
        (record.key(), partition_of(record)[1]): record.value() is not None
        for records in scan(cluster, runtime.retrier, pipeline.group, starts, ends)
        for record in records
    }
    if not all(parse_key(key) for key, _ in is_live):
        raise CannotContinue(f"nothing was committed, since topic {name} holds messages that are not state")
    if not (live := [place for place, has_value in is_live.items() if has_value]):
        return
    (keys, partitions), size = zip(*live, strict=True), len(live)
    with closing(
        TransactionalSink(runtime, cluster, {name: Limits(name)}, f"{pipeline.group}::reset")
    ) as sink:
        sink.open(seconds=10)
        sink.send(Emitted(name, range(size), keys, [None] * size, [None] * size, [NOW] * size), partitions)
        sink.commit()
    log.info("the state was reset", topic=name)
