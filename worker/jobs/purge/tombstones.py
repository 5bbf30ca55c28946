"""Writes a purge's tombstones beside live workers, without burying a record that arrives meanwhile.

The tombstones go in a transaction. Before it commits, the log is read from where the scan stopped up to
the last of them, uncommitted records included. If anyone has written one of the keys there, it is aborted,
the scan reads on, and what still matches is tried again.
"""

from collections.abc import Mapping
from itertools import islice

from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.engine.batch import NOW, Emitted
from worker.jobs.purge.output_scan import Matches, OutputScan
from worker.kafka.errors import Aborted, InDoubt

KEYS_IN_A_TRANSACTION = 5_000
# A key that matches again and again is being published by a worker that lacks the rule.
MOST_TOMBSTONES_FOR_A_KEY = 3
MOST_FAILURES_IN_A_ROW = 20
TRANSACTION_SECONDS = 20
OPEN_SECONDS = 10


class TombstoneWriter:
    def __init__(self, runtime: Runtime, group: str, limits: Mapping[str, Limits]) -> None:
        # One id for all purges of a pipeline, so that each ends what an interrupted one has left open.
        self._sink = TransactionalSink(
            runtime,
            runtime.output_cluster,
            limits,
            f"{group}::purge",
            timeout_seconds=TRANSACTION_SECONDS,
            track_offsets=True,
        )
        self._sink.open(OPEN_SECONDS)

    def close(self) -> None:
        self._sink.close()

    def erase(self, output: OutputScan) -> None:
        """Tombstones the matching keys, until every tombstone is read back or no more can be done."""
        failures = 0
        while failures < MOST_FAILURES_IN_A_ROW:
            due = output.to_erase().items()
            worth_a_try = (entry for entry in due if entry[1].tombstones_written < MOST_TOMBSTONES_FOR_A_KEY)
            if not (keys := dict(islice(worth_a_try, KEYS_IN_A_TRANSACTION))):
                return
            try:
                failures = 0 if self._write(output, keys) else failures + 1
            except (Aborted, InDoubt):
                failures += 1
                self._sink.open(OPEN_SECONDS)  # It settles the transaction, and the log then shows how.
            output.read_on()

    def _write(self, output: OutputScan, keys: Matches) -> bool:
        """Writes one transaction of tombstones. Returns False if it had to be aborted."""
        size, headers = len(keys), [match.headers for match in keys.values()]
        tombstones = Emitted(
            output.topic, range(size), [key for _, key in keys], [None] * size, headers, [NOW] * size
        )
        self._sink.send(tombstones, [partition for partition, _ in keys])
        ends = self._sink.flush()
        starts = {topic_partition: output.scanner.positions[topic_partition] for topic_partition in ends}
        meanwhile = output.scanner.scan(starts, ends, committed_only=False)
        if any(
            record.value() is not None and (record.partition(), record.key()) in keys
            for records in meanwhile
            for record in records
        ):
            self._sink.abort()
            return False
        for (partition, _), match in keys.items():
            match.erased_before = output.scanner.positions[output.topic, partition]
            match.tombstones_written += 1  # Before the commit, which may land without an answer.
        self._sink.commit()
        return True
