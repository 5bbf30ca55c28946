"""Checks a consumer group's offsets, sets where a new group starts, and moves the offsets on request."""

from collections.abc import Collection
from contextlib import closing
from typing import NamedTuple

from worker.config.spec import Pipeline
from worker.config.start import epoch_ms
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.delivery.source import GroupSource
from worker.delivery.start_offsets import TOPIC_ID, input_commits
from worker.delivery.state.restoring import STATE_VERSION
from worker.jobs.digest_history import DIGESTS, DigestHistory
from worker.jobs.fingerprints import CURRENT, EARLIER, SecretGuard, as_metadata, stored
from worker.jobs.lost_encryption_keys import check_key_topic_ids
from worker.jobs.output_topics import output_topics
from worker.jobs.state_topics import check_state_is_wanted, reset_state
from worker.jobs.topics import Topics, input_topics, partitions_of, provide_for_offsets
from worker.kafka.errors import CannotContinue
from worker.kafka.offsets import Commit, Commits, Offsets, Partition, offsets_of
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused


class PartitionOffsets(NamedTuple):
    """A row of what `tailrace offsets` prints."""

    topic: str
    partition: int
    offset: int | None
    end: int
    lag: int | None
    new_offset: int | None


def check_group(runtime: Runtime, pipeline: Pipeline, topics: Topics, secret: SecretGuard) -> Commits:
    """Returns the group's commits.

    Raises CannotContinue if the group ran under another secret, or has lost its offsets or its keys.
    """

    def commits() -> Commits:
        return input_commits(runtime, pipeline.group, topics.input_partitions)

    if not topics.inputs:
        return {}
    if not (found := commits()) and (output := _output_with_results(runtime, pipeline, topics.outputs)):  # noqa: SIM102
        # A worker that started beside this one may have committed its first batch since.
        if not (found := commits()):
            raise CannotContinue(
                f"group {pipeline.group} has no offsets, but {output} already holds records. Kafka forgets "
                "a group that is idle for seven days, and starting anew could repeat or skip records. "
                f"Choose where to start with `tailrace offsets {pipeline.file} --to earliest --yes`, or "
                "with `latest` or an ISO time in place of `earliest`"
            )
    secret.check(found)
    check_key_topic_ids(runtime, pipeline, found)
    check_state_is_wanted(runtime, pipeline, found)
    return found


def commit_start(runtime: Runtime, pipeline: Pipeline, topics: Topics, source: GroupSource) -> None:
    """Applies `input.start` to the topics in which the group has no offsets."""
    partitions = topics.input_partitions
    if pipeline.input.pattern and input_commits(runtime, pipeline.group, partitions):
        return  # The topics without offsets have appeared since the group started.
    outputs = runtime.output_cluster.topics(topics.outputs).values()
    # In these cases `check_group` would take what a crash in the first batch leaves for results.
    crash_leaves_records = runtime.settings.guarantee == "at-least-once" or not all(
        "READ" in (topic.operations or ()) for topic in outputs
    )
    if pipeline.input.start != "earliest" or crash_leaves_records:
        source.start_new_topics_at(_offsets_at(runtime, pipeline, partitions, pipeline.input.start))


