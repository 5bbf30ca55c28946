"""Turns a Connect schema into a type annotation, against which msgspec checks a payload while parsing.

Only the usual payload passes, in which every field is there and is spelled as Connect does by default.
"""

from abc import ABC
from collections.abc import Callable
from typing import Annotated, Any, TypedDict, cast

import msgspec

from worker.formats.connect.schemas import key_schema, not_null
from worker.formats.connect.types import MOST_DIGITS, PRIMITIVES
from worker.formats.struct_types import struct_type
from worker.records import types
from worker.records.values import Value, Verbatim
from worker.schemas.model import Array, Map, Record, Scalar, Schema, is_nullable

_LARGEST_FLOAT = 3.4028234e38


class _Double(ABC):  # noqa: B024
    """Stands for a number as it was spelled. In an annotation, Verbatim itself would mean any JSON."""


_Double.register(Verbatim)
_Double.register(int)

_CHECKED: dict[types.DataType, Any] = {
    types.STRING: str,
    types.BOOLEAN: bool,
    types.DOUBLE: float,
    types.FLOAT: Annotated[float, msgspec.Meta(ge=-_LARGEST_FLOAT, le=_LARGEST_FLOAT)],
    types.BINARY: bytes,
    **{
        kind: Annotated[int, msgspec.Meta(ge=-(1 << bits - 1), le=(1 << bits - 1) - 1)]
        for kind, bits in types.INTEGER_BITS.items()
    },
}
_DECIMAL = Annotated[bytes, msgspec.Meta(min_length=1, max_length=MOST_DIGITS // 3)]


def parser(schema: Schema) -> Callable[[bytes], Value]:
    """Returns a function that parses a payload as plain JSON, without the fields that the schema lacks."""
    annotation = _annotation(schema, builds=True)
    return msgspec.json.Decoder(annotation, dec_hook=_unless_boolean, float_hook=Verbatim).decode


def checker(schema: Schema) -> Callable[[bytes], object]:
    """Returns a function that only checks a payload, and also refuses a field that the schema lacks."""
    return msgspec.json.Decoder(_annotation(schema, builds=False)).decode


def _unless_boolean(annotation: type, value: Value) -> Value:
    return None if value.__class__ is bool else value


def _annotation(schema: Schema, *, builds: bool) -> Any:
    kind: Any = None  # Nothing passes but null.
    match only := not_null(schema):
        case Record():
            fields = {field.name: _annotation(field.schema, builds=builds) for field in only.fields}
            kind = cast(Any, TypedDict)("Payload", fields) if builds else struct_type(fields, fields)
        case Array() | Map() if not key_schema(only):
            items = _annotation(only.items, builds=builds)
            kind = list[items] if isinstance(only, Array) else dict[str, items]  # type: ignore[valid-type]
        case Scalar():
            stored = PRIMITIVES[only.attributes["type"]]
            kind = _DECIMAL if isinstance(only.type, types.DecimalType) else _CHECKED[stored]
            if builds:
                kind = _Double if stored is types.DOUBLE else str if stored is types.BINARY else kind
    if kind is None and not is_nullable(schema):
        return Annotated[str, msgspec.Meta(pattern="(?!)")]
    return kind | None if kind and is_nullable(schema) else kind
