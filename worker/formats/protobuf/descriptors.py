"""Finds fields, messages and names in Protobuf descriptors, and lists the well-known types."""

from collections.abc import Iterator, Sequence

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto

from worker.formats.protobuf.compiling import OWN_NAME
from worker.records.errors import RecordError

TIMESTAMP, ANY_MESSAGE = "google.protobuf.Timestamp", "google.protobuf.Any"
STRUCT, VALUE, LIST_VALUE = "google.protobuf.Struct", "google.protobuf.Value", "google.protobuf.ListValue"
JSON_MESSAGES = (STRUCT, VALUE, LIST_VALUE)
OBJECTS = (STRUCT, ANY_MESSAGE)  # The well-known types that steps see as objects.
WRAPPERS = frozenset(
    f"google.protobuf.{name}Value"
    for name in ("Bool", "Bytes", "Double", "Float", "Int32", "Int64", "String", "UInt32", "UInt64")
)
# A Timestamp lies in the years 1 to 9999.
SECONDS, NANOS = range(-62_135_596_800, 253_402_300_800), range(10**9)
_OPTIONS = ("google/protobuf/descriptor.proto", "confluent/meta.proto")  # Imported for options, not for data.


def type_name(field: FieldDescriptor) -> str:
    """Returns a field's type as in a `.proto` file: `sint32`, or the full name of a message or an enum."""
    if named := field.message_type or field.enum_type:
        return str(named.full_name)
    return (
        FieldDescriptorProto.Type.Name(FieldDescriptorProto.Type.ValueType(field.type))
        .removeprefix("TYPE_")
        .lower()
    )


def map_entry(field: FieldDescriptor) -> tuple[FieldDescriptor, FieldDescriptor] | None:
    """The key and the value, if the field is a map."""
    if (entry := field.message_type) and entry.GetOptions().map_entry:
        return entry.fields_by_number[1], entry.fields_by_number[2]
    return None


def value_names(enum: EnumDescriptor) -> dict[int, tuple[str, ...]]:
    names: dict[int, tuple[str, ...]] = {}
    for value in enum.values:
        names[value.number] = (*names.get(value.number, ()), value.name)
    return names


def oneof_of(field: FieldDescriptor) -> str | None:
    """The name of the field's oneof, unless protoc has made that for `optional`."""
    oneof = field.containing_oneof
    return oneof.name if oneof and not (len(oneof.fields) == 1 and oneof.name.startswith("_")) else None


def fields_of(message: Descriptor) -> list[FieldDescriptor]:
    """Returns a message's fields and declared extensions, which steps see as fields like any other."""
    fields = {field.name: field for field in message.fields}
    for field in sorted(message.file.pool.FindAllExtensions(message), key=lambda field: field.number):
        if fields.setdefault(field.name, field) is not field:
            raise RecordError("PROTOBUF_NAME", f"{message.full_name} has two fields named {field.name}")
    return list(fields.values())


def declaration_of(message: Descriptor) -> DescriptorProto:
    message.CopyToProto(declaration := DescriptorProto())
    return declaration


def reserved_ranges(message: Descriptor) -> set[range]:
    return {range(span.start, span.end) for span in declaration_of(message).reserved_range}


def syntax_of(file: FileDescriptor) -> str:
    """Returns "proto2" or "proto3". An edition counts as proto3."""
    return (
        "proto2" if FileDescriptorProto.FromString(file.serialized_pb).syntax in ("", "proto2") else "proto3"
    )


def is_proto3(file: FileDescriptor) -> bool:
    return FileDescriptorProto.FromString(file.serialized_pb).syntax == "proto3"


def top_messages(file: FileDescriptor) -> list[Descriptor]:
    """Returns a file's top-level messages.

    A file that has none, and one public import, is Confluent's wrapper for the imported file.
    """
    if not file.message_types_by_name and len(file.public_dependencies) == 1:
        return top_messages(file.public_dependencies[0])
    return list(file.message_types_by_name.values())


def all_messages(messages: Sequence[Descriptor]) -> Iterator[Descriptor]:
    """Yields the messages and all that are nested in them, except the entries of maps."""
    for message in messages:
        if not message.GetOptions().map_entry:
            yield message
            yield from all_messages(message.nested_types)


def packable_messages(message: Descriptor) -> dict[str, Descriptor]:
    """Returns the types that an Any in this message can be opened as: those of its schema and imports."""
    files = [message.file.pool.FindFileByName(OWN_NAME)]
    for file in files:
        files += [
            imported
            for imported in file.dependencies
            if imported not in files and imported.name not in _OPTIONS
        ]
    messages = all_messages([top for file in files for top in file.message_types_by_name.values()])
    return {found.full_name: found for found in messages if found.full_name not in (VALUE, LIST_VALUE)}


def message_named(file: FileDescriptor, name: str) -> Descriptor:
    """Finds a message by name. The package and enclosing messages may be left out if that leaves no doubt."""
    messages = list(all_messages(top_messages(file)))
    found = [candidate for candidate in messages if name.removeprefix(".") == candidate.full_name]
    found = found or [
        candidate for candidate in messages if f"{candidate.file.package}.{name}" == candidate.full_name
    ]
    found = found or [message for message in messages if message.full_name.endswith(f".{name}")]
    if len(found) != 1:
        names = ", ".join(message.full_name for message in found or messages)
        problem = "several messages named" if found else "no message"
        raise RecordError("INVALID_SCHEMA", f"the schema has {problem} {name}; write one of {names}")
    return found[0]


def outermost_messages(file: FileDescriptor) -> list[Descriptor]:
    """Returns the messages that no other message uses, which are the likeliest for a topic to hold."""
    if not (messages := top_messages(file)):
        raise RecordError("INVALID_SCHEMA", "the schema defines no message")
    used = {
        field.message_type
        for message in messages
        for inner in all_messages([message])
        for field in ((map_entry(declared) or (declared, declared))[1] for declared in inner.fields)
        if field.message_type is not message
    }
    return [message for message in messages if message not in used] or messages
