"""What the delete rules say of each input record, filed under the key that it has in each output.

It lies in a temporary file, so that memory does not grow with the topic. It has only digests of keys.
"""

import os
import sqlite3
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from hashlib import blake2b
from zlib import crc32

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME, Message

from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress, scan
from worker.engine.engine import Engine
from worker.kafka.cluster import Cluster
from worker.kafka.messages import as_batch, read_headers
from worker.kafka.offsets import Offsets

_SETUP = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE versions (
    key BLOB, timestamp INTEGER, arrival INTEGER, result INTEGER, ever INTEGER, PRIMARY KEY (key, timestamp)
) WITHOUT ROWID;
"""
# `result` is a checksum of what the last record with that key and timestamp becomes, or null if it matches.
_ADD = """
INSERT INTO versions VALUES (?1, ?2, ?3, ?4, ?4 IS NULL)
ON CONFLICT DO UPDATE SET arrival = ?3, result = ?4, ever = ever OR ?4 IS NULL
"""
_SAME_VERSION = "SELECT result, ever FROM versions WHERE key = ? AND timestamp = ?"
_LATEST_VERSION = "SELECT result, timestamp FROM versions WHERE key = ? ORDER BY arrival DESC LIMIT 1"
_EVER = "SELECT max(ever) FROM versions WHERE key = ?"


class Verdict(Enum):
    CLEAN = auto()
    MATCHES = auto()
    # A version that matches was followed by a valid one with the same timestamp, and this is not the latter.
    MAY_BE_REPLACED = auto()
    UNKNOWN = auto()


class InputIndex:
    """Its engine must give every deleted record a tombstone. The input is read only if asked about."""

    def __init__(
        self, runtime: Runtime, cluster: Cluster, engine: Engine, progress: Callable[[str], ScanProgress]
    ) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._engine = engine
        self._progress = progress
        self._salt = os.urandom(16)
        self._positions: Offsets = {}
        self._arrivals = 0
        self._is_current = self._is_whole = False
        self._database = sqlite3.connect("")
        self._database.executescript(_SETUP)

    def close(self) -> None:
        self._database.close()

    def expire(self) -> None:
        """To be called when an output's end has been fixed, so that all its records' inputs are read."""
        self._is_current = False

    def by_version(self, record: Message) -> Verdict:
        """An output record has its input's timestamp, which tells one version of a key from another."""
        if (key := record.key()) is None:
            return Verdict.UNKNOWN
        if not self._is_current:
            self._catch_up()
        place = self._filed(str(record.topic()), key), record.timestamp()[1]
        if not (same := self._database.execute(_SAME_VERSION, place).fetchone()):
            return Verdict.UNKNOWN
        return _verdict(record, *same)

    def by_key(self, record: Message) -> Verdict:
        """For a record whose own version the input does not show."""
        if (key := record.key()) is None:
            return Verdict.UNKNOWN
        filed, (stamper, timestamp) = self._filed(str(record.topic()), key), record.timestamp()
        if not (latest := self._database.execute(_LATEST_VERSION, (filed,)).fetchone()):
            return Verdict.UNKNOWN
        is_restamped = stamper == TIMESTAMP_LOG_APPEND_TIME
        if latest[0] is None:
            # The key is deleted, but a record from after that is someone else's, and may be valid.
            return Verdict.MATCHES if is_restamped or timestamp < latest[1] else Verdict.UNKNOWN
        if not (is_restamped and self._is_whole):
            return Verdict.UNKNOWN
        return _verdict(record, latest[0], *self._database.execute(_EVER, (filed,)).fetchone())

    def _filed(self, topic: str, key: bytes) -> bytes:
        return blake2b(b"%b %b" % (topic.encode(), key), digest_size=16, key=self._salt).digest()

    def _catch_up(self) -> None:
        pipeline = self._engine.plan.pipeline
        topics = self._runtime.waiter.retry(lambda: self._cluster.topics(pipeline.input.topics))
        partitions = [each for topic in topics.values() for each in topic.partitions]
        beginnings = self._runtime.waiter.retry(lambda: self._cluster.beginnings(partitions))
        configs = [self._runtime.waiter.retry(partial(self._cluster.config, name)) for name in topics]
        self._is_whole = not any(beginnings.values()) and all(
            config and "compact" not in config["cleanup.policy"] for config in configs
        )
        starts = beginnings | self._positions
        ends = self._runtime.waiter.retry(lambda: self._cluster.ends(partitions))
        progress = self._progress(", ".join(topics))
        for records in scan(
            self._cluster, self._runtime.waiter, pipeline.group, starts, ends, progress=progress
        ):
            batch = as_batch(records, read_headers(records)[0])
            for emitted in self._runtime.waiter.retry(partial(self._engine.process, batch)).emitted:
                versions = [
                    (
                        self._filed(emitted.topic, key),
                        batch.timestamps[row],
                        self._arrivals + row,
                        value and crc32(value),
                    )
                    for row, key, value in zip(emitted.rows, emitted.keys, emitted.values, strict=True)
                    if key is not None
                ]
                self._database.executemany(_ADD, versions)
            self._arrivals += len(records)
        self._positions, self._is_current = ends, True


def _verdict(record: Message, last_result: int | None, has_ever_matched: bool) -> Verdict:
    if last_result is None:
        return Verdict.MATCHES
    return (
        Verdict.MAY_BE_REPLACED
        if has_ever_matched and crc32(record.value() or b"") != last_result
        else Verdict.CLEAN
    )
