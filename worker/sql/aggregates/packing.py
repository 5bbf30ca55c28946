"""Record values and types as plain data that MessagePack stores. This is a stored format.

Null, a boolean, text, a BIGINT and a float stand for themselves. Any other value is a tag and its parts.
"""

from decimal import Decimal
from typing import Any, Final

from worker.records.recoded import Recoded
from worker.records.types import ArrayType, Atomic, DataType, DecimalType, IntervalType, MapType, StructType
from worker.records.values import AliasedEnum, MapValue, Packed, Typed, Value, Verbatim

_PLAIN: Final = frozenset([type(None), bool, str, float])


def pack(value: Value) -> Any:
    if type(value) in _PLAIN:
        return value
    match value:
        case int():
            return value if -(2**63) <= value < 2**63 else ("integer", str(value))
        case Verbatim():
            return "number", str(value, "ascii")
        case AliasedEnum():
            return "enum", value.names
        case Recoded():
            return "recoded", pack_type(value.type), _pack_typed(value.value), pack(value.raw)
        case Typed():
            tag = "message" if isinstance(value, Packed) else "typed"
            return tag, pack_type(value.type), _pack_typed(value.value)
        case list():
            return "array", [*map(pack, value)]
    tag = "map" if isinstance(value, MapValue) else "object"
    return tag, {name: pack(field) for name, field in value.items()}


def unpack(packed: Any) -> Value:
    if not isinstance(packed, (tuple, list)):
        return packed
    match packed:
        case "typed" | "message" as tag, kind, value:
            return (Typed if tag == "typed" else Packed)(unpack_type(kind), _unpack_typed(value))
        case "integer", digits:
            return int(digits)
        case "number", spelling:
            return Verbatim(spelling.encode())
        case "enum", names:
            return AliasedEnum(tuple(names))
        case "recoded", kind, value, raw:
            return Recoded(unpack_type(kind), _unpack_typed(value), unpack(raw))
        case "array", elements:
            return [*map(unpack, elements)]
    tag, fields = packed
    return (MapValue if tag == "map" else dict)({name: unpack(field) for name, field in fields.items()})


def _pack_typed(value: Any) -> Any:
    """Packs what a `Typed` holds, which is nested only in a map whose keys are not text."""
    match value:
        case Decimal():
            return "decimal", str(value)
        case float():
            return float(value)
        case bytes():
            return value
        case dict():
            return "entries", [*map(_pack_typed, value.items())]
        case list() | tuple():
            return "list" if isinstance(value, list) else "tuple", [*map(_pack_typed, value)]
    return pack(value)


def _unpack_typed(packed: Any) -> Any:
    match packed:
        case "decimal", digits:
            return Decimal(digits)
        case "entries" | "list" | "tuple" as tag, parts:
            return {"entries": dict, "list": list, "tuple": tuple}[tag](map(_unpack_typed, parts))
    return unpack(packed)


def pack_type(kind: DataType) -> Any:
    match kind:
        case Atomic():
            return kind.value
        case DecimalType(precision, scale):
            return "decimal", precision, scale
        case IntervalType(start, end):
            return "interval", start, end
        case ArrayType(element):
            return "array", pack_type(element)
        case MapType(key, value):
            return "map", pack_type(key), pack_type(value)
    return "struct", [(name, pack_type(field)) for name, field in kind.fields]


def unpack_type(packed: Any) -> DataType:
    match packed:
        case "decimal", precision, scale:
            return DecimalType(precision, scale)
        case "interval", start, end:
            return IntervalType(start, end)
        case "array", element:
            return ArrayType(unpack_type(element))
        case "map", key, value:
            return MapType(unpack_type(key), unpack_type(value))
        case "struct", fields:
            return StructType(tuple((name, unpack_type(field)) for name, field in fields))
    return Atomic(packed)
