"""Keeps a replay's progress among the letters, where it lasts as long as they do.

Kafka forgets an idle consumer group after a week, and a replay's group is idle nearly always.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import Message, murmur2

from worker.config.spec import Pipeline
from worker.delivery.dead_letters import GROUP_HEADER
from worker.delivery.interfaces import Checkpoint, Sink
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.delivery.source import GroupSource
from worker.delivery.start_offsets import group_commits
from worker.engine.batch import NOW, Emitted, Headers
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
        """The letters from `start` to before `end`."""
        offsets = self._offsets[partition]
        return max(0, bisect_left(offsets, end) - bisect_left(offsets, start))


class _Attempt(NamedTuple):
    """What one commit holds."""

    offsets: Offsets
    letters: int
    failed_again: int


class ProgressSink:
    """A sink that adds the progress to each transaction, and counts the letters that it has committed."""

    commit_interval = 0.0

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
        # They wait for the commit, whose offsets they may have to carry.
        self._new_letters: list[Emitted] = []
        self._attempt: _Attempt | None = None
        self.letters = self.failed_again = 0

    def around(self, sink: Sink) -> Sink:
        self._sink = sink
        return self

    def poll(self) -> None:
        self._sink.poll()

    def close(self) -> None:
        self._sink.close()

    def open(self) -> None:
        self._new_letters = []
        self._sink.open()
        if self._attempt:  # Its commit had no answer. Opening has settled it, and the offsets say how.
            wanted, runtime = self._attempt.offsets, self._runtime
            commits = runtime.waiter.wait_for(
                lambda: group_commits(runtime, runtime.output_cluster, self._source.group, list(wanted))
            )
            self._settle(is_committed=offsets_of(commits) == wanted)

    def send(self, emitted: Emitted, partitions: Sequence[int] | None = None) -> None:
        if emitted.topic == self._topic.topic:
            self._new_letters.append(emitted)
            return
        try:
            self._sink.send(emitted, partitions)
        except MessageRefused:
            self._new_letters = []
            raise

    def commit(self, checkpoint: Checkpoint | None = None) -> None:
        assert checkpoint
        offsets, starts = offsets_of(checkpoint.commits), self._source.positions
        new_letters, self._new_letters = self._new_letters, []
        self._send_progress(offsets, new_letters)
        if isinstance(self._sink, TransactionalSink):
            self._sink.flush()
        # A worker that wrote a key before the flush has read its record before that, so it shows now.
        if self._were_overtaken():
            raise Aborted("a replayed key has a newer record by now")
        letters = sum(self._log.count(each, starts[each], end) for each, end in offsets.items())
        self._attempt = _Attempt(offsets, letters, sum(len(each.rows) for each in new_letters))
        try:
            self._sink.commit(checkpoint)
        except (Aborted, MessageRefused):
            self._settle(is_committed=False)
            raise
        self._settle(is_committed=True)

    def abort(self) -> None:
        self._new_letters = []
        self._sink.abort()

    def finish(self) -> None:
        """Writes down progress that only the group had, as release 0.1.0 leaves it."""
        with suppress(Aborted, InDoubt, MessageRefused):  # The next replay tries again.
            if self._send_progress(self._log.ends, []):
                self._sink.commit()

    def _settle(self, *, is_committed: bool) -> None:
        if is_committed and self._attempt:
            self.letters += self._attempt.letters
            self.failed_again += self._attempt.failed_again
            self._log.replayed |= self._attempt.offsets
        self._attempt = None

    def _send_progress(self, offsets: Offsets, new_letters: list[Emitted]) -> bool:
        """Sends the letters, with a header in each partition that has moved on. False if none has."""
        log, topic = self._log, self._topic
        moved = {
            each[1]: (REPLAYED_HEADER, b"%d" % offset)
            for each, offset in offsets.items()
            if log.count(each, log.replayed.get(each, 0), offset)
        }
        has_moved = bool(moved)
        for emitted in new_letters:
            partitions = [murmur2(key or b"", len(log.ends)) for key in emitted.keys]
            emitted.headers = [
                [*(headers or ()), moved.pop(number)] if number in moved else headers
                for number, headers in zip(partitions, emitted.headers, strict=True)
            ]
            self._sink.send(emitted, partitions)
        # Compaction would remove a null value, and leave the letters.
        key, value = log.group + b"::replay", b"{}" if topic.compacted else None
        for number, header in moved.items():
            headers: Headers = [(GROUP_HEADER, log.group), header]
            self._sink.send(Emitted(topic.topic, [0], [key], [value], [headers], [NOW]), [number])
        return has_moved
