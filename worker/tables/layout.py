"""Describes the key, fields and types that a lookup wants of a table's rows, and the errors of tables."""

from dataclasses import dataclass
from typing import TypeAlias

from worker.records.errors import SetupError
from worker.records.paths import FieldPath
from worker.records.types import Atomic, DataType, DecimalType

Types: TypeAlias = tuple[tuple[FieldPath, DataType], ...]


class TableError(SetupError):
    """A table cannot be used. The text says where, why and what to do."""


class BadRow(Exception):
    """A row cannot be used. The text says why, and the code that catches it adds where the row is."""


@dataclass(frozen=True)
class Layout:
    """A lookup's `by`, `fields` and `types`, and how its pipeline reads names and times."""

    by: tuple[FieldPath, ...] = ()  # Empty where the key comes beside the row.
    fields: tuple[FieldPath, ...] = ()  # With none, the whole row.
    types: Types = ()
    case_sensitive: bool = False
    timezone: str = "UTC"
    by_network: bool = False
    row_type: DataType | None = None  # If `types` is one type for the whole row.

    @property
    def plain_type(self) -> DataType | None:
        """The stated type of a row that is one plain value."""
        return self.row_type if isinstance(self.row_type, Atomic | DecimalType) else None
