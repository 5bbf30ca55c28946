"""Between schemas and the Spark types that expressions see."""

from collections.abc import Sequence
from functools import reduce

from worker.records import types
from worker.records.types import ArrayType, DataType, MapType, StructType
from worker.schemas.combining import merged
from worker.schemas.model import Array, Field, Map, Record, Scalar, Schema, Union, is_null, nodes_of, nullable


def possible_types(schema: Schema, within: tuple[Schema, ...] = ()) -> list[DataType]:
    """The types that a value which is not null can have: one, or more in a union of unlike branches."""
    if schema in within:
        return [types.NULL]  # No type of Spark's contains itself.
    within = (*within, schema)
    match schema:
        case Scalar():
            return [schema.type]
        case Array():
            return [ArrayType(_one_type(schema.items, within))]
        case Map():
            return [MapType(types.STRING, _one_type(schema.items, within))]
        case Record():
            return [StructType(tuple((each.name, _one_type(each.schema, within)) for each in schema.fields))]
    branches = [branch for branch in schema.branches if not is_null(branch)]
    found = list(dict.fromkeys(kind for branch in branches for kind in possible_types(branch, within)))
    for narrow, wide in ((types.INT, types.BIGINT), (types.FLOAT, types.DOUBLE)):
        if set(found) == {narrow, wide}:
            return [wide]
    return found or [types.NULL]


def _one_type(schema: Schema, within: tuple[Schema, ...]) -> DataType:
    """A union of unlike branches inside an array or a struct is mixed, as it is in JSON."""
    found = possible_types(schema, within)
    return found[0] if len(found) == 1 else types.MIXED


def schema_for(kind: DataType, sources: Sequence[Schema] = ()) -> Schema:
    """Spark does not tell us whether what is inside a computed array, map or struct can be null.

    A MIXED part is a plain JSON scalar, or comes from a union within one of `sources`.
    """
    match kind:
        case ArrayType(element):
            return Array(nullable(schema_for(element, sources)))
        case MapType(types.STRING, entry):
            return Map(nullable(schema_for(entry, sources)))
        case StructType(fields):
            return Record(None, [Field(name, nullable(schema_for(each, sources))) for name, each in fields])
    return _mixed(sources) if kind is types.MIXED else Scalar(kind)


def _mixed(sources: Sequence[Schema]) -> Schema:
    plain = [Scalar(each) for each in (types.BOOLEAN, types.BIGINT, types.DOUBLE, types.STRING)]
    unions = [node for each in sources for node in nodes_of(each) if isinstance(node, Union)]
    found = [branch for union in unions if possible_types(union)[1:] for branch in union.branches]
    return reduce(merged, [*plain, *(each for each in found if not is_null(each))])


def same_type(first: DataType | None, second: DataType | None) -> DataType | None:
    """The one type that both are, but for their nulls. None if there is none."""
    match first, second:
        case (types.NULL, other) | (other, types.NULL):
            return other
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
            parts = [each for _, each in fields]
        case _:
            parts = []
    return any(part is types.NULL or has_gaps(part) for part in parts)
