"""What the delete rules say of each input record, filed under the key that it has in each output.

It lies in a temporary file, so that memory does not grow with the topic. It has only digests of keys.
"""

import os
import sqlite3
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from hashlib import blake2b

from worker.pipeline.engine import Engine
from worker.runtime.cluster import Cluster, retried
from worker.runtime.context import Context
from worker.runtime.intake import as_batch, read_headers
from worker.runtime.offsets import Offsets
from worker.runtime.scanning import Progress, scan

_SETUP = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE versions (
    key BLOB, timestamp INTEGER, arrival INTEGER, matches INTEGER, ever INTEGER, PRIMARY KEY (key, timestamp)
) WITHOUT ROWID;
"""
_ADD = """
INSERT INTO versions VALUES (?1, ?2, ?3, ?4, ?4)
ON CONFLICT DO UPDATE SET arrival = ?3, matches = ?4, ever = ever OR ?4
"""
_SAME_VERSION = "SELECT matches, ever FROM versions WHERE key = ? AND timestamp = ?"
# SQLite takes `matches` from the row that has the greatest `arrival`.
_LATEST_VERSION = "SELECT matches, max(arrival) FROM versions WHERE key = ?"
_EVER = "SELECT max(ever) FROM versions WHERE key = ?"


class Verdict(Enum):
    CLEAN = auto()
    MATCHES = auto()
    # A version that matches was followed by a valid one, and the timestamp does not tell which this is.
    MAY_BE_REPLACED = auto()
    UNKNOWN = auto()


class InputIndex:
    """Its engine must give every deleted record a tombstone. The input is read only if asked about."""

    def __init__(
        self, context: Context, cluster: Cluster, engine: Engine, progress: Callable[[str], Progress]
    ) -> None:
        self._context = context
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

    def verdict(self, topic: str, key: bytes | None, timestamp: int) -> Verdict:
        if key is None:
            return Verdict.UNKNOWN
        if not self._is_current:
            self._catch_up()
        filed = self._filed(topic, key)
        # An output record has its input's timestamp, which tells one version of a key from another.
        if same := self._database.execute(_SAME_VERSION, (filed, timestamp)).fetchone():
            return Verdict.MATCHES if same[0] else Verdict.MAY_BE_REPLACED if same[1] else Verdict.CLEAN
        latest, _ = self._database.execute(_LATEST_VERSION, (filed,)).fetchone()
        if latest:
            return Verdict.MATCHES
        if latest is None or not self._is_whole:
            return Verdict.UNKNOWN
        # The broker has stamped it anew, and the input still has every version of its key.
        return (
            Verdict.MAY_BE_REPLACED
            if self._database.execute(_EVER, (filed,)).fetchone()[0]
            else Verdict.CLEAN
        )

    def _filed(self, topic: str, key: bytes) -> bytes:
        return blake2b(b"%b %b" % (topic.encode(), key), digest_size=16, key=self._salt).digest()

    def _catch_up(self) -> None:
        pipeline = self._engine.plan.pipeline
        topics = retried(lambda: self._cluster.topics(pipeline.input.topics))
        partitions = [each for topic in topics.values() for each in topic.partitions]
        beginnings = retried(lambda: self._cluster.beginnings(partitions))
        configs = [retried(partial(self._cluster.config, name)) for name in topics]
        self._is_whole = not any(beginnings.values()) and all(
            config and "compact" not in config["cleanup.policy"] for config in configs
        )
        starts = beginnings | self._positions
        ends = retried(lambda: self._cluster.ends(partitions))
        progress = self._progress(", ".join(topics))
        for records in scan(self._context, pipeline.group, starts, ends, progress=progress):
            batch = as_batch(records, read_headers(records)[0])
            for emitted in retried(partial(self._engine.process, batch)).emitted:
                versions = [
                    (
                        self._filed(emitted.topic, key),
                        batch.timestamps[row],
                        self._arrivals + row,
                        value is None,
                    )
                    for row, key, value in zip(emitted.rows, emitted.keys, emitted.values, strict=True)
                    if key is not None
                ]
                self._database.executemany(_ADD, versions)
            self._arrivals += len(records)
        self._positions, self._is_current = ends, True
