"""From descriptors to the neutral schema. Each node keeps its descriptor as an attribute."""

from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from worker.formats.protobuf.compiling import compile_schema
from worker.formats.protobuf.descriptors import (
    ANY_MESSAGE,
    LIST_VALUE,
    STRUCT,
    TIMESTAMP,
    VALUE,
    WRAPPERS,
    fields_of,
    map_entry,
    message_named,
    oneof_of,
    outermost_messages,
    packable_messages,
    type_name,
)
from worker.records import types
from worker.records.types import DataType, DecimalType
from worker.schemas.model import ANY, Array, Field, Map, Record, Scalar, Schema, Union, branches_of, nullable
from worker.schemas.registry import SchemaText

UNSIGNED_LONG = DecimalType(20, 0)
SCALARS: dict[str, DataType] = {
    "bool": types.BOOLEAN,
    **dict.fromkeys(("int32", "sint32", "sfixed32"), types.INT),
    **dict.fromkeys(("int64", "sint64", "sfixed64", "uint32", "fixed32"), types.BIGINT),
    **dict.fromkeys(("uint64", "fixed64"), UNSIGNED_LONG),
    "float": types.FLOAT,
    "double": types.DOUBLE,
    "string": types.STRING,
    "bytes": types.BINARY,
}
UNSIGNED = ("uint32", "fixed32", "uint64", "fixed64")


def parse_schema(schema: SchemaText, message: str | None) -> Schema:
    file = compile_schema(schema)
    return schema_of(message_named(file, message) if message else outermost_messages(file)[0])


def schema_of(message: Descriptor, *, unpacks: bool = False) -> Schema:
    """If a reader `unpacks`, an Any's value is any of the messages that the schema knows, or else bytes."""
    made: dict[Descriptor, Record] = {}
    schema = _message(message, made)
    if unpacks and (packed := next((record for record in made.values() if record.name == ANY_MESSAGE), None)):
        contents = [
            _message(known, made) if name == STRUCT else _record(known, made)
            for name, known in packable_messages(message).items()
        ]
        packed.fields[1].schema = Union([packed.fields[1].schema, *contents])
    return schema


def is_unpacked(field: Field) -> bool:
    """Whether it is the value of an Any, and can be a message."""
    original: FieldDescriptor | None = field.attributes.get("field")
    is_value = original is not None and original.full_name == f"{ANY_MESSAGE}.value"
    return is_value and any(isinstance(inner, Record) and inner.name for inner in branches_of(field.schema))


def descriptor_of(schema: Schema) -> Descriptor:
    """Of what `parse_schema` gave."""
    assert not isinstance(schema, Union)
    message: Descriptor = schema.attributes["message"]
    return message


def _message(message: Descriptor, made: dict[Descriptor, Record]) -> Schema:
    attributes, name = {"message": message}, message.full_name
    if name in WRAPPERS:
        wrapped = type_name(message.fields[0])
        return Scalar(SCALARS[wrapped], attributes, restricted=wrapped in UNSIGNED)
    if name in (TIMESTAMP, VALUE):
        return Scalar(types.TIMESTAMP if name == TIMESTAMP else types.MIXED, attributes)
    if name in (STRUCT, LIST_VALUE):
        return (Map if name == STRUCT else Array)(nullable(ANY), attributes)
    return _record(message, made)


def _record(message: Descriptor, made: dict[Descriptor, Record]) -> Record:
    if message not in made:
        record = made[message] = Record(message.full_name, [], {"message": message})
        record.fields += [_field(each, made) for each in fields_of(message)]
    return made[message]


def _field(field: FieldDescriptor, made: dict[Descriptor, Record]) -> Field:
    if entry := map_entry(field):
        schema: Schema = Map(_element(entry[1], made), {"key": type_name(entry[0])})
    elif field.is_repeated:
        schema = Array(_element(field, made))
    else:
        schema = _element(field, made)
        if field.has_presence and not field.is_required:
            schema = nullable(schema)
    # The other members of a oneof are absent, so that a rule which replaces one does not set it.
    return Field(field.name, schema, {"field": field}, optional=bool(oneof_of(field)), tags=_tags(field))


def _tags(field: Any) -> frozenset[str]:
    """The tags in the field's `confluent.field_meta`, and in its message's or its enum's own option."""
    value = entry[1] if (entry := map_entry(field)) else field
    tags: list[str] = []
    for holder, option in (field, "field"), (value.message_type, "message"), (value.enum_type, "enum"):
        if holder is not None and holder.has_options:
            # The schema's own pool defines the option, so only its classes can read it.
            with suppress(KeyError):
                meta = field.containing_type.file.pool.FindExtensionByName(f"confluent.{option}_meta")
                options = GetMessageClass(meta.containing_type).FromString(
                    holder.GetOptions().SerializeToString()
                )
                tags += getattr(options.Extensions[meta], "tags", ())
    return frozenset(tags)


def _element(field: FieldDescriptor, made: dict[Descriptor, Record]) -> Schema:
    name = type_name(field)
    if field.message_type:
        schema = _message(field.message_type, made)
        return nullable(schema) if name == VALUE else schema
    if field.enum_type:
        return Scalar(types.STRING, {"enum": field.enum_type}, name, restricted=True)
    return Scalar(SCALARS[name], {"type": name}, restricted=name in UNSIGNED)
