"""Writes tombstones beside live workers, without burying a record that arrives meanwhile.

The tombstones go in a transaction. Before it commits, the log is read from where the survey stopped up to
the last of them, uncommitted records included. If anyone has written one of the keys there, it is aborted,
the survey reads on, and what still matches is tried again.
"""

import time
from contextlib import suppress
from itertools import islice

from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.delivery.sinks import TransactionalSink
from worker.engine.batch import NOW, Emitted
from worker.jobs.purge.output_scan import Match, Survey
from worker.kafka.errors import Aborted, InDoubt, MessageRefused
from worker.kafka.offsets import Offsets
from worker.records.errors import ServiceUnavailable

KEYS_IN_A_TRANSACTION = 5_000
# A key that matches again and again is being published by a worker that lacks the rule.
MOST_TOMBSTONES_FOR_A_KEY = 3
TRANSACTION_SECONDS = 60
# Another's open transaction hides ours from the survey, until it ends or times out.
PATIENCE_SECONDS = 90


class Eraser:
    def __init__(self, runtime: Runtime, group: str) -> None:
        self._runtime = runtime
        self._group = group
        self._cluster = runtime.output_cluster
        self._ends: Offsets = {}
        # One id for all purges of a pipeline, so that each clears what an interrupted one has left open.
        self._sink = TransactionalSink(
            runtime,
            self._cluster,
            {},
            f"{group}::purge",
            timeout_seconds=TRANSACTION_SECONDS,
            track_offsets=True,
        )
        self._sink.open(seconds=30)

    def erase(self, survey: Survey) -> None:
        """Returns once the survey has read every tombstone back, or there is no more that it can do."""
        progress_at = time.monotonic()
        while time.monotonic() - progress_at < PATIENCE_SECONDS:
            due = [
                each
                for each in survey.due().items()
                if each[1].tombstones_written < MOST_TOMBSTONES_FOR_A_KEY
            ]
            if not due:
                return
            if self._attempt(survey, dict(islice(due, KEYS_IN_A_TRANSACTION))):
                progress_at = time.monotonic()
            self._read_back(survey)

    def _attempt(self, survey: Survey, keys: dict[tuple[int, bytes], Match]) -> bool:
        count, headers = len(keys), [match.headers for match in keys.values()]
        tombstones = Emitted(
            survey.topic, range(count), [key for _, key in keys], [None] * count, headers, [NOW] * count
        )
        try:
            self._sink.send(tombstones, [partition for partition, _ in keys])
            self._ends = self._sink.flush()
            if is_committed := self._is_gap_clear(survey, keys):
                self._sink.commit()
        except (Aborted, InDoubt, MessageRefused) as error:
            raise ServiceUnavailable(f"the tombstones may not be written: {error}") from None
        finally:
            with suppress(InDoubt):
                self._sink.abort()
        for match in keys.values():
            match.tombstones_written += is_committed
        return is_committed

    def _is_gap_clear(self, survey: Survey, keys: dict[tuple[int, bytes], Match]) -> bool:
        starts = {each: survey.positions[each] for each in self._ends}
        return not any(
            record.value() is not None and (record.partition(), record.key()) in keys
            for records in scan(
                self._cluster, self._runtime.waiter, self._group, starts, self._ends, committed_only=False
            )
            for record in records
        )

    def _read_back(self, survey: Survey) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            survey.advance()
            if all(survey.positions[each] >= end for each, end in self._ends.items()):
                return
            if time.monotonic() > deadline:
                raise ServiceUnavailable(
                    f"a transaction has been open in {survey.topic} for {PATIENCE_SECONDS} s, so the "
                    "tombstones cannot be checked; purge again when it has ended"
                )
            self._runtime.waiter.sleep(0.1)
