"""The keywords that a derived schema takes over. Those that tie several fields together are not among them,
since any step may break them, and they name fields and values that may have gone."""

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
