"""JSON Schema counts `1.0` and `1e3` as integers. Steps must get them as such, or they would be doubles."""

import re
from decimal import Decimal

from worker.records import types
from worker.records.values import Spelled, Value
from worker.schemas.model import Array, Map, Record, Scalar, Schema, branches_of

# Two searches, since one that starts with a fixed byte is far quicker.
_ends_in_zeros = re.compile(rb"\.0+[\s,}\]]").search
_has_exponent = re.compile(rb"e[-+]?\d+[\s,}\]]").search


def may_hold_whole_double(text: bytes) -> bool:
    return bool(_ends_in_zeros(text) or _has_exponent(text.lower()))


def with_integers(value: Value, schemas: list[Schema]) -> Value:
    """The value has been checked against one of these schemas."""
    branches = [branch for schema in schemas for branch in branches_of(schema)]
    if isinstance(value, Spelled):
        kinds = {each.type for each in branches if isinstance(each, Scalar)}
        is_integer = types.BIGINT in kinds and not kinds & {types.DOUBLE, types.MIXED}
        return int(Decimal(bytes(value).decode())) if is_integer else value
    if isinstance(value, list):
        items = [each.items for each in branches if isinstance(each, Array)]
        return [with_integers(each, items) for each in value]
    if isinstance(value, dict):
        return {
            name: with_integers(each, _schemas_of(name, branches))
            if isinstance(each, Spelled | list | dict)
            else each
            for name, each in value.items()
        }
    return value


def _schemas_of(name: str, branches: list[Schema]) -> list[Schema]:
    records = [each for each in branches if isinstance(each, Record)]
    fields = (
        next((field.schema for field in each.fields if field.name == name), each.others) for each in records
    )
    return [*filter(None, fields), *(each.items for each in branches if isinstance(each, Map))]
