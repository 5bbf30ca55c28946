"""The engine's input and output: a Batch of messages and its Outcome, both held as columns for speed."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, field
from itertools import compress
from typing import Final, NamedTuple, Protocol, TypeAlias, TypeVar

from worker.records.errors import Wait
from worker.state.draft import Draft

T = TypeVar("T")

Headers: TypeAlias = list[tuple[str, bytes | None]] | None

# As a message's timestamp, this has the producer stamp it.
NOW: Final = 0
# As a message's partition, this has the producer choose one by the key.
BY_KEY: Final = -1


class Origin(Protocol):
    """Where a message was read."""

    def topic(self) -> str | None: ...
    def partition(self) -> int | None: ...
    def offset(self) -> int | None: ...


@dataclass
class Batch:
    """Input messages. A row is one index into every column; a value of None is a tombstone."""

    origins: Sequence[Origin]
    keys: list[bytes | None]
    values: list[bytes | None]
    headers: list[Headers]
    timestamps: list[int]
    # How many seconds a message has waited, by its origin and timestamp. Without it, no record is held.
    seconds_waited: Callable[[Origin, int], float] | None = None

    def rows(self, start: int, end: int) -> "Batch":
        part = slice(start, end)
        return Batch(
            self.origins[part],
            self.keys[part],
            self.values[part],
            self.headers[part],
            self.timestamps[part],
            self.seconds_waited,
        )


@dataclass
class Emitted:
    """The messages for one topic, in input order. `rows` holds the input row that each came from."""

    topic: str
    rows: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers]
    timestamps: Sequence[int]
    partitions: Sequence[int] | None = None  # None stands for BY_KEY in every row.

    @property
    def all_partitions(self) -> Sequence[int]:
        return self.partitions or [BY_KEY] * len(self.rows)

    def only(self, kept: Sequence[bool]) -> "Emitted":
        """The messages for which `kept` is true."""
        return Emitted(
            self.topic,
            list(compress(self.rows, kept)),
            list(compress(self.keys, kept)),
            list(compress(self.values, kept)),
            list(compress(self.headers, kept)),
            list(compress(self.timestamps, kept)),
            None if self.partitions is None else list(compress(self.partitions, kept)),
        )


class Failure(NamedTuple):
    """Why a row reached no output. None of it holds record contents."""

    row: int
    step: str
    error: str
    message: str


@dataclass
class Outcome:
    """What a batch became. Failures are in row order, and a failed row is in no `Emitted`."""

    emitted: list[Emitted]
    failures: list[Failure] = field(default_factory=list)
    deleted_rows: list[int] = field(default_factory=list)
    # How many rows it covers, from the first.
    done: int = 0
    skipped_rows: list[int] = field(default_factory=list)  # Rows without a record, such as heartbeats.
    wait: Wait | None = None  # Set if the outcome ends early because the next row is held.
    state_writes: Draft | None = None  # What the rows change in the state, for the caller to apply.


def joined(outcomes: list[Outcome]) -> Outcome:
    """Joins the outcomes of a batch's slices into one."""
    if len(outcomes) == 1:
        return outcomes[0]
    by_topic: dict[str, list[Emitted]] = {}
    for outcome in outcomes:
        for emitted in outcome.emitted:
            by_topic.setdefault(emitted.topic, []).append(emitted)
    return Outcome(
        [
            Emitted(
                topic,
                _chained([part.rows for part in parts]),
                _chained([part.keys for part in parts]),
                _chained([part.values for part in parts]),
                _chained([part.headers for part in parts]),
                _chained([part.timestamps for part in parts]),
                _chained_partitions(parts),
            )
            for topic, parts in by_topic.items()
        ],
        _chained([slice_outcome.failures for slice_outcome in outcomes]),
        _chained([slice_outcome.deleted_rows for slice_outcome in outcomes]),
        outcomes[-1].done,
        _chained([slice_outcome.skipped_rows for slice_outcome in outcomes]),
        outcomes[-1].wait,
    )


def _chained(columns: list[Sequence[T]]) -> list[T]:
    whole: list[T] = []
    for column in columns:
        whole.extend(column)
    return whole


def _chained_partitions(parts: list[Emitted]) -> list[int] | None:
    for part in parts:
        if part.partitions:
            return _chained([part.all_partitions for part in parts])
    return None


def total_length(column: Sequence[Sized | None]) -> int:
    total = 0
    for cell in _as_list(column):
        if cell is not None:
            total += len(cell)
    return total


def longest(column: Sequence[Sized | None]) -> int:
    most = 0
    for cell in _as_list(column):
        if cell is not None:
            most = max(most, len(cell))
    return most


def _as_list(column: Sequence[T]) -> list[T]:
    """Returns the column as a list, over which a compiled loop needs no iterator."""
    return column if isinstance(column, list) else list(column)
