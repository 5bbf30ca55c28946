"""The worker's main loop: reads a micro-batch, transforms it, and commits the results exactly once.

1. Read a micro-batch. Partitions change hands only during this step.
2. Run it through the pipeline. A record that fails anywhere, or that one of its topics would refuse, is
   withheld from every output. A record that waits for its row goes back to the source, with the rest of
   its partition.
3. Send the results and the dead letters.
4. Commit the checkpoint: the results, the input's offsets and its participants' writes, under the group
   generation of step 1. The broker refuses this if the worker has lost its partitions since. While there is
   a backlog, several batches share one commit, so that the worker hardly waits for Kafka.
5. Commit the results of any windows that are due by now, in the same way but without input.

Nothing is remembered but what is committed, so each way that this can fail has one remedy:

- The broker refuses a message, without saying which: abort, and try half as many until it is found.
- Partitions change hands, the transaction is aborted, or a service that the pipeline needs is down: read
  again from the last commit.
- Anything else, a commit without an answer included: make a new producer, which settles the old one's
  transaction; then join the group afresh, and go on from the offsets that the broker has.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from worker.config.spec import Batching
from worker.delivery.checkpoint import Checkpoint
from worker.delivery.interfaces import MicroBatch, Source, TimedWork
from worker.delivery.live_audit import Inputs
from worker.delivery.runtime import Runtime
from worker.delivery.transaction_stats import TransactionStats
from worker.delivery.transformer import PendingBatch, Transformer
from worker.engine.batch import Failure
from worker.kafka.errors import Aborted, CannotContinue, InDoubt, MessageRefused
from worker.kafka.offsets import Commits, Partition, by_topic, commits_after, partition_name, partition_of
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import ServiceUnavailable, Wait

# Slow steps get shorter transactions and batches, and so stay clear of Kafka's timeouts.
BUDGET_SECONDS = 1
# How long a transaction goes on taking batches that are full. Their records are late already.
BACKLOG_SECONDS = 0.5
FIRST_BATCH_RECORDS = 1_000
# How long a failure keeps the worker not ready, unless a commit comes first.
TROUBLE_SECONDS = 15


@dataclass
class Transaction:
    """What has been sent and is not committed yet."""

    began: float
    membership: object
    reached: Commits = field(default_factory=dict)
    stats: TransactionStats = field(default_factory=TransactionStats)


class Loop:
    """Reads a batch, transforms it and commits it, until it is stopped."""

    def __init__(
        self,
        runtime: Runtime,
        source: Source,
        transformer: Transformer,
        checkpoint: Checkpoint,
        batching: Batching,
        timed_work: TimedWork | None = None,
    ) -> None:
        self._timed_work = timed_work
        self._runtime = runtime
        self._source = source
        self._transformer = transformer
        self._checkpoint = checkpoint
        self._now = runtime.retrier.clock.monotonic
        self._batching = batching
        self._batch_records = min(FIRST_BATCH_RECORDS, batching.max_records)
        self._backlog_records = batching.max_records
        self._work_seconds = 0.0
        self._open: Transaction | None = None
        # After an abort, one batch is committed by itself, so that the worker always moves on.
        self._may_share_commit = True
        self._failure_lines = RateLimit(100)
        self._outage_lines = RateLimit(1)

    def run(self, finished: Callable[[], bool]) -> None:
        retrier = self._runtime.retrier
        self._source.join()
        while self._open or (self._timed_work and self._timed_work.has_results) or not finished():
            if not (self._open and retrier.stopping):
                retrier.check()
            try:
                self._turn()
            except InDoubt as doubt:
                log.warning("starting afresh from the committed offsets", reason=str(doubt))
                self._runtime.health.report("delivery", str(doubt), TROUBLE_SECONDS)
                self._forget_transaction()
                self._checkpoint.reopen()
                retrier.sleep(0.1)
                self._source.rejoin()

    def _turn(self) -> None:
        try:
            batch = self._source.read(min(self._batch_records, self._backlog_records))
            self._checkpoint.start_batch()
            if batch.is_rewound:
                self._abort()
            elif batch.records or batch.ends or self._open:
                self._deliver(batch)
            if self._timed_work and batch.membership is not None and not self._open:
                self._commit_timed_work(self._timed_work, batch.membership)
        except (Aborted, MessageRefused) as abort:
            log.info("reading again from the last commit", reason=str(abort))
            self._abort()
            self._source.rewind()
        except ServiceUnavailable as outage:
            if self._outage_lines.take():
                log.warning("waiting", reason=str(outage))
            self._runtime.health.report("delivery", str(outage), TROUBLE_SECONDS)
            self._abort()
            self._source.rewind()
            self._runtime.retrier.sleep(0.5)

    def _deliver(self, batch: MicroBatch) -> None:
        """Transforms, sends and commits a batch, usually in one transaction."""
        pending = PendingBatch(self._transformer, batch.records, batch.seconds_waited)
        # A backlog is read a slice at a time, which stays in the processor's cache until it is sent.
        is_behind = batch.is_full and batch.has_backlog and self._prefers_small_batches
        self._backlog_records = pending.slice_rows if is_behind else self._batching.max_records
        left = range(len(batch.records))
        span, self._work_seconds = len(left), 0
        try:
            while True:
                rows, has_earlier_batches = left[:span], self._open is not None
                transaction = self._open = self._open or Transaction(self._now(), batch.membership)
                try:
                    done = self._send(batch, pending, rows, transaction)
                    if done < len(batch.records) or not self._takes_more(batch, transaction):
                        self._commit(transaction)
                except MessageRefused as refusal:
                    if has_earlier_batches:
                        raise
                    self._abort()
                    span = max(1, len(rows) // 2)
                    if len(rows) == 1:
                        _blame(pending, rows.start, transaction.stats, str(refusal))
                else:
                    left, span = range(done, len(batch.records)), span * 2
                    if not left:
                        self._may_share_commit = True
                        return
                self._runtime.retrier.check()
        except InDoubt:
            self._work_seconds = math.inf  # It may have timed out on a link that is too narrow for it.
            raise
        finally:
            self._resize(len(batch.records))

    def _send(self, batch: MicroBatch, pending: PendingBatch, rows: range, transaction: Transaction) -> int:
        """Sends the results of as many rows as there is time for, and returns the first row not done."""
        done = rows.start
        deadline = max(self._now() + BUDGET_SECONDS, transaction.began + self._checkpoint.commit_interval)
        while done < rows.stop:
            began = self._now()
            try:
                outcome = pending.outcome(range(done, rows.stop))
            except ServiceUnavailable:
                if done == rows.start:
                    raise
                break  # So that no transaction stays open during the outage.
            self._work_seconds += self._now() - began
            try:
                self._checkpoint.send(outcome)
            finally:  # `_blame` asks the stats whether a refused message was a dead letter.
                transaction.stats.add_results(outcome, batch.records, done)
            self._transformer.audit(outcome, pending.inputs_from(done))
            done += outcome.done
            if outcome.wait:
                self._hold(batch, pending, done, outcome.wait)
                rows = rows[: len(batch.records) - rows.start]
            if self._must_stop(transaction) or self._now() > deadline:
                break

        transaction.reached |= commits_after(batch.receipts[rows.start : done], self._source.topics)
        for partition, end in batch.ends.items() if done == len(batch.records) else ():
            if end.offset > transaction.reached.get(partition, (-1,))[0]:
                transaction.reached[partition] = end
        inputs = by_topic(
            batch.records[rows.start : done], self._transformer.engine.plan.pipeline.input.topics
        )
        transaction.stats.add_inputs(inputs)
        return done

    def _commit_timed_work(self, work: TimedWork, membership: object) -> None:
        """No input is read until all that is due is out, so closed windows do not pile up in memory."""
        is_due = work.is_due()
        while is_due:
            self._runtime.retrier.check()
            transaction = self._open = Transaction(self._now(), membership)
            try:
                for outcome in work.results():
                    self._checkpoint.send(outcome)
                    transaction.stats.add_window_results(outcome)
                    self._transformer.audit(outcome, Inputs())
                    if self._now() - transaction.began > BUDGET_SECONDS:
                        break
                self._commit(transaction)
            except MessageRefused as refusal:
                work.refused(str(refusal))
                raise
            is_due = work.has_results

    def _hold(self, batch: MicroBatch, pending: PendingBatch, first: int, wait: Wait) -> None:
        """Takes a row out of the batch, with the later rows of its partition."""
        records, partition = batch.records, partition_of(batch.records[first])
        held = [row for row in range(first, len(records)) if partition_of(records[row]) == partition]
        self._source.hold([records[row] for row in held], wait)
        kept = sorted(set(range(len(records))).difference(held))
        pending.keep_only(kept)
        batch.records, batch.receipts = [records[row] for row in kept], [batch.receipts[row] for row in kept]
        batch.ends.pop(partition, None)
        batch.has_backlog = False  # So that what came before is committed now.

    @property
    def _prefers_small_batches(self) -> bool:
        """Whether to read a backlog in small batches: not if each costs a commit or a broker request."""
        return self._batching.shares_commits and not self._transformer.engine.asks_for_each_batch

    def _takes_more(self, batch: MicroBatch, transaction: Transaction) -> bool:
        seconds = max(self._checkpoint.commit_interval, BACKLOG_SECONDS if batch.is_full else 0)
        return (
            batch.has_backlog
            and self._may_share_commit
            and self._batching.shares_commits
            and not (self._runtime.retrier.stopping or self._must_stop(transaction))
            and self._now() - transaction.began < seconds
        )

    def _commit(self, transaction: Transaction) -> None:
        if self._checkpoint.commit(transaction.reached, transaction.membership):
            self._runtime.health.clear("delivery")
        self._open = None
        transaction.stats.count(self._runtime.metrics, self._runtime.health, self._now() - transaction.began)
        if self._must_stop(transaction):
            # Kafka's own tool would limit the offset to the end of the empty offset topic, which is 0.
            group = None if self._runtime.has_second_cluster else self._source.group
            raise CannotContinue(_how_to_go_on(group, *transaction.stats.failures[0]))
        transaction.stats.log_failures(self._failure_lines)

    def _must_stop(self, transaction: Transaction) -> bool:
        return bool(transaction.stats.failures) and not self._transformer.dead_letters

    def _abort(self) -> None:
        with suppress(MessageRefused):  # The message will be refused again, and then be looked for.
            self._checkpoint.abort()
        self._forget_transaction()

    def _forget_transaction(self) -> None:
        if self._open:
            self._runtime.metrics.aborts.inc()
            self._may_share_commit = False
            self._open = None

    def _resize(self, records: int) -> None:
        """Sizes the next batch by the pipeline's own work.

        A slow commit does not shrink a batch, since a smaller one would wait as long for Kafka.
        """
        if not records:
            return
        wanted = records // 2
        if self._work_seconds < BUDGET_SECONDS:
            # A small batch that was quick says little of a large one.
            fitting = int(records * BUDGET_SECONDS / max(self._work_seconds, 1e-6))
            wanted = max(self._batch_records, 2 * min(self._batch_records, fitting))
        self._batch_records = max(1, min(wanted, self._batching.max_records))


def _blame(pending: PendingBatch, row: int, stats: TransactionStats, error: str) -> None:
    """Fails the one record whose message the broker has refused, or shortens its refused dead letter."""
    if not stats.failures:
        pending.fail(Failure(row, "write", error, "the broker refused one of the record's messages"))
    elif not pending.shorten_letter(row):
        partition, offset, _ = stats.failures[0]
        raise CannotContinue(
            f"the broker refuses ({error}) the dead letter for {partition_name(partition)} "
            f"offset {offset}; check the limits of the topic for dead letters"
        )


def _how_to_go_on(group: str | None, partition: Partition, offset: int, failure: Failure) -> str:
    advice = (
        f"the record at {partition_name(partition)} offset {offset} "
        f"failed in {failure.step}: [{failure.error}] {failure.message}. "
        "Everything before it is committed. To go on, correct the pipeline, "
        "or add `dead_letter: {topic: NAME}` to it"
    )
    if group is None:
        return advice
    return (
        f"{advice}, or stop the group and skip the record with "
        f"`kafka-consumer-groups.sh --bootstrap-server BROKER --group {group} --reset-offsets "
        f"--topic {partition[0]}:{partition[1]} --to-offset {offset + 1} --execute`"
    )
