"""A replay from start to finish."""

from collections.abc import Iterable
from typing import NamedTuple

from confluent_kafka import Message

from worker.config.spec import Pipeline
from worker.delivery.key_topics import open_keys
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.delivery.start_offsets import group_commits, group_starts, input_commits
from worker.delivery.transformer import PendingBatch
from worker.jobs.assembly import open_loop, transformer_for
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.open_transactions import wait_for_open_transactions
from worker.jobs.replay.letters import LetterSource, OriginalRecords, Place
from worker.jobs.replay.progress import LetterLog, ProgressSink
from worker.jobs.services import open_engine
from worker.jobs.topics import Topics, check_topics
from worker.kafka.errors import CannotContinue
from worker.records.errors import SetupError


class ReplayReport(NamedTuple):
    passed: int
    failed_again: int
    gone: list[Place]  # The records that the input no longer has.
    foreign: int  # The messages that are not this pipeline's letters.


def replay_letters(runtime: Runtime, pipeline: Pipeline, *, dry_run: bool) -> ReplayReport:
    if not pipeline.dead_letter:
        raise SetupError(
            f"{pipeline.file}: there are no dead letters to replay; the pipeline has no dead_letter"
        )
    cluster, waiter, topic = runtime.output_cluster, runtime.waiter, pipeline.dead_letter.topic
    secret = SecretGuard(runtime.settings, pipeline)
    topics = waiter.retry(lambda: check_topics(runtime, pipeline))
    secret.check(input_commits(runtime, pipeline.group, topics.input_partitions))
    _refuse_compacted_outputs(pipeline, topics)

    # The group says where to start. Once Kafka has forgotten it, the headers among the letters do.
    group = f"{pipeline.group}::replay"
    partitions = waiter.retry(lambda: cluster.topics([topic]))[topic].partitions
    if not (has_offsets := bool(group_commits(runtime, cluster, group, partitions))):
        wait_for_open_transactions(cluster, waiter, partitions)
    beginnings, ends = waiter.retry(lambda: (cluster.beginnings(partitions), cluster.ends(partitions)))
    log = LetterLog(pipeline, ends, scan(cluster, waiter, group, beginnings, ends))
    starts = {each: max(first, log.replayed.get(each, 0)) for each, first in beginnings.items()}

    originals = OriginalRecords(runtime, pipeline, topics.input_partitions)
    if dry_run:
        starts = group_starts(runtime, cluster, group, partitions) if has_offsets else starts
        letters = scan(cluster, waiter, group, starts, ends)
        passed, failed = _dry_run(runtime, pipeline, topics, originals, letters)
    else:
        source = LetterSource(runtime, group, ends, originals)
        sink = ProgressSink(runtime, source, log, topics.limits[topic])
        with open_loop(runtime, pipeline, source, topics.limits, sink.around, list(topics.inputs)) as loop:
            source.start_new_topics_at(starts)
            loop.run(finished=lambda: source.has_passed(ends))
            sink.finish()
        passed, failed = sink.letters - sink.failed_again - len(originals.gone), sink.failed_again
    return ReplayReport(passed, failed, sorted(set(originals.gone.values())), len(originals.foreign))


def _refuse_compacted_outputs(pipeline: Pipeline, topics: Topics) -> None:
    if names := [
        name for name, each in topics.outputs.items() if each.stated_compaction or name in topics.compacted
    ]:
        raise CannotContinue(
            f"{', '.join(names)} is compacted, where a late record could bury a newer one or "
            "bring back an erased one. Nothing was replayed: send the record to the input again"
        )


def _dry_run(
    runtime: Runtime,
    pipeline: Pipeline,
    topics: Topics,
    originals: OriginalRecords,
    letters: Iterable[list[Message]],
) -> tuple[int, int]:
    """How many records would pass, and how many would fail again."""
    total = failed = 0
    with (
        open_keys(runtime, pipeline) as keys,
        open_engine(runtime, pipeline, read_only=True, keys=keys) as engine,
    ):
        transformer = transformer_for(runtime, engine, topics.limits)
        for messages in letters:
            records = originals.of(messages).records
            pending, rows = PendingBatch(transformer, records), range(len(records))
            total += len(rows)
            while rows:
                outcome = pending.outcome(rows)
                failed, rows = failed + len(outcome.failures), rows[outcome.done :]
    return total - failed, failed
