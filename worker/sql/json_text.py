"""Typed values as Spark's `to_json` writes them, except that null fields stay."""

import math
from base64 import b64encode
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any, Final

import msgspec

from worker.records.conversion import to_record
from worker.records.types import (
    BINARY,
    DATE,
    FLOAT,
    FLOATING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    IntervalType,
    MapType,
    is_temporal,
)
from worker.records.values import NEGATIVE_ZERO, Typed, Value, Verbatim
from worker.sql.calendar.casts import temporal_json
from worker.sql.java.numbers import double_text, float_text

_TIMES: Final = frozenset([DATE, TIMESTAMP, TIMESTAMP_NTZ])


def leaf_text(kind: DataType, value: Any, timezone: str = "UTC") -> str:
    """The JSON text of a value that is neither null nor nested, without quotes."""
    if kind in FLOATING:
        return float_text(value) if kind is FLOAT else double_text(value)
    if kind is BINARY:
        return b64encode(value).decode()
    if is_temporal(kind):
        return temporal_json(kind, value, timezone)
    return str(value).lower() if isinstance(value, bool) else str(value)


def key_text(kind: DataType, key: Any) -> str:
    """A map's key as a JSON name. Spark writes a date or timestamp here as the number that it holds."""
    return str(key) if is_temporal(kind) else leaf_text(kind, key)


def spell(leaf: Typed, timezone: str = "UTC") -> Value:
    """What a JSON encoder writes in place of a typed leaf."""
    kind, value = leaf.type, leaf.value
    if kind in _TIMES:
        return temporal_json(kind, value, timezone)
    if type(value) in (int, bool) and not isinstance(kind, IntervalType):
        return Verbatim(b"-0") if leaf is NEGATIVE_ZERO else leaf.value
    if isinstance(kind, MapType):
        write = to_record(kind.value)
        return {key_text(kind.key, key): write(entry) if write else entry for key, entry in value.items()}
    text = leaf_text(kind, value, timezone)
    is_number = isinstance(value, Decimal) or (kind in FLOATING and math.isfinite(value))
    return Verbatim(text) if is_number else text


@lru_cache
def encoder(timezone: str = "UTC") -> Callable[[Value], bytes]:
    """Writes a record value as compact JSON, with timestamps in this zone."""
    return msgspec.json.Encoder(enc_hook=lambda leaf: spell(leaf, timezone)).encode