def move_offsets(
    runtime: Runtime, pipeline: Pipeline, to: str | None, *, accept_secret: bool, commit: bool
) -> list[PartitionOffsets]:
    """Returns each partition's offset, and where `to` would move it. Nothing changes unless `commit`."""
    retry = runtime.retrier.retry
    secret = SecretGuard(runtime.settings, pipeline, required=accept_secret)
    topics = retry(lambda: input_topics(runtime, pipeline))
    if not topics:
        raise CannotContinue(f"no topic matches {pipeline.input.pattern}, so there are no offsets")
    partitions = partitions_of(topics)
    old = input_commits(runtime, pipeline.group, partitions)
    moved = retry(lambda: _offsets_at(runtime, pipeline, partitions, to)) if to else {}
    ends = retry(lambda: runtime.input_cluster.ends(partitions))
    if commit:
        remembered = retry(lambda: _secret_metadata(runtime, pipeline, topics, old, secret, accept_secret))
        remembered |= retry(lambda: _digest_metadata(runtime, pipeline, topics, old))
        new, replaced = {}, (CURRENT, EARLIER, DIGESTS, *([STATE_VERSION] if moved else ()))
        for partition in moved or old:
            at = old.get(partition, Commit(0))
            if moved:
                at = Commit(moved[partition], None, {**at.metadata, TOPIC_ID: topics[partition[0]].id or ""})
            others = {name: text for name, text in at.metadata.items() if name not in replaced}
            new[partition] = at._replace(metadata=others | remembered)
        retry(lambda: provide_for_offsets(runtime, topics))
        if moved:
            reset_state(runtime, pipeline)
        _commit(runtime, pipeline.group, new)
    offsets = offsets_of(old)
    lags = {partition: max(0, ends[partition] - offset) for partition, offset in offsets.items()}
    return [
        PartitionOffsets(
            *partition, offsets.get(partition), ends[partition], lags.get(partition), moved.get(partition)
        )
        for partition in partitions
    ]


def _commit(runtime: Runtime, group: str, commits: Commits) -> None:
    if not commits:
        raise CannotContinue(f"group {group} has no offsets yet; add --to earliest, latest or an ISO time")
    with closing(runtime.consumer(runtime.input_cluster, group)) as consumer:
        if not runtime.retrier.retry(lambda: consumer.commit_if_idle(commits)):
            raise CannotContinue(
                f"nothing was committed, since workers of group {group} are running; stop them"
            )


def _secret_metadata(
    runtime: Runtime,
    pipeline: Pipeline,
    inputs: Collection[str],
    old: Commits,
    secret: SecretGuard,
    accept: bool,
) -> dict[str, str]:
    current, earlier = stored(old, CURRENT), stored(old, EARLIER)
    if accept:
        return as_metadata(
            secret.ours,
            current | earlier
            if _output_with_results(runtime, pipeline, output_topics(pipeline, inputs))
            else set(),
        )
    if current and secret.ours - current:
        log.warning("the offsets stay with the secret that they had; to change it, add --accept-secret")
    return as_metadata(current or secret.ours, earlier)


def _digest_metadata(
    runtime: Runtime, pipeline: Pipeline, inputs: Collection[str], old: Commits
) -> dict[str, str]:
    """The history of the published digests, which starts anew with empty outputs."""
    history = DigestHistory(old)
    if not (history or pipeline.needs_secret):
        return {}
    if not _output_with_results(runtime, pipeline, output_topics(pipeline, inputs)):
        return dict(history) if pipeline.computes_topics else {}
    if not stored(old, CURRENT) and pipeline.needs_secret:
        history.note_unrecorded()
    return dict(history)


def _offsets_at(runtime: Runtime, pipeline: Pipeline, partitions: list[Partition], start: str) -> Offsets:
    cluster = runtime.input_cluster
    if start == "earliest":
        return cluster.beginnings(partitions)
    if start == "latest":
        return cluster.ends(partitions)
    return cluster.offsets_at(partitions, epoch_ms(start, pipeline.timezone))


def _output_with_results(runtime: Runtime, pipeline: Pipeline, outputs: Collection[str]) -> str | None:
    """Finds an output that holds a committed record.

    It reads, since aborted records and markers have offsets too.
    """
    cluster = runtime.output_cluster
    for name, topic in cluster.topics(outputs).items():
        starts, ends = cluster.beginnings(topic.partitions), cluster.ends(topic.partitions)
        try:
            if any(scan(cluster, runtime.retrier, pipeline.group, starts, ends)):
                return name
        except ServiceRefused:  # A worker need not have the permission to read its outputs.
            return name
    return None
