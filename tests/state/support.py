"""Takes a stream through a pipeline with state, as a worker does but without a broker."""

import json
from collections import Counter
from itertools import count
from typing import NamedTuple

import msgspec

from tests.offline import as_bytes, engine
from worker.authoring.samples import Position
from worker.engine.batch import Batch
from worker.state.changelog import Changelog, Header, LogPosition, SegmentReader
from worker.state.sealing import Sealer
from worker.state.store import Shard

# 2020-09-13T12:00:00Z
NOON = 1_599_998_400_000


class Sent(NamedTuple):
    """An input message. Its time is in seconds after NOON."""

    seconds: float
    value: object
    key: str | None = "k"
    partition: int = 0


def as_batch(messages):
    return Batch(
        [Position("in", message.partition, offset) for offset, message in enumerate(messages)],
        [as_bytes(message.key) for message in messages],
        [as_bytes(message.value) for message in messages],
        [[("trace", b"1")]] * len(messages),
        [NOON + round(message.seconds * 1000) for message in messages],
    )


class Stream:
    def __init__(self, pipeline, partitions=1, **services):
        self.engine = engine(pipeline, **services)
        self.store = store = self.engine.use_new_store()
        for number in range(partitions):
            shard = store.number_for(("in", number))
            store.shards.setdefault(shard, Shard(shard, store.layouts, [])).partitions.append(("in", number))
        self.messages, self.errors, self.counts = {}, [], Counter()
        self.commit = store.commit

    def send(self, *messages, batch_size=1_000):
        messages = [Sent(*message) for message in messages]
        while messages:
            outcome = self._take(self.engine.process(as_batch(messages[:batch_size])))
            messages = messages[outcome.done :]
            self.close_due_windows()
        return self

    def close_due_windows(self):
        self.commit()
        while self.store.next_groups(1):
            while groups := self.store.next_groups(3):
                self._take(self.engine.close(groups))
            self.commit()

    def end(self):
        for groups in self.store.remaining_groups(3):
            self._take(self.engine.close(groups))
        return self

    def values(self, topic="out"):
        return [value and json.loads(value) for _, value, *_ in self.messages.get(topic, [])]

    def column(self, *names, topic="out"):
        rows = [value and tuple(value[name] for name in names) for value in self.values(topic)]
        return [row and row[0] for row in rows] if len(names) == 1 else rows

    def _take(self, outcome):
        outcome.state_writes.apply()
        for (event, _), number in outcome.state_writes.counts.items():
            self.counts[event] += number
        self.errors += [failure.error for failure in outcome.failures]
        for emitted in outcome.emitted:
            columns = zip(emitted.keys, emitted.values, emitted.headers, emitted.timestamps, strict=True)
            self.messages.setdefault(emitted.topic, []).extend(columns)
        return outcome


class LoggedStream(Stream):
    """Commits to a dictionary, which stands for a topic that is compacted at once."""

    def __init__(self, pipeline, secret=None, max_bytes=1_000_000, **services):
        super().__init__(pipeline, **services)
        self.topic, self.written, self.commit = {}, [], self._commit
        self._sealer, self._max_bytes, self._versions = Sealer(secret), max_bytes, count(1)
        self._log = Changelog(
            self.store.shards[0], LogPosition(Header("g", 0, 1, {}, 0, {}), {}), self._sealer, max_bytes
        )

    def _commit(self):
        self.written.append(self._log.messages(next(self._versions), {("in", 0): 7}))
        for key, value in self.written[-1]:
            self.topic.pop(key, None)
            self.topic |= {key: value} if value else {}
        self._log.commit()

    def restart(self):
        plain = {key: self._sealer.open(key, value)[0] for key, value in self.topic.items()}
        header = msgspec.msgpack.decode(plain.pop(b"0"), type=Header)
        shard = self.store.shards[0] = Shard(0, self.store.layouts, [("in", 0)])
        for name, step in shard.steps.items():
            step.clock = step.committed_clock = header.steps[name].clock
            step.is_restored = True
        reader = SegmentReader(shard)
        for piece in plain.values():
            reader.take(piece)
        slots = {int(key[2:]): len(piece) for key, piece in plain.items()}
        assert len(slots) == header.slots
        self._log = Changelog(shard, LogPosition(header, slots), self._sealer, self._max_bytes)
