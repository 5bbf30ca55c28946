"""PostgreSQL's types: which keys each can take, and what its values become in a record."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import psycopg

from worker.records import types
from worker.records.types import ArrayType, DataType, DecimalType
from worker.records.values import Record, Value
from worker.sql.errors import ExpressionError
from worker.tables.cells import caster
from worker.tables.row_types import exact_decimal

_TYPES: dict[str, DataType] = {
    "bool": types.BOOLEAN,
    "int2": types.INT,
    "int4": types.INT,
    "int8": types.BIGINT,
    "float4": types.DOUBLE,
    "float8": types.DOUBLE,
    "numeric": DecimalType(38, 18),
    "date": types.DATE,
    "timestamp": types.TIMESTAMP_NTZ,
    "timestamptz": types.TIMESTAMP,
}
_is_integer = re.compile(r"0|-?[1-9][0-9]{0,18}").fullmatch
_is_text = re.compile(r"[^\0]*").fullmatch
_has_relative_time = re.compile(r"now|today|tomorrow|yesterday|epoch|allballs", re.IGNORECASE).search
_is_temporal = re.compile(r"_?(date|time(stamp)?(tz)?|(date|ts|tstz)(multi)?range)").fullmatch
# For these types, the worker can tell by itself whether PostgreSQL will take a key.
_KEY_TESTS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("int2", "int4", "int8"), lambda key: _is_integer(key) and -(2**63) <= int(key) < 2**63),
    **dict.fromkeys(("text", "varchar", "bpchar", "citext"), _is_text),
    "name": lambda key: _is_text(key) and len(key.encode()) < 64,  # A cast would cut a longer one short.
    "numeric": re.compile(r"-?(0|[1-9][0-9]{0,131071})(\.[0-9]{1,16383})?").fullmatch,
    "uuid": re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}").fullmatch,
}


class ColumnType(NamedTuple):
    """A type in PostgreSQL's catalog."""

    schema: str
    name: str
    equals_schema: str  # Where its `=` is. An extension's may be outside the `search_path`.

    @property
    def needs_server_to_test(self) -> bool:
        return self.name not in _KEY_TESTS

    @property
    def key_test(self) -> Callable[[str], object]:
        """A test that is false for a key which can have no row in a column of this type."""
        if _is_temporal(self.name):
            return lambda key: _is_text(key) and not _has_relative_time(key)
        return _KEY_TESTS.get(self.name, _is_text)


def record_type(name: str, column: psycopg.Column) -> DataType | None:
    """Returns the Spark type for a PostgreSQL type, or None if a schema holds it as text."""
    if name == "numeric" and column.precision and 0 <= (column.scale or 0) <= column.precision <= 38:
        return DecimalType(column.precision, column.scale or 0)
    if name.startswith("_"):
        element = _TYPES.get(name[1:], types.STRING)
        return ArrayType(types.STRING if types.is_temporal(element) else element)
    return _TYPES.get(name)


def restorer(columns: Mapping[str, DataType | None], timezone: str) -> Callable[[Record], Record] | None:
    """Returns a function that gives dates and decimals the types they lose in JSON, or None if needless."""
    readers = [
        (name, _reader(kind, timezone))
        for name, kind in columns.items()
        if kind and (types.is_temporal(kind) or (isinstance(kind, DecimalType) and kind != _TYPES["numeric"]))
    ]

    def restore(row: Record) -> Record:
        return row | {name: read(row[name]) for name, read in readers if row.get(name) is not None}

    return restore if readers else None


def _reader(kind: DataType, timezone: str) -> Callable[[Value], Value]:
    """Returns a column's converter. What the type cannot hold, such as `infinity` or NaN, stays as it is."""
    if isinstance(kind, DecimalType):
        return lambda number: exact_decimal(number, kind) or number
    cast = caster(kind, timezone)

    def read(text: Value) -> Value:
        with suppress(ExpressionError):
            if isinstance(text, str) and not text.endswith(" BC"):
                return cast(text)
        return text

    return read
