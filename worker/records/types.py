"""Spark's types, and the Python value that stands for each while an expression runs.

BOOLEAN is a bool, the integer types are ints, FLOAT and DOUBLE are floats, DECIMAL is a Decimal,
STRING a str and BINARY bytes. DATE counts days and the timestamps count microseconds since 1970, as
ints; an interval counts months or microseconds. ARRAY is a list, MAP a dict and STRUCT a tuple in field
order. Null is None in every type.
"""

from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

MAX_PRECISION = 38


class Atomic(Enum):
    NULL = "void"
    BOOLEAN = "boolean"
    TINYINT = "tinyint"
    SMALLINT = "smallint"
    INT = "int"
    BIGINT = "bigint"
    FLOAT = "float"
    DOUBLE = "double"
    STRING = "string"
    BINARY = "binary"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIMESTAMP_NTZ = "timestamp_ntz"
    # Not a Spark type: that of the elements of an array such as [41, "x"]. They stay record values.
    MIXED = "mixed"

    # Types key the cache that is read for every record, and Enum's own hash is written in Python.
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, slots=True)
class DecimalType:
    precision: int
    scale: int

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})"


@dataclass(frozen=True, slots=True)
class IntervalType:
    """An interval from a largest unit to a smallest: year and month, or day, hour, minute and second."""

    start: str
    end: str

    @property
    def counts_months(self) -> bool:
        return self.start in ("year", "month")

    def __str__(self) -> str:
        return f"interval {self.start}" + ("" if self.start == self.end else f" to {self.end}")


@dataclass(frozen=True, slots=True)
class ArrayType:
    element: "DataType"

    def __str__(self) -> str:
        return f"array<{self.element}>"


@dataclass(frozen=True, slots=True)
class MapType:
    key: "DataType"
    value: "DataType"

    def __str__(self) -> str:
        return f"map<{self.key},{self.value}>"


@dataclass(frozen=True, slots=True)
class StructType:
    """A struct's type. Its names may come from a record, so error text uses `describe()`, never `str()`."""

    fields: "tuple[tuple[str, DataType], ...]"

    def __str__(self) -> str:
        return f"struct<{','.join(f'{name}:{kind}' for name, kind in self.fields)}>"


DataType: TypeAlias = Atomic | DecimalType | IntervalType | ArrayType | MapType | StructType

NULL = Atomic.NULL
BOOLEAN = Atomic.BOOLEAN
TINYINT = Atomic.TINYINT
SMALLINT = Atomic.SMALLINT
INT = Atomic.INT
BIGINT = Atomic.BIGINT
FLOAT = Atomic.FLOAT
DOUBLE = Atomic.DOUBLE
STRING = Atomic.STRING
BINARY = Atomic.BINARY
DATE = Atomic.DATE
TIMESTAMP = Atomic.TIMESTAMP
TIMESTAMP_NTZ = Atomic.TIMESTAMP_NTZ
MIXED = Atomic.MIXED

INTEGER_BITS: dict[DataType, int] = {TINYINT: 8, SMALLINT: 16, INT: 32, BIGINT: 64}
INTEGER_DIGITS: dict[DataType, int] = {TINYINT: 3, SMALLINT: 5, INT: 10, BIGINT: 20}
FLOATING = (FLOAT, DOUBLE)


def is_numeric(kind: DataType) -> bool:
    return kind in INTEGER_BITS or kind in FLOATING or isinstance(kind, DecimalType)


def is_temporal(kind: DataType) -> bool:
    return kind in (DATE, TIMESTAMP, TIMESTAMP_NTZ) or isinstance(kind, IntervalType)


def is_nested(kind: DataType) -> bool:
    return isinstance(kind, ArrayType | MapType | StructType)


def as_decimal(kind: DataType) -> DecimalType:
    """The DECIMAL that holds every value of an integer or decimal type."""
    return kind if isinstance(kind, DecimalType) else DecimalType(INTEGER_DIGITS[kind], 0)


def describe(kind: DataType) -> str:
    """A type's name for error text: a struct's field names are left out."""
    match kind:
        case StructType():
            return "STRUCT"
        case ArrayType(element):
            return f"ARRAY<{describe(element)}>"
        case MapType(key, value):
            return f"MAP<{describe(key)}, {describe(value)}>"
    return str(kind).upper()
