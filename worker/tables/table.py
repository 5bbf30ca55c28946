"""The one interface of a lookup's table, whatever its source."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Protocol, TypeAlias

from worker.records.errors import RecordError
from worker.records.types import DataType, StructType
from worker.records.values import Record
from worker.tables.layout import Layout, TableError
from worker.tables.matching import Key
from worker.tables.row_types import merged_type

# Each key that has a row, with the row or with what fails the records that ask for it.
Answers: TypeAlias = dict[Key, Record | RecordError]


class UnknownColumns(TableError):
    """A schema is to be derived, and nothing says which fields the rows have."""


class Table(ABC):
    """Rows by key. The counters are for the metrics."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self.layout = layout
        self.hits = self.misses = self.errors = 0
        self.stale = False
        self.changed_at = time.monotonic()

    @abstractmethod
    def get_many(self, keys: Collection[Key]) -> Answers:
        """Leaves out the keys that have no row. An outage is no miss: it raises ServiceUnavailable."""

    def size(self) -> int:
        """How many rows are in memory."""
        return 0

    def examples(self) -> Iterable[Record]:
        """Rows, or stand-ins for rows, that between them show each field with its type."""
        return ()

    @cached_property
    def row_type(self) -> DataType:
        """As it is when first asked for, since a schema that was derived from it stays in use."""
        if (kind := merged_type(self.examples(), self.layout)) == StructType(()):
            raise UnknownColumns(
                f"table {self.name} has no rows to take a schema's fields from; list the fields under `types`"
            )
        return kind


class UnreachableTable(Table):
    """Its pipeline can be planned and explained, but not run."""

    def __init__(self, name: str, layout: Layout, reason: str) -> None:
        super().__init__(name, layout)
        self._reason = reason

    def get_many(self, keys: Collection[Key]) -> Answers:
        raise TableError(self._reason)


class TableSource(Protocol):
    """Where a table's rows lie. Lookups with equal sources share one table."""

    @property
    def name(self) -> str: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def formats(self) -> tuple[str, ...]:
        """Of the messages that it reads."""

    def open(self) -> Table: ...


class Tables:
    """Opens each source once. A worker's subclass also keeps the tables up to date."""

    def __init__(self) -> None:
        self.opened: dict[TableSource, Table] = {}

    def table(self, source: TableSource) -> Table:
        if source not in self.opened:
            self.opened[source] = self._open(source)
        return self.opened[source]

    def _open(self, source: TableSource) -> Table:
        return source.open()
