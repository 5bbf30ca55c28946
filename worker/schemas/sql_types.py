"""Converts between schemas and the Spark types that expressions see."""

from collections.abc import Iterable
from functools import reduce

from worker.records import types
from worker.records.types import ArrayType, DataType, MapType, StructType
from worker.schemas.combining import merged
from worker.schemas.model import (
    ANY,
    NOTHING,
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    is_any,
    is_null,
    nodes_of,
    nullable,
)

_JSON_TYPES: list[DataType] = [
    *(types.STRING, types.BIGINT, types.DOUBLE, types.BOOLEAN),
    *(ArrayType(types.MIXED), MapType(types.STRING, types.MIXED)),
]


def possible_types(schema: Schema, within: tuple[Schema, ...] = ()) -> list[DataType]:
    """The types that a value which is not null can have: one, or more in a union of unlike branches."""
    if schema in within:
        return [types.NULL]  # No type of Spark's contains itself.
    within = (*within, schema)
    match schema:
        case Scalar() if is_any(schema):
            return _JSON_TYPES
        case Scalar():
            return [schema.type]
        case Array():
            return [ArrayType(_one_type(schema.items, within))]
        case Map():
            return [MapType(types.STRING, _one_type(schema.items, within))]
        case Record():
            return [
                StructType(tuple((field.name, _one_type(field.schema, within)) for field in schema.fields))
            ]
    branches = [branch for branch in schema.branches if not is_null(branch)]
    found = list(dict.fromkeys(kind for branch in branches for kind in possible_types(branch, within)))
    for narrow, wide in ((types.INT, types.BIGINT), (types.FLOAT, types.DOUBLE)):
        if set(found) == {narrow, wide}:
            return [wide]
    return found or [types.NULL]


def _one_type(schema: Schema, within: tuple[Schema, ...]) -> DataType:
    found = possible_types(schema, within)
    return found[0] if len(found) == 1 else types.MIXED


def mixed_values(schemas: Iterable[Schema]) -> Schema:
    """Returns a schema for all that these schemas can hold in the places whose type is MIXED."""
    unions = (
        node for schema in schemas for node in nodes_of(schema) if isinstance(node, Union) or is_any(node)
    )
    return reduce(merged, (union for union in unions if len(possible_types(union)) > 1), NOTHING)


def without_mixed(kind: DataType) -> DataType:
    """The type with NULL in place of MIXED."""
    match kind:
        case ArrayType(element):
            return ArrayType(without_mixed(element))
        case MapType(key, entry):
            return MapType(key, without_mixed(entry))
        case StructType(fields):
            return StructType(tuple((name, without_mixed(field)) for name, field in fields))
    return types.NULL if kind is types.MIXED else kind


def schema_for(kind: DataType, mixed: Schema = ANY) -> Schema:
    """Returns the schema for a type.

    All inside it is nullable, since Spark's types do not say.

    `mixed` stands for the values of type MIXED, which an expression passes on as they are.
    """
    match kind:
        case ArrayType(element):
            return Array(nullable(schema_for(element, mixed)))
        case MapType(types.STRING, entry):
            return Map(nullable(schema_for(entry, mixed)))
        case StructType(fields):
            return Record(None, [Field(name, nullable(schema_for(field, mixed))) for name, field in fields])
    return mixed if kind is types.MIXED else Scalar(kind)


def same_type(first: DataType | None, second: DataType | None) -> DataType | None:
    """Returns the type that both types are, apart from their nulls, or None if they differ."""
    match first, second:
        case (types.NULL, other) | (other, types.NULL):
            return other
        case (types.MIXED, other) | (other, types.MIXED) if other:
            return types.MIXED
        case ArrayType(), ArrayType() if element := same_type(first.element, second.element):
            return ArrayType(element)
        case MapType(), MapType() if entry := same_type(first.value, second.value):
            return MapType(first.key, entry)
        case StructType(), StructType() if dict(first.fields).keys() == dict(second.fields).keys():
            fields = [(name, same_type(kind, dict(second.fields)[name])) for name, kind in first.fields]
            known = tuple((name, kind) for name, kind in fields if kind)
            return StructType(known) if len(known) == len(fields) else None
    return first if first == second else None


def has_gaps(kind: DataType) -> bool:
    """Whether a nested type has a part of which nothing is known, as where a schema recurses."""
    match kind:
        case ArrayType(inner) | MapType(_, inner):
            parts = [inner]
        case StructType(fields):
            parts = [field for _, field in fields]
        case _:
            parts = []
    return any(part is types.NULL or has_gaps(part) for part in parts)
