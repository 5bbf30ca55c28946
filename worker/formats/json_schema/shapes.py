"""Checks JSON against a schema that states only types and fields, in a third of the validator's time.

This check only ever accepts. Whatever it does not accept goes to the validator, which has the last word.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

import msgspec

from worker.formats.json_schema.keywords import NOTES, SAMPLES
from worker.formats.struct_types import UNUSUAL, struct_type
from worker.schemas.model import Attributes

_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}
_SHAPING = {"type", "properties", "required", "additionalProperties", "items"}
_UNCHECKED = {*NOTES, *SAMPLES, "$schema", "$id", "$comment", "format"}
_UNCHECKED_PREFIXES = ("connect.", "confluent:")


class _Constrained(Exception):
    """The schema says more than a type can."""


def shape_checker(schema: Attributes) -> Callable[[bytes], bool] | None:
    """Returns a function that is true only of valid JSON that spells its integers as such.

    Returns None if the schema says more than types and fields.
    """
    try:
        decode = msgspec.json.Decoder(_annotation(schema)).decode
    except _Constrained:
        return None

    def has_shape(text: bytes) -> bool:
        try:
            decode(text)
        except UNUSUAL:
            return False
        return True

    return has_shape


def _annotation(schema: Any) -> Any:
    if not isinstance(schema, dict):
        raise _Constrained
    match keywords := _checked(schema):
        case {"type": kinds} if keywords.keys() <= _SHAPING:
            kinds = kinds if isinstance(kinds, list) else [kinds]
            return reduce(or_, [_of_type(kind, keywords) for kind in kinds])
        case {"oneOf": [first, second]} | {"anyOf": [first, second]} if len(keywords) == 1:
            null, other = (first, second) if first == {"type": "null"} else (second, first)
            match null, other:
                case {"type": "null"}, {"type": str(kind)} if kind != "null":
                    return _annotation(null) | _annotation(other)
    raise _Constrained


def _checked(schema: Attributes) -> Attributes:
    """Returns the keywords that the validator may check."""
    return {
        word: value
        for word, value in schema.items()
        if word not in _UNCHECKED and not word.startswith(_UNCHECKED_PREFIXES)
    }


def _of_type(kind: str, keywords: Attributes) -> Any:
    if kind in _SCALARS:
        return _SCALARS[kind]
    if kind == "array":
        return list[_annotation(keywords.get("items"))]  # type: ignore[misc]
    fields = {name: _annotation(inner) for name, inner in keywords.get("properties", {}).items()}
    required, others = set(keywords.get("required", ())), keywords.get("additionalProperties")
    if isinstance(others, dict) and not fields and not required:
        return dict[str, _annotation(others)]  # type: ignore[misc]
    if required <= fields.keys() and (struct := struct_type(fields, required)):
        return struct
    raise _Constrained
