"""Runs a replay: sends the records of dead letters through the pipeline again, and counts the results."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

from confluent_kafka import Message

from worker.config.spec import Pipeline
from worker.delivery.encryption_keys import open_keys
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.delivery.start_offsets import group_commits, group_starts, input_commits
from worker.delivery.transformer import PendingBatch, Transformer
from worker.jobs.computed_topics import ExistingTopics
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.loop_setup import open_loop, transformer_for
from worker.jobs.open_transactions import wait_for_open_transactions
from worker.jobs.replay.letters import LetterSource, OriginalRecords, Place
from worker.jobs.replay.newer import NewerRecords
from worker.jobs.replay.progress import LetterLog, ReplayProgress
from worker.jobs.services import open_engine
from worker.jobs.state_topics import StoppedWorkers
from worker.jobs.topics import Topics, check_topics
from worker.kafka.offsets import Commit
from worker.records.errors import SetupError


class ReplayReport(NamedTuple):
    passed: int  # Without the records that were skipped in all their outputs.
    failed_again: int
    gone: list[Place]  # The records that the input no longer has.
    foreign: int  # The messages that are not this pipeline's letters.
    skipped: int  # The records that a compacted output did not get, since their key has a newer one.
    results: int = 0  # The letters for an aggregate's results.


def replay_letters(runtime: Runtime, pipeline: Pipeline, *, dry_run: bool) -> ReplayReport:
    if not pipeline.dead_letter:
        raise SetupError(
            f"{pipeline.file}: there are no dead letters to replay; the pipeline has no dead_letter"
        )
    cluster, retrier, topic = runtime.output_cluster, runtime.retrier, pipeline.dead_letter.topic
    secret = SecretGuard(runtime.settings, pipeline)
    topics = retrier.retry(lambda: check_topics(runtime, pipeline))
    guards = [StoppedWorkers(runtime, pipeline)] if pipeline.state_needs and not dry_run else []
    secret.check(commits := input_commits(runtime, pipeline.group, topics.input_partitions))

    # The group's offsets say where to start. Once Kafka has forgotten them, the progress headers do.
    group = f"{pipeline.group}::replay"
    partitions = retrier.retry(lambda: cluster.topics([topic]))[topic].partitions
    if not (has_offsets := bool(group_commits(runtime, cluster, group, partitions))):
        wait_for_open_transactions(cluster, retrier, partitions)
    beginnings, ends = retrier.retry(lambda: (cluster.beginnings(partitions), cluster.ends(partitions)))
    log = LetterLog(pipeline, ends, scan(cluster, retrier, group, beginnings, ends))
    starts = {
        partition: max(first, log.replayed.get(partition, 0)) for partition, first in beginnings.items()
    }

    unread = group_starts(runtime, cluster, group, partitions) if has_offsets else starts
    originals = OriginalRecords(runtime, pipeline, topics.input_partitions)
    records = (originals.of(letters).records for letters in scan(cluster, retrier, group, unread, ends))
    compacted = {name for name, written in topics.outputs.items() if written.stated_compaction} | (
        topics.compacted - {topic, pipeline.state_topic}
    )
    with ExitStack() as stack:
        newer = None
        if dry_run or compacted:
            transformer = stack.enter_context(_read_only(runtime, pipeline, topics))
        if compacted:
            newer = NewerRecords(runtime, transformer, topics, compacted)
            newer.expect(
                originals.of(letters).records for letters in scan(cluster, retrier, group, unread, ends)
            )
        only_newest = newer.filter if newer else None
        if dry_run:
            passed, failed = _dry_run(replace(transformer, filter=only_newest), records)
        else:
            source = LetterSource(runtime, group, ends, originals)
            were_overtaken = newer.were_overtaken if newer else lambda: False
            progress = ReplayProgress(runtime, source, log, topics.limits[topic], were_overtaken)
            inputs = list(topics.inputs)
            with open_loop(
                runtime,
                pipeline,
                source,
                topics.limits,
                [*guards, progress],
                inputs,
                only_newest,
                ExistingTopics(topics),
                input_offsets=dict.fromkeys(topics.input_partitions, Commit(0)) | commits,
            ) as loop:
                source.start_new_topics_at(starts)
                loop.run(finished=lambda: source.has_passed(ends))
                progress.finish(loop.sink)
            failed = progress.failed_again
            passed = progress.letters - failed - len(originals.gone)
    gone = sorted(set(originals.gone.values()))
    skipped, unsent = (len(newer.skipped), len(newer.unsent)) if newer else (0, 0)
    return ReplayReport(
        max(0, passed - unsent), failed, gone, len(originals.foreign), skipped, len(originals.results)
    )


@contextmanager
def _read_only(runtime: Runtime, pipeline: Pipeline, topics: Topics) -> Iterator[Transformer]:
    with (
        open_keys(runtime, pipeline) as keys,
        open_engine(
            runtime, pipeline, topics.compacted, read_only=True, keys=keys, topics=ExistingTopics(topics)
        ) as engine,
    ):
        engine.use_topics(list(topics.inputs))
        yield transformer_for(runtime, engine, topics.limits)


def _dry_run(transformer: Transformer, batches: Iterable[list[Message]]) -> tuple[int, int]:
    """How many records would pass, and how many would fail again."""
    total = failed = 0
    for records in batches:
        pending, rows = PendingBatch(transformer, records), range(len(records))
        total += len(rows)
        while rows:
            outcome = pending.outcome(rows)
            failed, rows = failed + len(outcome.failures), rows[outcome.done :]
    return total - failed, failed
