"""The schema model that all formats share: scalars, records, arrays, maps and unions.

It is a graph. A named type is one node, however often it is used, so recursion is a cycle.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from worker.records import types

# What only the format that parsed a node understands: docs, defaults, field numbers. Derivation carries
# them along unread. They are empty in what steps have made, and for an output in another format.
Attributes: TypeAlias = dict[str, Any]
# The names of each enum value that has several.
EnumNames: TypeAlias = tuple[tuple[str, ...], ...]


@dataclass(eq=False)
class Scalar:
    """The schema of a value without fields or elements. ANY is a Scalar too."""

    type: types.DataType
    attributes: Attributes = field(default_factory=dict)
    name: str | None = None  # The name of a named type, such as an enum.
    # Whether it holds only some values of its type, or gives them a meaning: a UUID, whole milliseconds.
    restricted: bool = False
    aliases: EnumNames = ()
    raw_type: types.DataType | None = None  # The type that the format stores, if the values are `Recoded`.


@dataclass(eq=False)
class Field:
    name: str
    schema: "Schema"
    attributes: Attributes = field(default_factory=dict)
    optional: bool = False  # Whether it may be absent, which to a step is not the same as null.
    # Confluent's tags on the field or its type. Only input schemas have any.
    tags: frozenset[str] = frozenset()


@dataclass(eq=False)
class Record:
    name: str | None  # Unique within a parsed schema. None in a record that steps have made.
    fields: list[Field]
    attributes: Attributes = field(default_factory=dict)
    # In an open record, the schema of the fields that it does not name.
    others: "Schema | None" = None


@dataclass(eq=False)
class Array:
    items: "Schema"
    attributes: Attributes = field(default_factory=dict)
    restricted: bool = False  # Whether the attributes hold only while no step changes the array.


@dataclass(eq=False)
class Map:
    """The schema of a map whose keys are text."""

    items: "Schema"
    attributes: Attributes = field(default_factory=dict)


@dataclass(eq=False)
class Union:
    branches: "list[Schema]"
    # Whether steps have made it always null, so that its other branches only tell the type that it had.
    nulled: bool = False


Schema: TypeAlias = Scalar | Record | Array | Map | Union

NULL = Scalar(types.NULL)
# The null in a field whose type no record has shown yet. Unlike NULL, it is never given another type.
UNSEEN = Scalar(types.NULL)
STRING = Scalar(types.STRING)
# Any JSON value, of which no more is known. Steps can enter it, and expressions type it record by record.
ANY = Scalar(types.MIXED)
# The schema that has no values, such as that of the items of an array that is always empty.
NOTHING: Schema = Union([])


def branches_of(schema: Schema) -> list[Schema]:
    return schema.branches if isinstance(schema, Union) else [schema]


def is_null(schema: Schema) -> bool:
    return isinstance(schema, Scalar) and schema.type is types.NULL


def is_any(schema: Schema) -> bool:
    return isinstance(schema, Scalar) and schema.type is types.MIXED


def is_nullable(schema: Schema) -> bool:
    return any(map(is_null, branches_of(schema)))


def nullable(schema: Schema) -> Schema:
    return schema if is_nullable(schema) else Union([NULL, *branches_of(schema)])


def null_first(schema: Schema) -> Schema:
    if not isinstance(schema, Union):
        return schema
    return Union(sorted(schema.branches, key=lambda branch: not is_null(branch)), schema.nulled)


def children_of(schema: Schema) -> list[Schema]:
    match schema:
        case Record():
            return [field.schema for field in schema.fields] + ([schema.others] if schema.others else [])
        case Array() | Map():
            return [schema.items]
    return schema.branches if isinstance(schema, Union) else []


def inline_tags(definition: Any) -> frozenset[str]:
    """The tags that a part of an Avro schema or a JSON Schema states."""
    tags = definition.get("confluent:tags") if isinstance(definition, dict) else None
    return frozenset(map(str, tags if isinstance(tags, list) else [tags] if tags else []))


def nodes_of(schema: Schema, children: Callable[[Schema], list[Schema]] = children_of) -> Iterator[Schema]:
    """Yields the schema and every schema inside it, each once."""
    seen, waiting = {schema}, [schema]
    while waiting:
        yield (node := waiting.pop())
        new = [child for child in dict.fromkeys(children(node)) if child not in seen]
        seen.update(new)
        waiting += reversed(new)


def records_by_name(schema: Schema | None) -> dict[str | None, Record]:
    return {node.name: node for node in nodes_of(schema or NULL) if isinstance(node, Record) and node.name}


def new_name(wish: str, taken: set[str]) -> str:
    """Returns an unused record name that every format accepts, and adds it to `taken`."""
    parts = [re.sub(r"\W|^(?=\d)|^$", "_", part, flags=re.ASCII) for part in wish.split(".")]
    name, number = (base := ".".join(parts)), 1
    while name in taken:
        name = f"{base}{(number := number + 1)}"
    taken.add(name)
    return name
