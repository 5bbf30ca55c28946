"""Parses the text of an Avro schema into the schema model that all formats share."""

import json
from collections.abc import Sequence
from typing import Any

from worker.formats.avro.types import PRIMITIVES, scalar_for
from worker.records.errors import RecordError
from worker.schemas.model import Array, Attributes, Field, Map, Record, Schema, Union, inline_tags


def full_name(definition: Attributes, namespace: str) -> str:
    name: str = definition["name"]
    namespace = definition.get("namespace", namespace) or ""
    return name if "." in name or not namespace else f"{namespace}.{name}"


def namespace_of(name: str) -> str:
    return name.rpartition(".")[0]


class _RepeatedField(Exception):
    """A record has two fields of one name, which fastavro lets pass."""


def parse_schema(text: str | bytes, references: Sequence[str] = ()) -> Schema:
    """Parses a schema. `references` are the schemas that define the names it uses, in dependency order."""
    from fastavro import schema as checker  # Slow to import, and a JSON pipeline has no use for it.

    named: dict[str, Schema] = {}
    checked: dict[str, Any] = {}
    try:
        for schema_text in (*references, text):
            checkable = json.loads(schema_text, object_hook=_without_logical_type)
            # Registries hold many schemas with a default of the wrong type. Reading does not use defaults.
            checker.parse_schema(checkable, checked, _ignore_default_error=True)
            schema = _parse(json.loads(schema_text), "", named)
    except (checker.SchemaParseException, checker.UnknownType, _RepeatedField, json.JSONDecodeError) as error:
        raise RecordError("INVALID_SCHEMA", f"this is not a valid Avro schema ({error})") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise RecordError("INVALID_SCHEMA", "this is not a valid Avro schema") from None
    return schema


def _without_logical_type(definition: Attributes) -> Attributes:
    """Hides `logicalType` from fastavro, which refuses an invalid decimal that the specification allows."""
    return {key: value for key, value in definition.items() if key != "logicalType"}


def _parse(definition: Any, namespace: str, named: dict[str, Schema]) -> Schema:
    if isinstance(definition, list):
        return Union([_parse(branch, namespace, named) for branch in definition])
    if isinstance(definition, str):
        if definition in PRIMITIVES:
            return scalar_for({"type": definition})
        return named.get(full_name({"name": definition}, namespace)) or named[definition]
    kind = definition["type"]
    if kind in PRIMITIVES:
        return scalar_for(definition)
    if kind == "array":
        return Array(_parse(definition["items"], namespace, named), definition)
    if kind == "map":
        return Map(_parse(definition["values"], namespace, named), definition)
    name = full_name(definition, namespace)
    if kind in ("enum", "fixed"):
        named[name] = scalar_for(definition, name)
        return named[name]
    record = named[name] = Record(name, [], definition)
    for field in definition["fields"]:
        schema = _parse(field["type"], namespace_of(name), named)
        record.fields.append(
            Field(field["name"], schema, field, tags=inline_tags(field) | _type_tags(schema))
        )
    if len({field.name for field in record.fields}) < len(record.fields):
        raise _RepeatedField(f"record {name} has two fields of one name")
    return record


def _type_tags(schema: Schema) -> frozenset[str]:
    """The tags of a type, of its branches, and of its elements."""
    if isinstance(schema, Union):
        return frozenset[str]().union(*map(_type_tags, schema.branches))
    inner = _type_tags(schema.items) if isinstance(schema, Array | Map) else frozenset()
    return inline_tags(schema.attributes) | inner
