"""Checks messages against a topic's limits before any is sent, so that all of a record's go, or none."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from worker.engine.batch import Emitted, Failure, Headers, longest

# The most that Kafka adds: a batch's header with one record's, and the two lengths of a header.
MESSAGE_FRAMING = 61 + 21
HEADER_FRAMING = 8
UNLIMITED = 2**63 - 1


@dataclass(frozen=True)
class Limits:
    topic: str
    compacted: bool = False
    # Counted before compression, so that whether a record fails does not depend on its neighbours.
    max_bytes: int = 1_048_588
    max_ms_ahead: int = UNLIMITED
    max_ms_behind: int = UNLIMITED

    @classmethod
    def from_config(cls, topic: str, config: Mapping[str, str]) -> Self:
        def window(side: str) -> int:
            if config.get("message.timestamp.type") == "LogAppendTime":
                return UNLIMITED
            names = (f"message.timestamp.{side}.max.ms", "message.timestamp.difference.max.ms")
            return min(int(config.get(name, UNLIMITED)) for name in names)

        compacted = "compact" in config.get("cleanup.policy", "")
        max_bytes = int(config.get("max.message.bytes", cls.max_bytes))
        return cls(topic, compacted, max_bytes, window("after"), window("before"))

    def rejections(self, emitted: Emitted) -> Iterator[Failure]:
        now = int(time.time() * 1000)
        if not emitted.rows or self._surely_accepts(emitted, now):
            return
        step = f"{self.topic} write"
        columns = (emitted.rows, emitted.keys, emitted.values, emitted.headers, emitted.timestamps)
        for row, key, value, headers, timestamp in zip(*columns, strict=True):
            if (size := message_size(key, value, headers)) > self.max_bytes:
                problem = f"the message takes {size} bytes, and the limit is {self.max_bytes}"
                yield Failure(row, step, "MESSAGE_TOO_LARGE", problem)
            elif key is None and self.compacted:
                yield Failure(row, step, "NULL_KEY", "the key is null, and the topic is compacted")
            elif timestamp > now + self.max_ms_ahead:
                problem = f"the timestamp is more than the topic's {self.max_ms_ahead} ms in the future"
                yield Failure(row, step, "INVALID_TIMESTAMP", problem)
            elif 0 < timestamp < now - self.max_ms_behind:
                problem = f"the timestamp is more than the topic's {self.max_ms_behind} ms in the past"
                yield Failure(row, step, "INVALID_TIMESTAMP", problem)

    def _surely_accepts(self, emitted: Emitted, now: int) -> bool:
        """Tests quickly whether the largest sizes and the most extreme timestamps are within limits."""
        largest = MESSAGE_FRAMING + longest(emitted.keys) + longest(emitted.values)
        return (
            largest + _most_header_bytes(emitted.headers) <= self.max_bytes
            and not (self.compacted and None in emitted.keys)
            and max(emitted.timestamps) <= now + self.max_ms_ahead
            and (self.max_ms_behind > now or min(emitted.timestamps) >= now - self.max_ms_behind)
        )


def message_size(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    size = MESSAGE_FRAMING + len(key or b"") + len(value or b"")
    return size + sum(HEADER_FRAMING + len(name.encode()) + len(data or b"") for name, data in headers or ())


def _most_header_bytes(column: Sequence[Headers]) -> int:
    if not any(column):
        return 0
    names_and_values = chain.from_iterable(chain.from_iterable(filter(None, column)))
    # A name's length counts characters, of up to four bytes each.
    return longest(column) * (HEADER_FRAMING + 5 * longest(list(names_and_values)))
