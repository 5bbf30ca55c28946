"""Runs a batch through the pipeline, and turns a record that fails for any output into a dead letter."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from confluent_kafka import Message

from worker.delivery.dead_letters import DeadLetters
from worker.delivery.limits import Limits
from worker.delivery.live_audit import Inputs, LiveAudit
from worker.engine.batch import Batch, Failure, Headers, Origin, Outcome, longest, total_length
from worker.engine.engine import Engine
from worker.kafka.messages import as_batch, read_headers

# Work in slices stays in the processor's cache, and lets the client send one slice while the next is made.
SLICE_RECORDS = 1_000
SLICE_BYTES = 1 << 20
# The worker commits and shows that it is alive only between slices, so slow steps get smaller ones.
SLICE_SECONDS = 1
FEWEST_PACED_ROWS = 16


class Pace:
    """How many rows the pipeline does in SLICE_SECONDS. It starts low, since the first rows may be slow."""

    def __init__(self) -> None:
        self.rows = FEWEST_PACED_ROWS

    def note(self, rows: int, seconds: float) -> None:
        fitting = int(rows * SLICE_SECONDS / max(seconds, 1e-6))
        # A few rows that were quick say little of many.
        wanted = fitting if seconds > SLICE_SECONDS else max(self.rows, min(fitting, 8 * rows))
        self.rows = max(FEWEST_PACED_ROWS, wanted)


@dataclass(frozen=True)
class Transformer:
    """The pipeline, with the limits that its inputs and results must keep to."""

    engine: Engine
    limits: Mapping[str, Limits]
    dead_letters: DeadLetters | None
    max_record_bytes: int
    # May take messages out of an outcome, as a replay does.
    filter: Callable[[Batch, Outcome], None] | None = None
    pace: Pace = field(default_factory=Pace)
    live_audit: LiveAudit | None = None

    def audit(self, outcome: Outcome, inputs: Inputs) -> None:
        if self.live_audit:
            self.live_audit.see(outcome, inputs)

    def rejections(self, outcome: Outcome) -> list[Failure]:
        """The rows of which a topic would refuse a message."""
        selective_topics = self.engine.selective_topics
        for index, emitted in enumerate(outcome.emitted):
            if emitted.topic in selective_topics and None in emitted.keys:
                # A tombstone without a key has nothing to erase, and must not fail its record.
                pairs = zip(emitted.keys, emitted.values, strict=True)
                outcome.emitted[index] = emitted.only([pair != (None, None) for pair in pairs])
        return [
            rejection
            for emitted in outcome.emitted
            if emitted.rows
            for rejection in self.limits[emitted.topic].rejections(emitted)
        ]


class PendingBatch:
    """A micro-batch on its way through the pipeline. It remembers its failed rows from attempt to attempt."""

    def __init__(
        self,
        transformer: Transformer,
        records: Sequence[Message],
        seconds_waited: Callable[[Origin, int], float] | None = None,
    ) -> None:
        if records:
            transformer.engine.start_batch()
        self._transformer = transformer
        self._records = records
        self._seconds_waited = seconds_waited
        self._failures: dict[int, Failure] = {}
        self._unquotable: set[int] = set()
        self._headers: list[Headers] = [None] * len(records)
        self.slice_rows = max(
            1, min(SLICE_RECORDS, SLICE_BYTES * len(records) // (total_length(records) + 1))
        )

        if transformer.engine.reads_headers or (
            transformer.dead_letters and transformer.dead_letters.include_record
        ):
            self._headers, unreadable = read_headers(records)
            self._unquotable.update(unreadable)
            for row in unreadable if transformer.engine.reads_headers else ():
                self.fail(Failure(row, "input", "INVALID_HEADER", "a header's name is not UTF-8"))
        most = transformer.max_record_bytes
        for row, size in enumerate(map(len, records)) if longest(records) > most else ():
            if size > most:
                problem = f"the value has {size} bytes, more than TAILRACE_MAX_RECORD_BYTES"
                self.fail(Failure(row, "input", "RECORD_TOO_LARGE", problem))

    def fail(self, failure: Failure) -> None:
        self._failures[failure.row] = failure

    def inputs_from(self, first_row: int) -> Inputs:
        return Inputs(self._records, self._headers, first_row)

    def keep_only(self, rows: list[int]) -> None:
        """Forgets the other rows, and numbers these afresh."""
        self._records = [self._records[row] for row in rows]
        self._headers = [self._headers[row] for row in rows]
        failures, unquotable = self._failures, self._unquotable
        self._failures = {
            new: failures[old]._replace(row=new) for new, old in enumerate(rows) if old in failures
        }
        self._unquotable = {new for new, old in enumerate(rows) if old in unquotable}

    def shorten_letter(self, row: int) -> bool:
        """Leaves the record out of the row's dead letter. False if it was out already."""
        quoted = row not in self._unquotable
        self._unquotable.add(row)
        return quoted

    def outcome(self, rows: range) -> Outcome:
        """What to write for some rows, numbered from the first of them.

        It may do fewer rows than asked, and says how many in `done`. Failed rows get their dead letters.
        Without a topic for those, the outcome ends at the first failure.
        """
        rows = rows[: min(self.slice_rows, self._transformer.pace.rows)]
        batch = as_batch(self._records[rows.start : rows.stop], self._headers[rows.start : rows.stop])
        batch.seconds_waited = self._seconds_waited
        originals = batch.values
        failures = {
            row - rows.start: known._replace(row=row - rows.start) for row, known in self._known(rows)
        }
        if failures:
            batch.values = [b"" if row in failures else value for row, value in enumerate(originals)]

        began = time.monotonic()
        outcome = self._transformer.engine.process(batch, failures)
        self._transformer.pace.note(outcome.done, time.monotonic() - began)
        failures = {row: failure for row, failure in failures.items() if row < outcome.done}
        rejections = self._transformer.rejections(outcome)
        if outcome.state_writes and (fewer := self._rows_for_state(rows, outcome, rejections)):
            return self.outcome(fewer)
        withheld = {failure.row for failure in rejections} | failures.keys()
        for failure in (*outcome.failures, *rejections):
            failures.setdefault(failure.row, failure)
        if self._transformer.filter:
            self._transformer.filter(batch, outcome)
        if not failures:
            return outcome

        outcome.failures = sorted(failures.values())
        if not self._transformer.dead_letters:
            del outcome.failures[1:]
            outcome.done, outcome.wait = outcome.failures[0].row, None
            withheld = set(range(outcome.done, len(rows)))
        if withheld:
            outcome.emitted = [
                output.only([row not in withheld for row in output.rows]) for output in outcome.emitted
            ]
            outcome.deleted_rows = [row for row in outcome.deleted_rows if row not in withheld]
            outcome.skipped_rows = [row for row in outcome.skipped_rows if row not in withheld]
        if self._transformer.dead_letters:
            batch.values = originals
            unquotable = {row - rows.start for row in self._unquotable}
            outcome.emitted.append(
                self._transformer.dead_letters.letters(batch, outcome.failures, unquotable)
            )
        return outcome

    def _rows_for_state(self, rows: range, outcome: Outcome, rejections: list[Failure]) -> range | None:
        """The rows to take again, if the state's writes include a row that will not be delivered."""
        ends = [rejection.row + 1 for rejection in rejections]
        if rejections:
            first = min(rejections)
            self.fail(first._replace(row=rows.start + first.row))
            self._transformer.pace.rows = max(FEWEST_PACED_ROWS, first.row)  # More may follow.
        if (
            outcome.failures
            and not self._transformer.dead_letters
            and outcome.done > outcome.failures[0].row + 1
        ):
            ends.append(outcome.failures[0].row + 1)
        return rows[: min(ends)] if ends else None

    def _known(self, rows: range) -> list[tuple[int, Failure]]:
        return [(row, failure) for row, failure in self._failures.items() if row in rows]
