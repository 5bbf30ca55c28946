"""The one interface of a lookup's table, whatever its source."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeAlias

from worker.records.errors import BatchTooLarge, ServiceUnavailable
from worker.records.types import DataType, StructType
from worker.records.values import Record, Value
from worker.tables.layout import Layout, TableError
from worker.tables.matching import Key
from worker.tables.row_types import merged_type

# Each key that has a row, with the row, which may be any value, or the RecordError that fails its records.
Answers: TypeAlias = dict[Key, Value]


@dataclass(frozen=True)
class Connection:
    """A server's URL and, for HTTP, the lines of headers to send. Both are secret."""

    url: str = field(repr=False)
    headers: str = field(default="", repr=False)


Connections: TypeAlias = Mapping[str, Connection]


class UnknownColumns(TableError):
    """A schema is to be derived, and nothing says which fields the rows have."""


class Table(ABC):
    """A lookup table, which gives rows by key. Its counters are for the metrics."""

    is_in_memory = False  # If so, asking for many keys at once gains nothing.
    miss_seconds = 0.0  # For how long it may go on giving no row after the row has come.

    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self.layout = layout
        self.hits = self.misses = self.errors = 0
        self.stale = False
        self.has_caught_up = False  # Whether it has read its source to the end, for the current batch.
        self.changed_at = time.monotonic()
        self.on_fetch: Callable[[float], None] = lambda seconds: None

    @abstractmethod
    def get_many(self, keys: Collection[Key]) -> Answers:
        """Returns the rows of the keys that have one. An outage is no miss: it raises ServiceUnavailable."""

    def has_answer(self, keys: Collection[Key]) -> bool:
        """Whether a record that waits for one of these keys should be tried again."""
        try:
            return bool(self.get_many(keys))
        except (ServiceUnavailable, BatchTooLarge):
            return True  # The record then meets the same trouble, where that is handled.

    def connect(self) -> None:  # noqa: B027
        """Raises what would keep the table from answering, as far as that shows without asking for a key."""

    def check(self) -> None:
        """Checks the table as `connect` does, but may also ask for a key."""
        self.connect()

    def close(self) -> None:  # noqa: B027
        """Closes the table's connections."""

    def size(self) -> int:
        """How many rows are in memory."""
        return 0

    def examples(self) -> Iterable[Record]:
        """Rows, or stand-ins for rows, that between them show each field with its type."""
        return ()

    @cached_property
    def row_type(self) -> DataType:
        """The type of the rows. It is found only once, since a schema derived from it stays in use."""
        if (kind := merged_type(self.examples(), self.layout)) == StructType(()):
            raise UnknownColumns(
                f"table {self.name} has nothing to take a schema from; list its fields under `types`, "
                "or give the type of a whole row, as in `types: double`"
            )
        return kind


class UnreachableTable(Table):
    """A table that fails when used, so that its pipeline can be planned and explained, but not run."""

    def __init__(self, name: str, layout: Layout, reason: str) -> None:
        super().__init__(name, layout)
        self._reason = reason

    def get_many(self, keys: Collection[Key]) -> Answers:
        raise TableError(self._reason)

    def connect(self) -> None:
        raise TableError(self._reason)


class TableSource(Protocol):
    """Where a table's rows lie. Lookups with equal sources share one table."""

    @property
    def name(self) -> str: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def formats(self) -> tuple[str, ...]:
        """The names of the formats of the messages that the source reads."""

    def open(self, connections: Connections) -> Table: ...


class Tables:
    """Opens each source once. A worker's subclass also keeps the tables up to date."""

    def __init__(self, connections: Connections | None = None) -> None:
        self._connections = connections or {}
        self.opened: dict[TableSource, Table] = {}

    def table(self, source: TableSource) -> Table:
        if source not in self.opened:
            self.opened[source] = self._open(source)
        return self.opened[source]

    def start_batch(self) -> None:
        """Marks every table as not caught up, since new records may be younger than what it has read."""
        for table in self.opened.values():
            table.has_caught_up = False

    @property
    def have_caught_up(self) -> bool:
        """Whether the latest batch made a table ask a broker for its end."""
        return any(table.has_caught_up for table in self.opened.values())

    def close(self) -> None:
        for table in self.opened.values():
            table.close()

    def _open(self, source: TableSource) -> Table:
        return source.open(self._connections)
