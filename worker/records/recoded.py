"""Decimals, dates and times that a producer such as Debezium encodes as integers, bytes or structs."""

import re
from base64 import b64decode
from decimal import Decimal
from fractions import Fraction
from typing import Any

from worker.records.errors import RecordError
from worker.records.types import (
    BIGINT,
    BINARY,
    DATE,
    INT,
    MAX_PRECISION,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    DecimalType,
    StructType,
)
from worker.records.values import Typed, Value

_DECIMAL_FIELDS = ({"scale", "value"}, {"scale", "value", "precision"})
STRUCT_DECIMAL = DecimalType(MAX_PRECISION, 18)  # What Spark takes for a decimal of unknown scale.
_ORACLE_SCALE = 127
_LONGEST_DECIMAL = 1_000  # In bytes, and in places.
_RAW_TYPES: dict[DataType, DataType] = {DATE: INT, TIMESTAMP: BIGINT, TIMESTAMP_NTZ: BIGINT}


class Recoded(Typed):
    """A leaf that its format holds as another type, such as a date in an integer.

    Digests and ciphertexts are made of the `raw` value, so they do not depend on which names Tailrace knows.
    """

    __slots__ = ("raw",)

    def __init__(self, type: DataType, value: Any, raw: Value) -> None:
        self.type = type
        self.value = value
        self.raw = raw


def raw_type(kind: DataType) -> DataType | None:
    """Returns the type that a format may store this scalar type as, such as INT for DATE, or None."""
    is_wide = isinstance(kind, DecimalType) and kind.scale > 0 and kind.precision > MAX_PRECISION
    return BINARY if is_wide else _RAW_TYPES.get(kind)


def recoded_leaves(value: Value) -> list[Recoded]:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in recoded_leaves(part)]
    return [value] if isinstance(value, Recoded) else []


def as_raw(value: Value) -> Value:
    """Returns the value as its format stores it, which is the same object if no leaf is recoded."""
    if isinstance(value, Recoded):
        return value.raw
    if not (isinstance(value, dict | list) and recoded_leaves(value)):
        return value
    if isinstance(value, list):
        return [*map(as_raw, value)]
    raw = value.copy()
    raw.update({name: as_raw(field) for name, field in value.items()})
    return raw


def struct_decimal(value: Value) -> Decimal | None:
    """The number in Debezium's VariableScaleDecimal or `confluent.type.Decimal`, known by its fields."""
    if not isinstance(value, dict) or value.keys() not in _DECIMAL_FIELDS:
        return None
    scale, digits = (
        part.value if isinstance(part, Typed) else part for part in (value["scale"], value["value"])
    )
    try:
        digits = b64decode(digits, validate=True) if isinstance(digits, str) else digits
    except ValueError:
        return None
    if type(scale) is not int or not (isinstance(digits, bytes) and digits):
        return None
    if max(len(digits), abs(scale)) > _LONGEST_DECIMAL:
        return None
    return Decimal(f"{int.from_bytes(digits, signed=True)}E{-scale}")


def is_decimal_struct(kind: DataType) -> bool:
    return isinstance(kind, StructType) and {name for name, _ in kind.fields} in _DECIMAL_FIELDS


def as_struct_decimal(value: Value) -> Decimal | None:
    """Returns a decimal struct's number for an expression. Raises RecordError rather than round it."""
    if value is None:
        return None
    if (number := struct_decimal(value)) is not None:
        fitted = Decimal(f"{number:.{STRUCT_DECIMAL.scale}f}")
        if fitted == number and fitted.adjusted() < STRUCT_DECIMAL.precision - STRUCT_DECIMAL.scale:
            return fitted
    problem = f"an object of scale and value holds no number that fits {STRUCT_DECIMAL}"
    raise RecordError("NUMERIC_VALUE_OUT_OF_RANGE", problem)


def oracle_number(text: str) -> Typed | None:
    """The raw value of this number in an Avro decimal(64,127), or None if the text is no plain number."""
    if not re.fullmatch(r"-?(0|[1-9][0-9]{0,63})(\.[0-9]{0,63}[1-9])?", text):
        return None
    digits = int(Fraction(text) * 10**_ORACLE_SCALE)
    return Typed(BINARY, digits.to_bytes((digits + (digits < 0)).bit_length() // 8 + 1, signed=True))
