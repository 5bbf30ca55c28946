"""The JSON Schema keywords that a derived schema takes over from the input's schema.

Keywords that tie several fields together are left out, since any step may break them, and they name fields
and values that may have gone.
"""

import re
from typing import Any

from worker.records import types
from worker.schemas.model import Attributes

SCALARS: dict[str, types.DataType] = {
    "string": types.STRING,
    "integer": types.BIGINT,
    "number": types.DOUBLE,
    "boolean": types.BOOLEAN,
}
NOTES = ("title", "description", "deprecated", "readOnly", "writeOnly")
SAMPLES = ("default", "examples")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_CONSTRAINTS = {
    "string": ("minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"),
    "integer": (*_BOUNDS, "format"),
    "number": (*_BOUNDS, "format"),
    "boolean": (),
    "array": ("minItems", "maxItems", "uniqueItems"),
}
# Confluent's converter reads these to give Connect its types.
_FOR_CONNECT = ("title", "connect.type", "connect.version", "connect.parameters")
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
# An attribute of a union's null branch, which says how the input spelled the union: by `oneOf`, by `anyOf`,
# or by stating no type at all.
SPELLING, UNTYPED = "spelling", "untyped"
_TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    list: "array",
    dict: "object",
    type(None): "null",
}


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value)) or ("integer" if value.is_integer() else "number")


def for_connect(keywords: Attributes) -> Attributes:
    """What Connect's converter needs to know of an object or an array, such as that it is a map."""
    return {word: keywords[word] for word in _FOR_CONNECT if word in keywords and word != "title"}


def decimal_scale(keywords: Attributes) -> int | None:
    """The scale, if this is Connect's decimal."""
    if keywords.get("title") != _CONNECT_DECIMAL or "number" not in keywords.get("type", ()):
        return None
    parameters = keywords.get("connect.parameters")
    scale = str(parameters.get("scale")) if isinstance(parameters, dict) else ""
    return int(scale) if re.fullmatch("-?[0-9]{1,3}", scale) else None


def constraints_of(kind: str, keywords: Attributes) -> Attributes:
    """What the keywords say about a value of this type by itself, as draft 7 spells it."""
    words = (
        _CONSTRAINTS[kind]
        if kind == "array"
        else (*_CONSTRAINTS[kind], *SAMPLES, *_FOR_CONNECT, "enum", "const")
    )
    found = {"type": kind} | {word: keywords[word] for word in words if word in keywords}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(found.get(exclusive), bool) and found.pop(exclusive) and bound in found:  # Draft 4.
            found[exclusive] = found.pop(bound)
    return found
