"""Sends dead-lettered records through the pipeline again, exactly once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import msgspec
from confluent_kafka import TIMESTAMP_CREATE_TIME, Message

from worker.config.spec import Batching, Pipeline
from worker.delivery.dead_letters import GROUP_HEADER, TIMESTAMP_HEADER, Letter
from worker.delivery.interfaces import MicroBatch
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import records_at, scan
from worker.delivery.source import GroupSource
from worker.delivery.start_offsets import group_starts
from worker.delivery.transformer import PendingBatch
from worker.jobs.assembly import open_loop, transformer_for
from worker.jobs.services import open_engine
from worker.jobs.topics import Topics, check_topics
from worker.kafka.errors import CannotContinue
from worker.kafka.messages import read_headers
from worker.kafka.offsets import Commit, Offsets, Partition, offset_of, offsets_after, partition_of
from worker.monitoring.metrics import total
from worker.records.errors import SetupError

# Letters are small, and say nothing of the size of their records.
LETTERS_IN_A_BATCH = 200


@dataclass
class Replayed:
    passed: int = 0
    failed_again: int = 0
    # Places in the input, and places in the topic of dead letters.
    gone: set[tuple[str, int, int]] = field(default_factory=set)
    foreign: set[tuple[str, int, int]] = field(default_factory=set)


class _Originals:
    """Finds the record that a letter is about."""

    def __init__(self, runtime: Runtime, pipeline: Pipeline, topics: Topics, report: Replayed) -> None:
        self._runtime = runtime
        self._pipeline = pipeline
        self._partitions = set(topics.input_partitions)
        self._report = report

    def of(self, messages: Sequence[Message]) -> MicroBatch:
        letters = list(self._ours(messages))
        wanted: dict[Partition, set[int]] = defaultdict(set)
        for _, letter, _ in letters:
            if letter.value is msgspec.UNSET and (letter.topic, letter.partition) in self._partitions:
                wanted[letter.topic, letter.partition].add(letter.offset)
        found = records_at(self._runtime.input_cluster, self._runtime.waiter, self._pipeline.group, wanted)
        reading = MicroBatch()
        for message, letter, stamp in letters:
            place = (letter.topic, letter.partition, letter.offset)
            record = found.get(place) if letter.value is msgspec.UNSET else _quoted(letter)
            if record is None or stamp not in (None, b"%d" % record.timestamp()[1]):
                self._report.gone.add(place)
            else:
                reading.records.append(record)
                reading.receipts.append(message)
        return reading

    def _ours(self, messages: Sequence[Message]) -> Iterator[tuple[Message, Letter, bytes | None]]:
        """Each with its record's timestamp."""
        group = self._pipeline.group.encode()
        for message, headers in zip(messages, read_headers(messages)[0], strict=True):
            try:
                letter = msgspec.json.decode(message.value() or b"", type=Letter)
            except (msgspec.DecodeError, ValueError, RecursionError):
                letter = None
            named = dict(headers or ())
            is_ours = named.get(GROUP_HEADER, group) == group
            if letter and is_ours and letter.topic in self._pipeline.input.topics:
                yield message, letter, named.get(TIMESTAMP_HEADER)
            else:
                self._report.foreign.add((*partition_of(message), offset_of(message)))


def _quoted(letter: Letter) -> Message:
    return Message(
        topic=letter.topic,
        partition=letter.partition,
        offset=letter.offset,
        key=None if letter.key is msgspec.UNSET else letter.key,
        value=None if letter.value is msgspec.UNSET else letter.value,
        headers=[(header.name, header.value) for header in letter.headers or ()] or None,
        timestamp=(TIMESTAMP_CREATE_TIME, letter.timestamp or 0),
    )


class _LetterSource(GroupSource):
    """Reads letters and hands on their records. What fails again lands past `ends`, for the next replay."""

    def __init__(
        self, runtime: Runtime, group: str, topic: str, ends: Offsets, originals: _Originals
    ) -> None:
        super().__init__(
            runtime,
            runtime.output_cluster,
            group,
            [topic],
            Batching.model_construct(max_records=LETTERS_IN_A_BATCH),
        )
        self._ends = ends
        self._originals = originals

    def read(self, max_records: int) -> MicroBatch:
        batch, ends = super().read(max_records), self._ends
        due = [each for each in batch.records if offset_of(each) < ends.get(partition_of(each), 0)]
        reached = offsets_after(batch.records)
        for partition, end in batch.ends.items():
            reached[partition] = max(end.offset, reached.get(partition, 0))
        batch.ends = {each: Commit(min(offset, ends.get(each, 0))) for each, offset in reached.items()}
        originals = self._originals.of(due)
        batch.records, batch.receipts = originals.records, originals.receipts
        return batch


def replay_letters(runtime: Runtime, pipeline: Pipeline, *, dry_run: bool) -> Replayed:
    if not pipeline.dead_letter:
        raise SetupError(
            f"{pipeline.file}: there are no dead letters to replay; the pipeline has no dead_letter"
        )
    runtime.settings.secret(required=pipeline.needs_secret)
    cluster, topic, group = runtime.input_cluster, pipeline.dead_letter.topic, f"{pipeline.group}::replay"
    topics = runtime.waiter.retry(lambda: check_topics(cluster, runtime.waiter, pipeline))
    if compacted := [
        each.topic for each in pipeline.outputs if each.compacted or each.topic in topics.compacted
    ]:
        raise CannotContinue(
            f"{', '.join(compacted)} is compacted, where a late record could bury a newer one or "
            "bring back an erased one. Nothing was replayed: send the record to the input again"
        )
    partitions = runtime.waiter.retry(lambda: cluster.topics([topic]))[topic].partitions
    ends = runtime.waiter.retry(lambda: cluster.ends(partitions))
    report = Replayed()
    originals = _Originals(runtime, pipeline, topics, report)
    if dry_run:
        starts = group_starts(runtime, cluster, group, partitions)
        _rehearse(
            runtime, pipeline, topics, originals, scan(cluster, runtime.waiter, group, starts, ends), report
        )
        return report
    source = _LetterSource(runtime, group, topic, ends, originals)
    with open_loop(runtime, pipeline, source, topics.limits) as loop:
        loop.run(finished=lambda: source.has_passed(ends))
    report.failed_again = total(runtime.metrics.failed)
    report.passed = total(runtime.metrics.consumed) - report.failed_again
    return report


def _rehearse(
    runtime: Runtime,
    pipeline: Pipeline,
    topics: Topics,
    originals: _Originals,
    letters: Iterator[list[Message]],
    report: Replayed,
) -> None:
    with open_engine(runtime, pipeline, rehearsal=True) as engine:
        route = transformer_for(runtime, engine, topics.limits)
        for messages in letters:
            records = originals.of(messages).records
            pending, done, failures = PendingBatch(route, records), 0, 0
            while done < len(records):
                outcome = pending.outcome(range(done, len(records)))
                done, failures = done + outcome.done, failures + len(outcome.failures)
            report.passed += len(records) - failures
            report.failed_again += failures
