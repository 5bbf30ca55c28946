"""A source, a sink and a clock over lists. A shared suite of scenarios holds them to what Kafka does."""

from collections import defaultdict
from dataclasses import dataclass

from confluent_kafka import TIMESTAMP_CREATE_TIME, Message

from tests.servers.client import unique
from worker.delivery.interfaces import InputOffsets, MicroBatch
from worker.delivery.limits import Limits
from worker.kafka.cluster import Topic
from worker.kafka.errors import Aborted, MessageRefused
from worker.kafka.offsets import Commit


class MemoryClock:
    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 0.001)


@dataclass
class Entry:
    message: Message
    state: str  # open, committed or aborted


class MemoryCluster:
    """Topics of one partition each."""

    def __init__(self):
        self.logs = {}
        self.limits = {}
        self.offsets = defaultdict(dict)

    def create(self, compacted=False, name=None):
        name = name or unique("topic")
        self.logs[name], self.limits[name] = [], Limits(name, compacted)
        return name

    def append(self, topic, key, value, headers, state):
        log = self.logs[topic]
        place = {"topic": topic, "partition": 0, "offset": len(log)}
        log.append(
            Entry(
                Message(**place, key=key, value=value, headers=headers, timestamp=(TIMESTAMP_CREATE_TIME, 1)),
                state,
            )
        )
        return log[-1]

    def read(self, topic, start=0, committed_only=True, most=10**9):
        """Some messages, and the offset after them."""
        end = min(start + most, self.ends([(topic, 0)], committed_only=committed_only)[topic, 0])
        entries = self.logs[topic][start:end]
        return [each.message for each in entries if each.state == "committed" or not committed_only], end

    def topics(self, names):
        return {name: Topic(name, 1, None, name) for name in names}

    def beginnings(self, partitions):
        return dict.fromkeys(partitions, 0)

    def ends(self, partitions, *, committed_only=True):
        def end(log):
            return next(
                (n for n, each in enumerate(log) if committed_only and each.state == "open"), len(log)
            )

        return {partition: end(self.logs[partition[0]]) for partition in partitions}


class MemoryReader:
    def __init__(self, cluster, committed_only):
        self._cluster, self._committed_only, self._positions = cluster, committed_only, {}

    def assign(self, starts):
        self._positions |= starts

    def unassign(self):
        self._positions = {}

    close = unassign

    def read(self, seconds):
        for partition, start in self._positions.items():
            records, end = self._cluster.read(partition[0], start, self._committed_only)
            if end > start:
                self._positions[partition] = end
                return records, {partition: end}
        return [], {}


class MemorySource:
    def __init__(self, cluster, group, topics):
        self.group, self.topics = group, list(topics)
        self.sizes = []
        self._cluster = cluster
        self._partition = (self.topics[0], 0)
        self._rebalanced = False

    def join(self):
        self._position = self._next = self._cluster.offsets[self.group].get(self._partition, 0)

    rejoin = join

    def rebalance(self):
        self._rebalanced = True

    def read(self, max_records):
        if self._rebalanced:
            self._rebalanced = False
            self.join()
            return MicroBatch(is_rewound=True)
        start = self._next
        records, self._next = self._cluster.read(self.topics[0], start, most=max_records)
        self.sizes.append(len(records))
        ends = {self._partition: Commit(self._next)} if self._next > start else {}
        has_backlog = self._next < self._cluster.ends([self._partition])[self._partition]
        return MicroBatch(records, records, ends, self.group, has_backlog=has_backlog)

    def offsets_to_commit(self, reached, membership):
        return InputOffsets(
            {each: at for each, at in reached.items() if at.offset > self._position}, membership
        )

    def advance(self, reached):
        self._position = reached.get(self._partition, Commit(self._position)).offset

    def has_passed(self, ends):
        return self._position >= ends[self._partition]

    def rewind(self):
        self._next = self._position

    def close(self):
        pass


class MemorySink:
    commit_interval = 0

    def __init__(self, cluster):
        self._cluster = cluster
        self._entries = []
        self._is_refused = False

    def send(self, emitted, partitions=None):
        for key, value, headers in zip(emitted.keys, emitted.values, emitted.headers, strict=True):
            self._is_refused |= key is None and self._cluster.limits[emitted.topic].compacted
            self._entries.append(self._cluster.append(emitted.topic, key, value, headers, "open"))

    def commit(self, offsets=None):
        if self._is_refused:
            self.abort()
            raise MessageRefused("INVALID_RECORD")
        if offsets and offsets.membership is None:
            self.abort()
            raise Aborted("not a member")
        if offsets:
            reached = {each: at.offset for each, at in offsets.commits.items()}
            self._cluster.offsets[offsets.membership] |= reached
        self._end("committed")

    def abort(self):
        self._end("aborted")

    open = close = abort

    def poll(self):
        pass

    barrier = poll

    def _end(self, state):
        for entry in self._entries:
            entry.state = state
        self._entries, self._is_refused = [], False
