"""Parses Kafka Connect's schemas into the schema model that all formats share, and writes them back."""

from dataclasses import replace
from functools import reduce
from typing import Any

from worker.formats.connect.types import definition_of, no_type_for, scalar_for
from worker.formats.json import decode_value, encode_value
from worker.formats.unsupported_types import naming_field
from worker.records import types
from worker.records.errors import RecordError
from worker.schemas.combining import merged
from worker.schemas.model import (
    STRING,
    UNSEEN,
    Array,
    Attributes,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branches_of,
    is_null,
    is_nullable,
    new_name,
    nullable,
)
from worker.schemas.sql_types import possible_types

# Connect writes a struct out at each use, so a schema with shared types can grow very large.
MOST_FIELDS = 100_000
_LABELS = ("name", "version", "parameters")
_TYPES_OF_LABELS = {"name": str, "version": int, "parameters": dict}


def parse_schema(text: bytes) -> Schema:
    try:
        return _ConnectParser().schema(decode_value(text))
    except (RecordError, AttributeError, KeyError, TypeError, ValueError):
        pass  # The schema is part of the message, so the error must not quote it.
    raise RecordError("INVALID_SCHEMA", "the schema is not one that Kafka Connect writes")


def not_null(schema: Schema) -> Schema:
    """Returns the type without its null. A Connect schema has one type, and may be optional."""
    return next(branch for branch in branches_of(schema) if not is_null(branch))


def key_schema(schema: Map | Array) -> Schema | None:
    """Returns the schema of a map's keys if they are not text. Connect writes such a map as pairs."""
    keys: Schema | None = schema.attributes.get("keys")
    return keys


class _ConnectParser:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._structs: dict[bytes, Record] = {}

    def schema(self, definition: Any, field: str = "value") -> Schema:
        labels = {name: definition[name] for name in _LABELS if definition.get(name) is not None}
        if any(type(label) is not _TYPES_OF_LABELS[name] for name, label in labels.items()):
            raise TypeError
        schema: Schema
        match definition["type"]:
            case "struct":
                schema = self._struct(definition["fields"], labels, field)
            case "array":
                schema = Array(self.schema(definition["items"], field), labels)
            case "map":
                schema = self._map(definition, labels, field)
            case kind:
                default = {} if definition.get("default") is None else {"default": definition["default"]}
                schema = scalar_for({"type": kind, **labels, **default})
        return nullable(schema) if definition.get("optional") is True else schema

    def _struct(self, fields: Any, labels: Attributes, field: str) -> Record:
        # Debezium's `before` and `after` are one type.
        if (known := self._structs.get(text := encode_value([labels or field, fields]))) is not None:
            return known
        names = [member["field"] for member in fields]
        if {*map(type, names)} - {str} or len({*names}) < len(names):
            raise ValueError
        record = Record(new_name(labels.get("name") or field.title(), self._names), [], labels)
        for name, member in zip(names, fields, strict=True):
            notes = {note: member[note] for note in ("doc", "default") if member.get(note) is not None}
            record.fields.append(Field(name, self.schema(member, name), notes))
        return self._structs.setdefault(text, record)

    def _map(self, definition: Any, labels: Attributes, field: str) -> Schema:
        keys, values = self.schema(definition["keys"], "key"), self.schema(definition["values"], field)
        if definition["keys"]["type"] == "string":
            return Map(values, labels)
        if isinstance(not_null(keys), Scalar):
            return Map(values, labels | {"keys": keys})
        # No text can stand for such a key, and steps must be able to reach the fields in it.
        entry = Record(new_name("Entry", self._names), [Field("key", keys), Field("value", values)])
        return Array(entry, labels | {"keys": keys})


def render(schema: Schema) -> bytes:
    """Writes a schema as Connect's JSON. Raises RecordError for what Connect cannot express."""
    return encode_value(_ConnectRenderer().definition(schema, ()) | {"optional": False})


class _ConnectRenderer:
    def __init__(self) -> None:
        self._fields = 0
        self._names: list[str] = []  # The path of the field that is being written.

    def definition(self, schema: Schema, within: tuple[Schema, ...]) -> Attributes:
        optional = {"optional": is_nullable(schema)}
        with naming_field(tuple(self._names)):
            only = _as_one_type(schema)
            definition = dict(definition_of(only)) if isinstance(only, Scalar) else {}
        if isinstance(only, Scalar):
            if isinstance(schema, Union) and schema.nulled:
                # Connect would read the default in place of null, and parameters can list the values.
                definition = dict(definition_of(Scalar(only.type) if only.restricted else only))
            return {"type": definition.pop("type")} | optional | definition
        assert not isinstance(only, Union)
        labels = {name: only.attributes[name] for name in _LABELS if name in only.attributes}
        parts = self._struct(only, within) if isinstance(only, Record) else self._collection(only, within)
        return parts | optional | labels

    def _struct(self, record: Record, within: tuple[Schema, ...]) -> Attributes:
        self._fields += len(record.fields)
        if record in within or self._fields > MOST_FIELDS:
            raise no_type_for("a record that holds itself" if record in within else "so large a schema")
        typed = [field for field in record.fields if field.schema is not UNSEEN]  # No type stands for null.
        return {"type": "struct", "fields": [self._field(field, (*within, record)) for field in typed]}

    def _field(self, field: Field, within: tuple[Schema, ...]) -> Attributes:
        self._names.append(field.name)
        definition = self.definition(nullable(field.schema) if field.optional else field.schema, within)
        self._names.pop()
        notes = {"doc": field.attributes["doc"]} if "doc" in field.attributes else {}
        return definition | notes | {"field": field.name}

    def _collection(self, schema: Array | Map, within: tuple[Schema, ...]) -> Attributes:
        items, keys = self.definition(schema.items, within), key_schema(schema)
        if isinstance(schema, Map):
            return {"type": "map", "keys": self.definition(keys or STRING, within), "values": items}
        if keys and [field["field"] for field in items.get("fields", ())] == ["key", "value"]:
            key, value = ({k: v for k, v in field.items() if k != "field"} for field in items["fields"])
            if key["type"] != "string" and not items["optional"]:
                return {"type": "map", "keys": key, "values": value}
        return {"type": "array", "items": items}


def _as_one_type(schema: Schema) -> Schema:
    """Makes one type of a union, which Connect lacks. Records pool their fields, and numbers widen."""
    branches = [branch for branch in branches_of(schema) if not is_null(branch)]
    if len(branches) < 2:
        return next(iter(branches), STRING)
    if all(isinstance(branch, Record) for branch in branches):
        unnamed: list[Schema] = [
            replace(record, name=None) for record in branches if isinstance(record, Record)
        ]
        return reduce(merged, unnamed)
    kinds = set(possible_types(schema))
    if all(isinstance(branch, Scalar) for branch in branches) and len(kinds) == 1:
        return Scalar(kinds.pop())
    if kinds <= {*types.INTEGER_BITS, *types.FLOATING}:
        return Scalar(types.BIGINT if kinds <= {*types.INTEGER_BITS} else types.DOUBLE)
    raise no_type_for("a union of unlike types")
