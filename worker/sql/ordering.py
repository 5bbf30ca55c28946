"""Spark's equality and order: NaN equals itself and is the largest number, and inner nulls come first."""

import math
from collections.abc import Callable
from typing import Any

from worker.records.conversion import as_text
from worker.records.types import FLOATING, MIXED, ArrayType, DataType, MapType, StructType
from worker.sql.errors import ExpressionError


def sort_key(kind: DataType) -> Callable[[Any], Any] | None:
    """Makes a non-null value into a hashable one that Python compares as Spark does. None if it is one."""
    match kind:
        case ArrayType(element):
            key = _nulls_first(element)
            return lambda array: tuple(map(key, array))
        case StructType(fields):
            keys = [_nulls_first(field) for _, field in fields]
            return lambda struct: tuple([key(field) for key, field in zip(keys, struct, strict=True)])
        case MapType():
            raise ExpressionError("DATATYPE_MISMATCH", "maps cannot be compared or sorted")
    if kind is MIXED:
        return as_text
    return _nan_last if kind in FLOATING else None


def _nan_last(number: float) -> tuple[bool, float]:
    return (True, 0.0) if math.isnan(number) else (False, number)


def _nulls_first(kind: DataType) -> Callable[[Any], tuple[Any, ...]]:
    key = sort_key(kind)
    return lambda value: () if value is None else (key(value) if key else value,)
