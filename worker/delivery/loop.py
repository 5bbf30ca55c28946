"""The delivery story.

1. Read a micro-batch. Partitions change hands only during this step, with no transaction open.
2. Run it through the pipeline. A record that fails anywhere, or that one of its topics would refuse, is
   withheld from every output.
3. Send the results and the dead letters.
4. Commit them together with the input's offsets, under the group generation of step 1. The broker refuses
   this if the worker has lost its partitions since.

Nothing is remembered but committed offsets, so each way that this can fail has one remedy:

- The broker refuses a message, without saying which: abort, and try half as many until it is found.
- The transaction is aborted, or a service that the pipeline needs is down: read again from the last commit.
- Anything else, a commit without an answer included: make a new producer, which settles the old one's
  transaction; then join the group afresh, and go on from the offsets that the broker has.
"""

import time
from collections.abc import Callable

from confluent_kafka import Message

from worker.delivery.runtime import Runtime
from worker.delivery.sinks import Sink
from worker.delivery.source import Reading, Source
from worker.delivery.transaction_stats import Tally
from worker.delivery.transformer import Route, Screening
from worker.engine.batch import Failure
from worker.kafka.errors import Aborted, CannotContinue, InDoubt, MessageRefused
from worker.kafka.offsets import by_topic, offset_of, offsets_after, partition_name, partition_of
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import ServiceUnavailable

# Slow steps get shorter transactions and batches, and so stay clear of Kafka's timeouts.
BUDGET_SECONDS = 1
# How long a failure keeps the worker not ready, unless a commit comes first.
TROUBLE_SECONDS = 15


class Loop:
    def __init__(self, runtime: Runtime, source: Source, route: Route, sink: Sink) -> None:
        self._source = source
        self._runtime = runtime
        self._route = route
        self._sink = sink
        self._failure_lines = RateLimit(100)
        self._outage_lines = RateLimit(1)

    def run(self, finished: Callable[[], bool]) -> None:
        self._source.join()
        while not finished():
            self._runtime.pause(0)
            try:
                self._turn()
            except InDoubt as doubt:
                log.warning("starting afresh from the committed offsets", reason=str(doubt))
                self._runtime.health.report("delivery", str(doubt), TROUBLE_SECONDS)
                self._sink.reopen()
                self._runtime.pause(0.1)
                self._source.rejoin()

    def _turn(self) -> None:
        self._sink.tend()
        reading = self._source.read()
        began, in_time = time.monotonic(), False
        try:
            if reading.records or reading.ends:
                self._deliver(reading)
            in_time = time.monotonic() - began < BUDGET_SECONDS
        except Aborted as abort:
            log.info("reading again from the last commit", reason=str(abort))
            self._source.rewind()
        except ServiceUnavailable as outage:
            if self._outage_lines.take():
                log.warning("waiting", reason=str(outage))
            self._runtime.health.report("delivery", str(outage), TROUBLE_SECONDS)
            self._source.rewind()
            self._runtime.pause(0.5)
        finally:
            self._source.resize(len(reading.records), in_time=in_time)

    def _deliver(self, reading: Reading) -> None:
        """Usually in one transaction."""
        screening = Screening(self._route, reading.records)
        left = range(len(reading.records))
        span = len(left)
        while True:
            rows, tally = left[:span], Tally()
            try:
                done = self._transact(reading, screening, rows, tally)
            except MessageRefused as refusal:
                self._runtime.metrics.aborts.inc()
                span = max(1, len(rows) // 2)
                if len(rows) == 1:
                    _blame(screening, rows.start, tally, str(refusal))
            except (Aborted, InDoubt):
                self._runtime.metrics.aborts.inc()
                raise
            else:
                left, span = range(done, left.stop), span * 2
                if not left:
                    return
            self._runtime.pause(0)

    def _transact(self, reading: Reading, screening: Screening, rows: range, tally: Tally) -> int:
        """Commits the rows, or as many as there is time for. Gives the first row that it has not."""
        done = self._send(reading, screening, rows, tally)

        offsets = offsets_after(reading.receipts[rows.start : done], self._source.topics)
        if done == len(reading.records):
            offsets |= {each: end for each, end in reading.ends.items() if end > offsets.get(each, -1)}
        if news := self._source.news(offsets):
            self._sink.commit(news, self._source)
        self._source.advance(offsets)

        records = by_topic(reading.records[rows.start : done], self._route.engine.plan.pipeline.input.topics)
        tally.count(self._runtime.metrics, records, sum(screening.sizes[rows.start : done]))
        if done > rows.start:
            self._runtime.health.clear("delivery")
        if tally.failures and not self._route.dead_letters:
            raise CannotContinue(_how_to_go_on(self._source.group, *tally.failures[0]))
        tally.log_failures(self._failure_lines)
        return done

    def _send(self, reading: Reading, screening: Screening, rows: range, tally: Tally) -> int:
        for part in screening.slices(rows):
            try:
                outcome = screening.outcome(part)
            except ServiceUnavailable:
                if part.start == rows.start:
                    raise
                return part.start  # So that no transaction stays open during the outage.
            tally.add(outcome, reading.records, part.start)
            for emitted in outcome.emitted:
                if emitted.rows:
                    self._sink.send(emitted)
            if outcome.failures and not self._route.dead_letters:
                return part.start + outcome.failures[0].row
            if time.monotonic() - tally.began > BUDGET_SECONDS:
                return part.stop
        return rows.stop


def _blame(screening: Screening, row: int, tally: Tally, error: str) -> None:
    """The broker has refused what a single record became."""
    if not tally.failures:
        screening.condemn(Failure(row, "write", error, "the broker refused one of the record's messages"))
    elif not screening.shorten_letter(row):
        record = tally.failures[0][0]
        raise CannotContinue(
            f"the broker refuses ({error}) the dead letter for {partition_name(partition_of(record))} "
            f"offset {record.offset()}; check the limits of the topic for dead letters"
        )


def _how_to_go_on(group: str, record: Message, failure: Failure) -> str:
    return (
        f"the record at {partition_name(partition_of(record))} offset {record.offset()} "
        f"failed in {failure.step}: [{failure.error}] {failure.message}. "
        "Everything before it is committed. To go on, correct the pipeline, "
        "or add `dead_letter: {topic: NAME}` to it, or stop the group and skip the record with "
        f"`kafka-consumer-groups.sh --bootstrap-server BROKER --group {group} --reset-offsets "
        f"--topic {record.topic()}:{record.partition()} --to-offset {offset_of(record) + 1} --execute`"
    )
