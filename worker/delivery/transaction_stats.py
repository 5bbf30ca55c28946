"""Counts what one transaction did, for the metrics and the log, which get it only once it is committed."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter

from confluent_kafka import Message

from worker.engine.batch import Failure, Outcome, total_length
from worker.kafka.offsets import Partition, offset_of, partition_of
from worker.monitoring.health import Health
from worker.monitoring.logs import RateLimit, log
from worker.monitoring.metrics import Metrics


class TransactionStats:
    def __init__(self) -> None:
        # Each failure has the partition and the offset of its record.
        self.failures: list[tuple[Partition, int, Failure]] = []
        self._failed_results: list[Failure] = []
        self._deleted = self._skipped = 0
        self._first_timestamp = 0
        self._consumed: Counter[str] = Counter()
        self._bytes_consumed: Counter[str] = Counter()
        self._produced: Counter[str] = Counter()
        self._bytes_produced: Counter[str] = Counter()

    def add_results(self, outcome: Outcome, records: Sequence[Message], first_row: int) -> None:
        for failure in outcome.failures:
            record = records[first_row + failure.row]
            self.failures.append((partition_of(record), offset_of(record), failure))
        self._add_messages(outcome)

    def add_window_results(self, outcome: Outcome) -> None:
        self._failed_results += outcome.failures
        self._add_messages(outcome)

    def _add_messages(self, outcome: Outcome) -> None:
        self._deleted += len(outcome.deleted_rows)
        self._skipped += len(outcome.skipped_rows)
        for emitted in filter(attrgetter("rows"), outcome.emitted):
            self._produced[emitted.topic] += len(emitted.rows)
            self._bytes_produced[emitted.topic] += total_length(emitted.values)

    def add_inputs(self, records: Mapping[str, Sequence[Message]]) -> None:
        """Takes the input records by topic."""
        for topic, messages in records.items():
            self._consumed[topic] += len(messages)
            self._bytes_consumed[topic] += total_length(messages)
            self._first_timestamp = self._first_timestamp or messages[0].timestamp()[1]

    def count(self, metrics: Metrics, health: Health, seconds: float) -> None:
        # A skipped message, such as a heartbeat, held no record that could have failed.
        succeeded = self._consumed.total() - len(self.failures) - self._skipped
        health.count_records(failed=len(self.failures), succeeded=succeeded)
        for topic, count in self._produced.items():
            metrics.produced.labels(topic).inc(count)
            metrics.bytes_produced.labels(topic).inc(self._bytes_produced[topic])
        metrics.deleted.inc(self._deleted)
        metrics.skipped.inc(self._skipped)
        failures = [failure for *_, failure in self.failures] + self._failed_results
        metrics.failed.inc(len(failures))
        for labels, count in Counter((failure.step, failure.error) for failure in failures).items():
            metrics.failures.labels(*labels).inc(count)
        for topic, count in self._consumed.items():
            metrics.consumed.labels(topic).inc(count)
            metrics.bytes_consumed.labels(topic).inc(self._bytes_consumed[topic])
        if self._consumed:
            metrics.batch_size.observe(self._consumed.total())
            metrics.batch_duration.observe(seconds)
        if self._first_timestamp > 0:
            metrics.delay.observe(max(0, time.time() - self._first_timestamp / 1000))

    def log_failures(self, lines: RateLimit) -> None:
        for _, step, error, message in self._failed_results[: lines.take(len(self._failed_results))]:
            log.warning(
                "a window's result failed, and has a dead letter", step=step, error=error, message=message
            )
        for (topic, partition), offset, failure in self.failures[: lines.take(len(self.failures))]:
            log.warning(
                "a record failed, and has a dead letter",
                topic=topic,
                partition=partition,
                offset=offset,
                step=failure.step,
                error=failure.error,
                message=failure.message,
            )
