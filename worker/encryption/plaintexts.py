"""Serializes a value for encryption, and its schema for the ciphertext's header.

Both are stored, so their layout must never change.
"""

import json
import re
from base64 import b64decode
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from worker.formats.json import decode_value
from worker.records import types
from worker.records.recoded import raw_type
from worker.records.values import NEGATIVE_ZERO, Typed, Value
from worker.schemas.model import ANY, Array, Field, Map, Record, Scalar, Schema, Union, is_any, nodes_of
from worker.sql.json_text import leaf_text, spell

_encode_json = msgspec.json.Encoder().encode


def to_plaintext(value: Value) -> bytes:
    if type(value) is str:
        return b"s" + value.encode()
    try:
        return b"j" + _encode_json(value)
    except TypeError:
        return b"t" + _encode_json(_tagged(value))


def from_plaintext(data: bytes) -> Value:
    if data[:1] == b"s":
        return data[1:].decode()
    value = decode_value(data[1:])
    return _untagged(value) if data[:1] == b"t" else value


def _tagged(value: Value) -> Value:
    """Returns the value as JSON with tags: ["array", ...], or [type, value] for a type that JSON lacks."""
    if isinstance(value, dict):
        return {name: _tagged(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return ["array", *map(_tagged, value)]
    if not isinstance(value, Typed):
        return value
    if value is NEGATIVE_ZERO or value.type is types.STRING:
        return spell(value)
    if isinstance(value.type, types.MapType):
        return _tagged(spell(value))
    plain = value.value
    if isinstance(plain, float):
        return [str(value.type), json.dumps(plain)]
    return [str(value.type), plain if isinstance(plain, int) else leaf_text(value.type, plain)]


def _untagged(value: Value) -> Value:
    if isinstance(value, dict):
        return {name: _untagged(inner) for name, inner in value.items()}
    if not isinstance(value, list):
        return value
    if value[0] == "array":
        return [*map(_untagged, value[1:])]
    kind, plain = _type_named(value[0]), value[1]
    if isinstance(plain, str):
        plain = (b64decode if kind is types.BINARY else float if kind in types.FLOATING else Decimal)(plain)
    return Typed(kind, plain)


@lru_cache(256)
def _type_named(name: str) -> types.DataType:
    if found := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
        return types.DecimalType(int(found[1]), int(found[2]))
    if found := re.fullmatch(r"interval (\w+)(?: to (\w+))?", name):
        return types.IntervalType(found[1], found[2] or found[1])
    return types.Atomic(name)


def keeps_raw(schema: Schema) -> bool:
    """Whether recoded leaves are encrypted raw. That needs a schema which shows where each of them is."""
    scalars = (node for node in nodes_of(schema) if isinstance(node, Scalar))
    return all(scalar.raw_type or not raw_type(scalar.type) for scalar in scalars)


def describe_schema(schema: Schema) -> bytes:
    return _encode_json(_described(schema, (), keeps_raw(schema)))


def _described(schema: Schema, within: tuple[Schema, ...], raw: bool) -> Any:
    if schema in within or is_any(schema):
        return "any"
    within = (*within, schema)
    match schema:
        case Scalar():
            return "any" if types.is_nested(schema.type) else str((raw and schema.raw_type) or schema.type)
        case Union():
            return [_described(branch, within, raw) for branch in schema.branches]
        case Array() | Map():
            return {"array" if isinstance(schema, Array) else "map": _described(schema.items, within, raw)}
    record: dict[str, Any] = {
        "fields": {field.name: _described(field.schema, within, raw) for field in schema.fields}
    }
    if optional := [field.name for field in schema.fields if field.optional]:
        record["optional"] = optional
    if schema.others:
        record["others"] = _described(schema.others, within, raw)
    return record


@lru_cache(256)
def described_schema(description: bytes) -> Schema | None:
    """Reads back what `describe_schema` wrote. Returns None if the bytes describe no schema."""
    try:
        return _schema(json.loads(description))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _schema(described: Any) -> Schema:
    if isinstance(described, str):
        return ANY if described == "any" else Scalar(_type_named(described))
    if isinstance(described, list):
        return Union([*map(_schema, described)])
    if "array" in described:
        return Array(_schema(described["array"]))
    if "map" in described:
        return Map(_schema(described["map"]))
    optional, others = described.get("optional", ()), described.get("others")
    fields = [
        Field(name, _schema(field), optional=name in optional) for name, field in described["fields"].items()
    ]
    return Record(None, fields, others=None if others is None else _schema(others))
