"""Adapts a derived Protobuf schema so that the registry accepts it as its subject's next version.

A registry refuses a version from which a field or a message has simply vanished. Everything that is added
here is in the subject already, and no message has a value for it.
"""

from google.protobuf.descriptor import FileDescriptor

from worker.formats.protobuf.descriptors import (
    all_messages,
    declaration_of,
    map_entry,
    reserved_ranges,
    syntax_of,
    top_messages,
)
from worker.formats.protobuf.numbering import ADDED_NUMBERS
from worker.formats.protobuf.proto_file import EnumBlock, FieldLine, MessageBlock, ProtoFile, line_of


def successor(derived: FileDescriptor, latest: FileDescriptor) -> ProtoFile:
    """Reserves the fields that steps no longer write, and keeps those that only a newer input has."""
    file, before = _outline_of(derived), _outline_of(latest)
    if (before.package, before.syntax) != (file.package, file.syntax):
        return file
    names = {before.full_name(name): name for name in before.types}

    def keep_type(line: FieldLine) -> None:
        if line.type in before.imports:
            file.imports[line.type] = before.imports[line.type]
        elif (name := names.get(line.type)) and name not in file.types:
            block = file.types[name] = before.types[name]
            for field in block.fields if isinstance(block, MessageBlock) else ():
                keep_type(field)

    for name in list(file.types):
        match file.types[name], before.types.get(name):
            case EnumBlock() as new, EnumBlock() as old:
                new.values |= {
                    label: number for label, number in old.values.items() if number not in new.values.values()
                }
            case MessageBlock() as new, MessageBlock() as old:
                for line in _follow(new, old, keeps=True):
                    keep_type(line)
    for name, old in before.types.items():
        if name not in file.types and isinstance(old, MessageBlock):
            file.types[name] = emptied = MessageBlock()
            _follow(emptied, old, keeps=False)
    return file


def lacks_types_of(file: FileDescriptor, latest: FileDescriptor) -> bool:
    return not _outline_of(latest).types.keys() <= _outline_of(file).types.keys()


def _follow(new: MessageBlock, old: MessageBlock, keeps: bool) -> list[FieldLine]:
    """Keeps or reserves each field that only the old message has, and returns the fields that are kept."""
    names, numbers = {field.name for field in new.fields}, {field.number for field in new.fields}
    kept = []
    for line in old.fields:
        if line.name in names or line.number in numbers:
            continue
        if keeps and line.number not in ADDED_NUMBERS and not new.reserves(line.number):
            kept.append(line)
        else:
            new.reserve(line.number)
            new.reserved_names.add(line.name)
    new.fields += kept
    new.reserved_names |= old.reserved_names - names
    for span in old.reserved:
        if not any(span.start < taken.stop and taken.start < span.stop for taken in new.reserved):
            new.reserved.add(span)
    for number in numbers:
        new.release(number)
    return kept


def _outline_of(descriptor: FileDescriptor) -> ProtoFile:
    file, package = ProtoFile(syntax_of(descriptor), descriptor.package), f"{descriptor.package}."
    enums = list(descriptor.enum_types_by_name.values())
    for message in all_messages(top_messages(descriptor)):
        file.types[message.full_name.removeprefix(package)] = MessageBlock(
            [line_of(field, file.syntax) for field in message.fields],
            reserved_ranges(message),
            set(declaration_of(message).reserved_name),
        )
        enums += message.enum_types
        for element in ((map_entry(field) or (field, field))[1] for field in message.fields):
            if (named := element.message_type or element.enum_type) and named.file is not descriptor:
                file.imports[f".{named.full_name}"] = named.file.name
    file.types |= {enum.full_name.removeprefix(package): EnumBlock.of(enum) for enum in enums}
    return file
