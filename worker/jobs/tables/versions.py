"""Loads a topic for a lookup with `as_of`, and works out where the topic may have lost versions.

Compaction leaves gaps among the offsets, and takes a key's oldest messages first. So whoever reads a topic
from its start can only lack versions from before a key's first one. Whoever is interrupted can lack any.
A transaction's marker leaves a gap too, and a consumer cannot tell the two kinds apart.
"""

import math
import time

from confluent_kafka import Message

from worker.delivery.runtime import Runtime
from worker.formats.base import Headers
from worker.jobs.tables.topics import TopicLoader
from worker.kafka.cluster import Topic
from worker.kafka.offsets import Offsets, Partition, offset_of, partition_of
from worker.tables.topic import TopicTable
from worker.tables.versions import Loss, Stamp

INTERRUPTION_SECONDS = 5
# What is assumed of a topic whose configuration the broker will not show.
_WORST_CONFIG = {"cleanup.policy": "compact,delete"}


class Losses:
    """Is shown each message of a topic in turn, and says what may be missing before it."""

    def __init__(self, config: dict[str, str] | None, beginnings: Offsets) -> None:
        config = config or _WORST_CONFIG
        self._compacts = "compact" in config["cleanup.policy"]
        self._expires = "delete" in config["cleanup.policy"]
        self._lag = int(config.get("min.compaction.lag.ms", 0))
        self._cut = {partition for partition, offset in beginnings.items() if offset and self._expires}
        self._next: Offsets = {}
        self._after_gap: Offsets = {}  # The latest message that came after a gap.
        self._unwatched: dict[Partition, range] = {}  # What was written during an interruption.

    def note_interruption(self, ends: Offsets) -> None:
        for partition, end in ends.items():
            start, earlier = self._next.get(partition, 0), self._unwatched.get(partition, range(0))
            self._unwatched[partition] = range(earlier.start if start in earlier else start, end)

    def before(self, partition: Partition, offset: int, timestamp: int, *, is_loading: bool) -> Loss:
        if offset > self._next.get(partition, 0):
            self._after_gap[partition] = offset
        self._next[partition] = offset + 1
        after_gap, unwatched = self._after_gap.get(partition, -1), self._unwatched.get(partition, range(0))
        # A message that is younger than the lag has not yet caused an earlier one to be removed.
        may_replace = self._compacts and not (self._lag and timestamp > time.time() * 1000 - self._lag)
        if may_replace and offset in unwatched and after_gap in unwatched:
            return Loss.SINCE_LAST
        if partition in self._cut or (may_replace and is_loading and after_gap >= 0):
            return Loss.BEFORE_FIRST
        return Loss.NONE


class VersionLoader(TopicLoader):
    """Hands a table each message together with its timestamp, and with what may be missing before it."""

    _losses: Losses

    def __init__(self, runtime: Runtime, group: str, name: str, table: TopicTable) -> None:
        self._table = table
        self._read_at = math.inf
        super().__init__(runtime, group, name, table)

    def _begin_load(self, topic: Topic) -> None:
        self._losses = Losses(self._cluster.config(topic.name), self._cluster.beginnings(topic.partitions))
        super()._begin_load(topic)

    def _read_some(self) -> None:
        super()._read_some()
        self._note_progress()

    def _note_progress(self) -> None:
        """Notices an outage, or a process that stood still, by the time since the last call."""
        now = time.monotonic()
        if now - self._read_at > INTERRUPTION_SECONDS and self._load_ends is None:
            self._losses.note_interruption(self._cluster.ends(self._topic.partitions))
        self._read_at = now

    def _apply(self, message: Message, headers: Headers) -> None:
        # Not at each message, since one that is tried again during a registry's outage is no progress.
        if time.monotonic() - self._read_at > INTERRUPTION_SECONDS:
            self._note_progress()
        timestamp, is_loading = message.timestamp()[1], self._load_ends is not None
        loss = self._losses.before(
            partition_of(message), offset_of(message), timestamp, is_loading=is_loading
        )
        self._table.apply(message.key(), message.value(), headers, Stamp(timestamp, loss))
