"""Compares two schemas, merges them into one that holds the values of both, or strips a format's details."""

from dataclasses import replace
from functools import reduce

from worker.records import types
from worker.schemas.model import (
    NOTHING,
    UNSEEN,
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branches_of,
    children_of,
    is_any,
    is_null,
    nullable,
)

_Made = dict[tuple[Schema, Schema], Record]


def branch_name(schema: Schema) -> str:
    """Returns the name that tells a union's branches apart. Branches of one name are merged."""
    if is_null(schema):
        return "null"
    if isinstance(schema, Scalar):
        return schema.name or str(
            types.INT if schema.type in (types.TINYINT, types.SMALLINT) else schema.type
        )
    return schema.name or "record" if isinstance(schema, Record) else type(schema).__name__.lower()


def alike(first: Schema, second: Schema, assumed: set[tuple[Schema, Schema]] | None = None) -> bool:
    """Whether two schemas are the same, so that one definition will do for both."""
    assumed = set() if assumed is None else assumed
    if first is second or (first, second) in assumed:
        return True
    assumed.add((first, second))
    if type(first) is not type(second) or _outline(first) != _outline(second):
        return False
    return all(alike(*pair, assumed) for pair in zip(children_of(first), children_of(second), strict=True))


def _outline(schema: Schema) -> object:
    match schema:
        case Scalar():
            return schema.type, schema.name, schema.attributes
        case Record():
            return (
                schema.name,
                [(field.name, field.attributes, field.optional) for field in schema.fields],
                not schema.others,
            )
        case Array():
            return schema.restricted and schema.attributes
        case Union():
            return len(schema.branches), schema.nulled
    return None


def merged(first: Schema, second: Schema, made: _Made | None = None) -> Schema:
    """Returns a schema for the values of both. A field that only one of two records has becomes optional."""
    made = {} if made is None else made
    if first is second:
        return first
    branches: dict[str, Schema] = {}
    for branch in (*branches_of(first), *branches_of(second)):
        name = branch_name(branch)
        branches[name] = _merged_branch(branches.get(name, branch), branch, made)
    if any(map(is_any, branches.values())):
        branches = {name: member for name, member in branches.items() if is_any(member) or is_null(member)}
    return Union([*branches.values()]) if len(branches) != 1 else branches.popitem()[1]


def _merged_branch(first: Schema, second: Schema, made: _Made) -> Schema:
    if first is second:
        return first
    if isinstance(first, Array) and isinstance(second, Array) and _outline(first) != _outline(second):
        return Array(merged(first.items, second.items, made))
    if isinstance(first, Array | Map) and isinstance(second, Array | Map):
        return replace(first, items=merged(first.items, second.items, made))
    if isinstance(first, Record) and isinstance(second, Record):
        return made.get((first, second)) or _merged_record(first, second, made)
    assert isinstance(first, Scalar) and isinstance(second, Scalar)
    if second is UNSEEN:
        return second
    if first.type != second.type:
        return Scalar(types.INT)  # Only the small integers share a name.
    return first if not first.restricted or alike(first, second) else Scalar(first.type)


def _merged_record(first: Record, second: Record, made: _Made) -> Record:
    record = made[first, second] = Record(first.name, [], first.attributes)
    first_fields, second_fields = (
        {field.name: field for field in version.fields} for version in (first, second)
    )
    names = list(first_fields)
    for before, name in zip([None, *second_fields], second_fields, strict=False):
        if name not in first_fields:
            names.insert(names.index(before) + 1 if before else 0, name)
    for name in names:
        in_first, in_second = first_fields.get(name), second_fields.get(name)
        if in_first and in_second:
            schema = merged(in_first.schema, in_second.schema, made)
            record.fields.append(
                replace(in_first, schema=schema, optional=in_first.optional or in_second.optional)
            )
        else:
            record.fields.append(replace(in_first or second_fields[name], optional=True))
    if first.others or second.others:
        record.others = merged(first.others or NOTHING, second.others or NOTHING, made)
    return record


def without_attributes(schema: Schema, made: dict[Schema, Record] | None = None) -> Schema:
    """The schema as another format sees it: types and the names of records and fields, and no more."""
    made = {} if made is None else made
    match schema:
        case Scalar():
            return schema if schema is UNSEEN else Scalar(schema.type)
        case Array() | Map():
            return type(schema)(without_attributes(schema.items, made))
        case Union():
            return reduce(
                merged, [without_attributes(branch, made) for branch in schema.branches] or [NOTHING]
            )
    if schema not in made:
        record = made[schema] = Record(schema.name, [])
        for field in schema.fields:
            inner = without_attributes(field.schema, made)
            record.fields.append(Field(field.name, nullable(inner) if field.optional else inner))
        record.others = schema.others and without_attributes(schema.others, made)
    return made[schema]
