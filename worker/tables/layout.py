"""What is wanted of a table, and what reading one gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from worker.records.errors import SetupError
from worker.records.paths import FieldPath
from worker.records.types import DataType
from worker.records.values import Record, Value

Types: TypeAlias = tuple[tuple[FieldPath, DataType], ...]


class TableError(SetupError):
    """A table cannot be used. The text says where, why and what to do."""


class BadRow(Exception):
    """What is wrong with a row, for whoever knows where the row is."""


@dataclass(frozen=True)
class Layout:
    by: FieldPath | None  # None where the key comes beside the row.
    fields: tuple[FieldPath, ...]  # With none, the whole row.
    types: Types
    case_sensitive: bool = False
    timezone: str = "UTC"


class Contents(NamedTuple):
    entries: Iterator[tuple[Value, Record]]  # Each key with its row.
    types: Types  # Under the names that the rows have.
    columns: tuple[str, ...] | None  # Only where every row has just these, and nothing nested.
