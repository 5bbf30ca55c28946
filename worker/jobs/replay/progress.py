"""Stores a replay's progress in headers in the dead letter topic, where it lasts as long as the letters.

Kafka forgets an idle consumer group after a week, and a replay's group is idle nearly always.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import Message, murmur2

from worker.config.spec import Pipeline
from worker.delivery.checkpoint import Participant
from worker.delivery.dead_letters import GROUP_HEADER
from worker.delivery.interfaces import InputOffsets, Sink
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.delivery.source import GroupSource
from worker.delivery.start_offsets import group_commits
from worker.engine.batch import NOW, Emitted, Headers, Outcome
from worker.jobs.replay.letters import REPLAYED_HEADER, own_letter
from worker.kafka.errors import Aborted, InDoubt, MessageRefused
from worker.kafka.messages import read_headers
from worker.kafka.offsets import Offsets, Partition, offset_of, offsets_of, partition_of


class LetterLog:
    """Where a pipeline's letters lie in their topic, and how far its headers say they are replayed."""

    def __init__(self, pipeline: Pipeline, ends: Offsets, contents: Iterable[list[Message]]) -> None:
        self.group = pipeline.group.encode()
        self.ends = ends
        self.replayed: Offsets = {}
        self._offsets: dict[Partition, list[int]] = defaultdict(list)
        for messages in contents:
            for message, headers in zip(messages, read_headers(messages)[0], strict=True):
                partition, named = partition_of(message), dict(headers or ())
                if own_letter(pipeline, message, headers):
                    self._offsets[partition].append(offset_of(message))
                if (
                    named.get(GROUP_HEADER) == self.group
                    and (text := named.get(REPLAYED_HEADER) or b"").isdigit()
                ):
                    self.replayed[partition] = max(int(text), self.replayed.get(partition, 0))

    def count(self, partition: Partition, start: int, end: int) -> int:
        """Counts the pipeline's dead letters from `start` to before `end`."""
        offsets = self._offsets[partition]
        return max(0, bisect_left(offsets, end) - bisect_left(offsets, start))


class _Attempt(NamedTuple):
    """What one commit holds."""

    offsets: Offsets
    letters: int
    failed_again: int


class ReplayProgress(Participant):
    """Adds the replay's progress to each transaction, and counts the letters that are committed."""

    def __init__(
        self,
        runtime: Runtime,
        source: GroupSource,
        log: LetterLog,
        topic: Limits,
        were_overtaken: Callable[[], bool],
    ) -> None:
        self._were_overtaken = were_overtaken
        self._runtime = runtime
        self._source = source
        self._log = log
        self._topic = topic
        # New dead letters wait for the commit, since one may have to carry the progress header.
        self._new_letters: list[Emitted] = []
        self._attempt: _Attempt | None = None
        self.letters = self.failed_again = 0

    def take_results(self, outcome: Outcome) -> None:
        letters = self._topic.topic
        self._new_letters += [emitted for emitted in outcome.emitted if emitted.topic == letters]
        outcome.emitted = [emitted for emitted in outcome.emitted if emitted.topic != letters]

    def before_commit(self, sink: Sink, offsets: InputOffsets) -> None:
        reached, starts = offsets_of(offsets.commits), self._source.positions
        new_letters, self._new_letters = self._new_letters, []
        self._send_progress(sink, reached, new_letters)
        if isinstance(sink, TransactionalSink):
            sink.flush()
        # A worker that wrote a key before the flush has read its record before that, so it shows now.
        if self._were_overtaken():
            raise Aborted("a replayed key has a newer record by now")
        letters = sum(
            self._log.count(partition, starts[partition], end) for partition, end in reached.items()
        )
        self._attempt = _Attempt(reached, letters, sum(len(emitted.rows) for emitted in new_letters))

    def committed(self) -> None:
        if self._attempt:
            self.letters += self._attempt.letters
            self.failed_again += self._attempt.failed_again
            self._log.replayed |= self._attempt.offsets
        self._attempt = None

    def aborted(self) -> None:
        """Counts the attempt after all if the group's offsets show that an unanswered commit has landed."""
        self._new_letters = []
        if self._attempt:
            wanted, runtime = self._attempt.offsets, self._runtime
            commits = runtime.retrier.wait_for(
                lambda: group_commits(runtime, runtime.output_cluster, self._source.group, list(wanted))
            )
            if offsets_of(commits) == wanted:
                self.committed()
        self._attempt = None

    def finish(self, sink: Sink) -> None:
        """Writes down progress that only the group had, as release 0.1.0 leaves it."""
        with suppress(Aborted, InDoubt, MessageRefused):  # The next replay tries again.
            if self._send_progress(sink, self._log.ends, []):
                sink.commit()

    def _send_progress(self, sink: Sink, offsets: Offsets, new_letters: list[Emitted]) -> bool:
        """Sends the letters, with a header in each partition that has moved on. False if none has."""
        log, topic = self._log, self._topic
        moved = {
            partition[1]: (REPLAYED_HEADER, b"%d" % offset)
            for partition, offset in offsets.items()
            if log.count(partition, log.replayed.get(partition, 0), offset)
        }
        has_moved = bool(moved)
        for emitted in new_letters:
            partitions = [murmur2(key or b"", len(log.ends)) for key in emitted.keys]
            emitted.headers = [
                [*(headers or ()), moved.pop(number)] if number in moved else headers
                for number, headers in zip(partitions, emitted.headers, strict=True)
            ]
            sink.send(emitted, partitions)
        # Compaction would remove a null value, and leave the letters.
        key, value = log.group + b"::replay", b"{}" if topic.compacted else None
        for number, header in moved.items():
            headers: Headers = [(GROUP_HEADER, log.group), header]
            sink.send(Emitted(topic.topic, [0], [key], [value], [headers], [NOW]), [number])
        return has_moved
