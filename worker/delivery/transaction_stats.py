"""What one transaction did. It reaches the metrics and the log only once it is committed."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from confluent_kafka import Message

from worker.engine.batch import Failure, Outcome
from worker.monitoring.logs import RateLimit, log
from worker.monitoring.metrics import Metrics


class Tally:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.failures: list[tuple[Message, Failure]] = []
        self._deleted = 0
        self._messages: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    def add(self, outcome: Outcome, records: Sequence[Message], first_row: int) -> None:
        self.failures += [(records[first_row + failure.row], failure) for failure in outcome.failures]
        self._deleted += len(outcome.deleted_rows)
        for emitted in outcome.emitted:
            self._messages[emitted.topic] += len(emitted.rows)
            self._bytes[emitted.topic] += sum(map(len, filter(None, emitted.values)))

    def count(self, metrics: Metrics, records: Mapping[str, Sequence[Message]], size: int) -> None:
        """Takes the input records by topic, and the bytes of all their values."""
        for topic, count in self._messages.items():
            metrics.produced.labels(topic).inc(count)
            metrics.bytes_produced.labels(topic).inc(self._bytes[topic])
        metrics.deleted.inc(self._deleted)
        metrics.failed.inc(len(self.failures))
        for labels, count in Counter((failure.step, failure.error) for _, failure in self.failures).items():
            metrics.failures.labels(*labels).inc(count)
        for topic, messages in records.items():
            metrics.consumed.labels(topic).inc(len(messages))
            metrics.bytes_consumed.labels(topic).inc(size if len(records) == 1 else sum(map(len, messages)))
        if records:
            metrics.batch_size.observe(sum(map(len, records.values())))
            metrics.batch_duration.observe(time.monotonic() - self.began)
            if (timestamp := min(messages[0].timestamp()[1] for messages in records.values())) > 0:
                metrics.delay.observe(max(0, time.time() - timestamp / 1000))

    def log_failures(self, lines: RateLimit) -> None:
        for record, failure in self.failures[: lines.take(len(self.failures))]:
            log.warning(
                "a record failed, and has a dead letter",
                topic=record.topic(),
                partition=record.partition(),
                offset=record.offset(),
                step=failure.step,
                error=failure.error,
                message=failure.message,
            )
