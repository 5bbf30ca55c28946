"""Spark's types, and the Python value that stands for each while an expression runs.

BOOLEAN is a bool, the integer types are ints, FLOAT and DOUBLE are floats, DECIMAL is a Decimal,
STRING a str and BINARY bytes. DATE counts days and the timestamps count microseconds since 1970, as
ints. ARRAY is a list, MAP a dict and STRUCT a tuple in field order. Null is None in every type.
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
    """Its names may come from a record, so `str()` of a nested type must stay out of error text."""

    fields: "tuple[tuple[str, DataType], ...]"

    def __str__(self) -> str:
        return f"struct<{','.join(f'{name}:{kind}' for name, kind in self.fields)}>"


DataType: TypeAlias = Atomic | DecimalType | ArrayType | MapType | StructType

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
