"""What goes into a pipeline and what comes out. Messages travel as columns, which cost least to fill."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import reduce
from itertools import compress
from operator import iadd
from typing import Any, NamedTuple, Protocol, TypeAlias

Headers: TypeAlias = list[tuple[str, bytes | None]] | None

# As a message's timestamp, this has the producer stamp it.
NOW = 0


class Origin(Protocol):
    """Where a message was read."""

    def topic(self) -> str | None: ...
    def partition(self) -> int | None: ...
    def offset(self) -> int | None: ...


@dataclass(slots=True)
class Batch:
    """Input messages. A row is one index into every column; a value of None is a tombstone."""

    origins: Sequence[Origin]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers]
    timestamps: Sequence[int]

    def rows(self, start: int, end: int) -> "Batch":
        part = slice(start, end)
        return Batch(
            self.origins[part], self.keys[part], self.values[part], self.headers[part], self.timestamps[part]
        )


@dataclass(slots=True)
class Emitted:
    """The messages for one topic, in input order. `rows` holds the input row that each came from."""

    topic: str
    rows: Sequence[int]
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers]
    timestamps: Sequence[int]

    def only(self, kept: Sequence[bool]) -> "Emitted":
        """The messages for which `kept` is true."""
        return Emitted(
            self.topic,
            list(compress(self.rows, kept)),
            list(compress(self.keys, kept)),
            list(compress(self.values, kept)),
            list(compress(self.headers, kept)),
            list(compress(self.timestamps, kept)),
        )


class Failure(NamedTuple):
    """Why a row reached no output. None of it holds record contents."""

    row: int
    step: str
    error: str
    message: str


@dataclass(slots=True)
class Outcome:
    """What a batch became. Failures are in row order, and a failed row is in no `Emitted`."""

    emitted: list[Emitted]
    failures: list[Failure] = field(default_factory=list)
    deleted_rows: list[int] = field(default_factory=list)
    # How many rows it covers, from the first.
    done: int = 0
    skipped_rows: list[int] = field(default_factory=list)  # They held no record, as a heartbeat does.


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    """Those of a batch's slices, as one."""
    by_topic: dict[str, list[Emitted]] = {}
    for outcome in outcomes:
        for each in outcome.emitted:
            by_topic.setdefault(each.topic, []).append(each)
    return Outcome(
        [
            Emitted(topic, *(_column(parts, column.name) for column in fields(Emitted)[1:]))
            for topic, parts in by_topic.items()
        ],
        _column(outcomes, "failures"),
        _column(outcomes, "deleted_rows"),
        outcomes[-1].done,
        _column(outcomes, "skipped_rows"),
    )


def _column(parts: Sequence[object], name: str) -> list[Any]:
    return reduce(iadd, (getattr(part, name) for part in parts), [])
