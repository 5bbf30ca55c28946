"""Takes fields out of a schema by name, at any depth."""

from collections.abc import Container
from dataclasses import replace

from worker.schemas.combining import merged
from worker.schemas.model import Array, Map, Record, Scalar, Schema, Union, is_any, nodes_of


def field_names(schema: Schema) -> set[str]:
    return {field.name for node in nodes_of(schema) if isinstance(node, Record) for field in node.fields}


def may_hold(schema: Schema, names: Container[str]) -> bool:
    """Whether a value can have a field of one of these names anywhere in it."""
    is_open = any(
        is_any(node) or isinstance(node, Map) or (isinstance(node, Record) and node.others)
        for node in nodes_of(schema)
    )
    return is_open or any(name in names for name in field_names(schema))


def pruned(schema: Schema, listed: Container[str], keeps: bool, made: dict[Schema, Record]) -> Schema:
    """Returns the schema without the listed fields or, with `keeps`, with only them and their parents."""

    def pruned_entries(entries: Schema) -> Schema:
        rest = pruned(entries, listed, keeps, made)
        # An entry that is kept for its key is kept whole.
        return merged(entries, rest) if keeps else rest

    match schema:
        case Array():
            return replace(schema, items=pruned(schema.items, listed, keeps, made))
        case Map():
            return replace(schema, items=pruned_entries(schema.items))
        case Union():
            return Union([pruned(branch, listed, keeps, made) for branch in schema.branches])
        case Scalar():
            return schema
    if schema in made:
        return made[schema]
    record = made[schema] = Record(schema.name, [], schema.attributes)
    for field in schema.fields:
        if field.name in listed:
            record.fields += [field] if keeps else []
        elif not keeps:
            record.fields.append(replace(field, schema=pruned(field.schema, listed, keeps, made)))
        elif may_hold(field.schema, listed):
            # The parent is present only in the records where something inside it is kept.
            record.fields.append(
                replace(field, schema=pruned(field.schema, listed, keeps, made), optional=True)
            )
    record.others = schema.others and pruned_entries(schema.others)
    return record
