"""Turns Protobuf descriptors into the shared schema model. Each node keeps its descriptor as an attribute."""

from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from worker.formats.connect_times import TimeUnit, time_unit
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
    value_names,
)
from worker.records import types
from worker.records.recoded import raw_type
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
_INTEGER_BITS = {
    name.format(bits): bits for name in ("int{}", "google.protobuf.Int{}Value") for bits in (32, 64)
}
UNSIGNED = ("uint32", "fixed32", "uint64", "fixed64")


def parse_schema(schema: SchemaText, message: str | None) -> Schema:
    file = compile_schema(schema)
    return schema_of(message_named(file, message) if message else outermost_messages(file)[0])


def schema_of(message: Descriptor, *, unpacks: bool = False) -> Schema:
    """Returns a message's schema. With `unpacks`, an Any's value is any known message, or else bytes."""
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
    """Whether a field is the value of an Any, and can be a message."""
    original: FieldDescriptor | None = field.attributes.get("field")
    is_value = original is not None and original.full_name == f"{ANY_MESSAGE}.value"
    return is_value and any(isinstance(inner, Record) and inner.name for inner in branches_of(field.schema))


def descriptor_of(schema: Schema) -> Descriptor:
    """Returns the message descriptor of a schema that this module made."""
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
        record.fields += [_field(field, made) for field in fields_of(message)]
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
    holders = (field, "field"), (value.message_type, "message"), (value.enum_type, "enum")
    return frozenset(tag for holder in holders for tag in getattr(_confluent_meta(*holder), "tags", ()))


def _confluent_meta(holder: Any, option: str) -> Any:
    """The option `confluent.field_meta`, `message_meta` or `enum_meta`, or None."""
    if holder is not None and holder.has_options:
        # The schema's own pool defines the option, so only its classes can read it.
        with suppress(KeyError):
            meta = holder.file.pool.FindExtensionByName(f"confluent.{option}_meta")
            options = GetMessageClass(meta.containing_type).FromString(
                holder.GetOptions().SerializeToString()
            )
            return options.Extensions[meta]
    return None


def unit_of(field: FieldDescriptor) -> TimeUnit | None:
    """Returns the unit of an integer whose `connect.name` parameter says that it holds a date or a time."""
    if not (bits := _INTEGER_BITS.get(type_name(field))):
        return None
    return time_unit(getattr(_confluent_meta(field, "field"), "params", {}).get("connect.name"), bits)


def _element(field: FieldDescriptor, made: dict[Descriptor, Record]) -> Schema:
    name = type_name(field)
    if unit := unit_of(field):
        attributes = {"message": field.message_type} if field.message_type else {"type": name}
        return Scalar(unit.type, attributes, restricted=True, raw_type=raw_type(unit.type))
    if field.message_type:
        schema = _message(field.message_type, made)
        return nullable(schema) if name == VALUE else schema
    if field.enum_type:
        aliases = tuple(names for names in value_names(field.enum_type).values() if names[1:])
        return Scalar(types.STRING, {"enum": field.enum_type}, name, restricted=True, aliases=aliases)
    return Scalar(SCALARS[name], {"type": name}, restricted=name in UNSIGNED)
