"""Fits the defaults of Avro fields to derived schemas, and turns them into record values."""

from typing import Any

from worker.formats.avro.decoding import BinaryDecoder
from worker.formats.avro.scalars import long_bytes
from worker.formats.avro.types import kind_of
from worker.records.paths import MISSING
from worker.records.values import MapValue, Value
from worker.schemas.model import (
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branches_of,
    is_nullable,
    nodes_of,
    null_first,
    records_by_name,
)

_CLASSES: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "boolean": (bool,),
    "int": (int,),
    "long": (int,),
    "float": (int, float),
    "double": (int, float),
}


def complete_defaults(schema: Schema, source: Schema | None) -> None:
    """Gives each field of a derived schema a default that fits it, so that older data stays readable."""
    originals = records_by_name(source)
    # Inner records come first, since the default of an outer one depends on theirs.
    for record in reversed([*nodes_of(schema)]):
        if isinstance(record, Record) and record is not (original := originals.get(record.name)):
            before = {field.name: field for field in original.fields} if original else {}
            record.fields = [_with_default(field, before.get(field.name)) for field in record.fields]


def _with_default(field: Field, original: Field | None) -> Field:
    if field is original:
        return field
    schema, attributes = field.schema, dict(field.attributes)
    default = attributes.pop("default", MISSING)
    has_become_nullable = is_nullable(schema) and not (original and is_nullable(original.schema))
    if default is not MISSING and has_become_nullable:
        first, *rest = branches_of(schema)
        null_last = Union([*rest, first])
        schema = null_last if fitted_default(default, null_last) is not MISSING else schema
    if default is not MISSING and (default := fitted_default(default, schema)) is not MISSING:
        return Field(field.name, schema, field.attributes | {"default": default})
    if has_become_nullable or ("default" in field.attributes and is_nullable(schema)):
        return Field(field.name, null_first(schema), attributes | {"default": None})
    return Field(field.name, schema, attributes)


def fitted_default(default: Any, schema: Schema) -> Any:
    """Returns the default without the fields that the schema has lost, or MISSING if it does not fit."""
    match schema:
        case Union():
            # Older readers check a default against the first branch only.
            return fitted_default(default, schema.branches[0]) if schema.branches else MISSING
        case Array() if isinstance(default, list):
            items = [fitted_default(item, schema.items) for item in default]
            return MISSING if MISSING in items else items
        case Map() if isinstance(default, dict):
            entries = {key: fitted_default(item, schema.items) for key, item in default.items()}
            return MISSING if MISSING in entries.values() else entries
        case Record() if isinstance(default, dict):
            present = [
                field for field in schema.fields if field.name in default or "default" not in field.attributes
            ]
            entries = {field.name: fitted_default(default.get(field.name), field.schema) for field in present}
            return MISSING if MISSING in entries.values() else entries
        case Scalar() if type(default) in _CLASSES.get(kind_of(schema), (str,)):
            is_unknown_symbol = kind_of(schema) == "enum" and default not in schema.attributes["symbols"]
            return MISSING if is_unknown_symbol else default
    return MISSING


def default_value(default: Any, schema: Schema) -> Value:
    """The default as a record value, or MISSING if it is not of that type."""
    if isinstance(schema, Union):
        values = (default_value(default, branch) for branch in schema.branches)
        return next((value for value in values if value is not MISSING), MISSING)
    match schema, default:
        case Array(), list():
            return [default_value(item, schema.items) for item in default]
        case Map(), dict():
            return MapValue({key: default_value(item, schema.items) for key, item in default.items()})
        case Record(), dict():
            present = [field for field in schema.fields if field.name in default]
            return {field.name: default_value(default[field.name], field.schema) for field in present}
        case Scalar(), str() if kind_of(schema) in ("bytes", "fixed"):
            # Each character stands for one byte.
            data = default.encode("latin-1", "replace")
            if kind_of(schema) == "bytes":
                data = long_bytes(len(data)) + data
            elif len(data) != schema.attributes["size"]:
                return MISSING
            return BinaryDecoder(schema).read(data)
    return fitted_default(default, schema)
