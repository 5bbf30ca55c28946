"""An Avro schema as a graph. A named type is one node, however often it is used, so recursion is a cycle."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import fastavro
from fastavro.schema import SchemaParseException, UnknownType

from worker.records.errors import RecordError

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")

# A definition as it was written, with its docs, aliases and whatever else. A node's own fields override it.
Attributes: TypeAlias = dict[str, Any]


@dataclass(eq=False)
class Scalar:
    kind: str  # A primitive, "enum" or "fixed".
    attributes: Attributes = field(default_factory=dict)
    name: str | None = None


@dataclass(eq=False)
class Field:
    name: str
    schema: "Schema"
    attributes: Attributes = field(default_factory=dict)


@dataclass(eq=False)
class Record:
    name: str | None  # The full name. None in a record that steps have made, until it is written out.
    fields: list[Field]
    attributes: Attributes = field(default_factory=dict)


@dataclass(eq=False)
class Array:
    items: "Schema"
    attributes: Attributes = field(default_factory=dict)


@dataclass(eq=False)
class Map:
    items: "Schema"
    attributes: Attributes = field(default_factory=dict)


@dataclass(eq=False)
class Union:
    branches: "list[Schema]"


Schema: TypeAlias = Scalar | Record | Array | Map | Union

NULL = Scalar("null")
STRING = Scalar("string")


def branches_of(schema: Schema) -> list[Schema]:
    return schema.branches if isinstance(schema, Union) else [schema]


def is_null(schema: Schema) -> bool:
    return isinstance(schema, Scalar) and schema.kind == "null"


def is_nullable(schema: Schema) -> bool:
    return any(map(is_null, branches_of(schema)))


def nullable(schema: Schema) -> Schema:
    return schema if is_nullable(schema) else Union([NULL, *branches_of(schema)])


def branch_name(schema: Schema) -> str:
    """What tells a union's branches apart. No two may have the same."""
    if isinstance(schema, Scalar):
        return schema.name or schema.kind
    return schema.name or "record" if isinstance(schema, Record) else type(schema).__name__.lower()


def children_of(schema: Schema) -> list[Schema]:
    match schema:
        case Record():
            return [each.schema for each in schema.fields]
        case Array() | Map():
            return [schema.items]
    return schema.branches if isinstance(schema, Union) else []


def nodes_of(schema: Schema) -> Iterator[Schema]:
    """The schema and all that is in it, each once."""
    seen, waiting = {schema}, [schema]
    while waiting:
        yield (node := waiting.pop())
        new = [child for child in dict.fromkeys(children_of(node)) if child not in seen]
        seen.update(new)
        waiting += reversed(new)


def full_name(definition: Attributes, namespace: str) -> str:
    name: str = definition["name"]
    namespace = definition.get("namespace", namespace) or ""
    return name if "." in name or not namespace else f"{namespace}.{name}"


def namespace_of(name: str) -> str:
    return name.rpartition(".")[0]


def parse_schema(text: str | bytes, references: Sequence[str] = ()) -> Schema:
    """`references` are the schemas that define the names it uses, each after those that it needs."""
    named: dict[str, Schema] = {}
    checked: dict[str, Any] = {}
    try:
        for each in (*references, text):
            definition = json.loads(each)
            # Registries hold many schemas with a default of the wrong type. Reading does not use defaults.
            fastavro.parse_schema(definition, checked, _ignore_default_error=True)
            schema = _parse(definition, "", named)
    except (SchemaParseException, UnknownType, json.JSONDecodeError) as error:
        raise RecordError("INVALID_SCHEMA", f"this is not a valid Avro schema ({error})") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise RecordError("INVALID_SCHEMA", "this is not a valid Avro schema") from None
    return schema


def _parse(definition: Any, namespace: str, named: dict[str, Schema]) -> Schema:
    if isinstance(definition, list):
        return Union([_parse(branch, namespace, named) for branch in definition])
    if isinstance(definition, str):
        if definition in PRIMITIVES:
            return Scalar(definition)
        return named.get(full_name({"name": definition}, namespace)) or named[definition]
    kind = definition["type"]
    if kind in PRIMITIVES:
        return Scalar(kind, definition)
    if kind == "array":
        return Array(_parse(definition["items"], namespace, named), definition)
    if kind == "map":
        return Map(_parse(definition["values"], namespace, named), definition)
    name = full_name(definition, namespace)
    if kind in ("enum", "fixed"):
        named[name] = Scalar(kind, definition, name)
        return named[name]
    record = named[name] = Record(name, [], definition)
    for each in definition["fields"]:
        record.fields.append(Field(each["name"], _parse(each["type"], namespace_of(name), named), each))
    if len({each.name for each in record.fields}) < len(record.fields):
        raise SchemaParseException(f"record {name} has two fields of one name")
    return record
