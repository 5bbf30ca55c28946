"""Lays a derived schema out as one `.proto` file, which imports only what every registry knows."""

import re
from dataclasses import replace

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from worker.formats.protobuf import descriptors
from worker.formats.protobuf.compiling import is_built_in
from worker.formats.protobuf.descriptors import fields_of, reserved_ranges, syntax_of
from worker.formats.protobuf.numbering import added_number
from worker.formats.protobuf.parsing import is_unpacked
from worker.formats.protobuf.proto_file import EnumBlock, FieldLine, MessageBlock, ProtoFile, line_of
from worker.records import types
from worker.records.errors import RecordError
from worker.records.types import DataType, DecimalType, describe
from worker.schemas.combining import alike, merged
from worker.schemas.model import (
    UNSEEN,
    Array,
    Field,
    Map,
    Record,
    Scalar,
    Schema,
    Union,
    branches_of,
    children_of,
    is_any,
    is_null,
    is_nullable,
    nodes_of,
    records_by_name,
)

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_FULL_NAME = re.compile(rf"{_NAME.pattern}(\.{_NAME.pattern})*")
_TYPES: dict[DataType, str] = {
    types.BOOLEAN: "bool",
    **dict.fromkeys((types.TINYINT, types.SMALLINT, types.INT), "int32"),
    types.BIGINT: "int64",
    types.FLOAT: "float",
    types.DOUBLE: "double",
    types.BINARY: "bytes",
    **dict.fromkeys((types.STRING, types.DATE, types.TIMESTAMP_NTZ), "string"),
}
# Their values have the same encoding, so a field keeps its number from one to another.
_VARINTS = {"int32", "int64", "uint32", "uint64"}

_Path = tuple[str, ...]


def outline(schema: Schema, source: Schema | None, root_name: str) -> ProtoFile:
    """Lays a schema out as a `.proto` file.

    `source` is the schema that the steps began with. Raises RecordError if Protobuf cannot express the
    schema.
    """
    if not isinstance(root := _one_branch(schema), Record):
        problem = "the schema is not one record, so no message can stand for it; give the output schema: FILE"
        raise RecordError("PROTOBUF_TYPE", problem)
    if isinstance(source, Record) and not (root.name or root.fields):
        root = replace(source, fields=[])  # Steps have kept nothing of it.
    return _ProtoRenderer(root, source, root_name).file


class _ProtoRenderer:
    def __init__(self, root: Record, source: Schema | None, root_name: str) -> None:
        if message := root.attributes.get("message"):
            self.file = ProtoFile(syntax_of(message.file), message.file.package)
        else:
            self.file = ProtoFile(
                "proto3", root.name.rpartition(".")[0] if _has_name(root) and root.name else ""
            )
        self._originals = records_by_name(source)
        self._defined: list[tuple[Record, str]] = []
        # Where steps have made several types from one, the first that has changed keeps the name. A field
        # that the producer adds later then takes no name away.
        self._owners: dict[str | None, Record] = {}
        for node in nodes_of(root, _declared_in):
            if isinstance(node, Record) and (node is root or not self._is_unchanged(node)):
                self._owners.setdefault(node.name, node)
        self._message(root, () if _has_name(root) else (root_name,))

    def _is_unchanged(self, record: Record) -> bool:
        if record.name == descriptors.ANY_MESSAGE and _holds_message(record):
            return True
        return record.name in self._originals and alike(record, self._originals[record.name])

    def _message(self, record: Record, path: _Path) -> str:
        for defined, name in self._defined:
            if record.name and alike(record, defined):
                return name
        name = self._free_name(record, path)
        block = self.file.types[name] = MessageBlock()
        self._defined.append((record, self.file.full_name(name)))
        # Protobuf has no type for null. The field is left out, and its number stays free for its real type.
        unseen = {field.name for field in record.fields if field.schema is UNSEEN}
        block.fields = [
            self._field(field, (*path, field.name)) for field in record.fields if field.name not in unseen
        ]
        if message := record.attributes.get("message"):
            block.reserved = reserved_ranges(message)
            numbers = {field.number for field in fields_of(message) if field.name not in unseen}
            for number in numbers - {line.number for line in block.fields}:
                block.reserve(number)
        taken = {field.number for field in block.fields}.union(
            *(span for span in block.reserved if len(span) == 1)
        )
        for at, line in enumerate(block.fields):
            if not line.number:
                taken.add(number := added_number(line.name, taken.__contains__))
                block.fields[at] = replace(line, number=number)
                block.release(number)
        return self.file.full_name(name)

    def _free_name(self, record: Record, path: _Path) -> str:
        place = "_".join(map(_capitalized, path))
        if message := record.attributes.get("message"):
            name = self._own_name(message)
        else:
            name = str(record.name).rpartition(".")[2] if _has_name(record) else place
        if record.name and not alike(self._owners.setdefault(record.name, record), record):
            name += f"_{place}"
        while name in self.file.types:
            name += f"_{place}"
        return name

    def _own_name(self, named: Descriptor | EnumDescriptor) -> str:
        """Returns a type's name in this file. Another package's types go into a message named after it."""
        package = named.file.package
        name = named.full_name.removeprefix(f"{package}.")
        return name if package == self.file.package else f"{_capitalized(package) or 'Imported'}.{name}"

    def _field(self, field: Field, path: _Path) -> FieldLine:
        """Returns a field's declaration. Its number is 0, to be chosen later, unless it keeps the input's."""
        if not _NAME.fullmatch(field.name):
            problem = f"{field.name!r} cannot be the name of a Protobuf field; use letters, digits and '_'"
            raise RecordError("PROTOBUF_NAME", problem)
        original: FieldDescriptor | None = field.attributes.get("field")
        before = line_of(original, self.file.syntax) if original else FieldLine(field.name, 0, "")
        element = Scalar(types.BINARY) if is_unpacked(field) else _one_branch(field.schema)
        if isinstance(element, Array | Map) and not _json_message(element):
            key_type = element.attributes.get("key", "string") if isinstance(element, Map) else ""
            element = _one_branch(element.items)
            line = FieldLine(
                field.name, 0, self._type(element, path), "" if key_type else "repeated", key_type
            )
        else:
            kind = self._type(element, path)
            line = FieldLine(field.name, 0, kind, self._label(field, element, kind, before), "", before.oneof)
        if not original or original.type == FieldDescriptor.TYPE_GROUP:
            return line
        if (line.key, line.label == "repeated") != (before.key, before.label == "repeated"):
            return line
        if _original_type(element, line.type) == before.type:
            # A default would take the place of the null that a step has put there.
            is_nulled = isinstance(field.schema, Union) and field.schema.nulled
            return replace(line, number=before.number, options=() if is_nulled else before.options)
        return replace(line, number=before.number) if {line.type, before.type} <= _VARINTS else line

    def _label(self, field: Field, element: Schema | None, kind: str, before: FieldLine) -> str:
        may_be_null = is_nullable(field.schema) or field.optional
        if before.oneof:
            return ""
        if self.file.syntax == "proto2":
            return "required" if before.label == "required" and not may_be_null else "optional"
        is_message = kind.startswith(".") and not (element and "enum" in getattr(element, "attributes", ()))
        # A plain field is absent only from a parent that a step has made, where it reads as its zero.
        stays_plain = field.optional and before.number and not before.label
        return "optional" if may_be_null and not (is_message or stays_plain) else ""

    def _type(self, schema: Schema | None, path: _Path) -> str:
        """Returns a type's name. What Protobuf lacks, such as a union or nested arrays, is a JSON value."""
        if schema is not None and (name := _json_message(schema)):
            return self._imported(name, "google/protobuf/struct.proto")
        if not isinstance(schema, Record | Scalar):
            return self._imported(descriptors.VALUE, "google/protobuf/struct.proto")
        named = schema.attributes.get("message") or schema.attributes.get("enum")
        if (
            named
            and is_built_in(named.file.name)
            and (isinstance(schema, Scalar) or self._is_unchanged(schema))
        ):
            return self._imported(named.full_name, named.file.name)
        if isinstance(schema, Record):
            return self._message(schema, path)
        if isinstance(named, EnumDescriptor):
            return self._enum(named)
        if schema.type is types.TIMESTAMP:
            return self._imported(descriptors.TIMESTAMP, "google/protobuf/timestamp.proto")
        kind = schema.attributes.get("type") or _TYPES.get(schema.type)
        if not (kind or isinstance(schema.type, DecimalType)):
            problem = f"Protobuf has no type for {describe(schema.type)}; cast it to one that it has"
            raise RecordError("PROTOBUF_TYPE", problem)
        return kind or "string"

    def _imported(self, name: str, file: str) -> str:
        self.file.imports[f".{name}"] = file
        return f".{name}"

    def _enum(self, enum: EnumDescriptor) -> str:
        block = EnumBlock.of(enum)
        if self.file.syntax == "proto3" and enum.values[0].number:  # proto3 wants 0 first.
            zero = enum.values_by_number[0].name if 0 in enum.values_by_number else f"{enum.name}_UNSET"
            block.values = {zero: 0} | block.values
        self.file.types[name := self._own_name(enum)] = block
        return self.file.full_name(name)


def _declared_in(schema: Schema) -> list[Schema]:
    """Returns the children of a schema that need a type in the file. What is packed in an Any needs none."""
    if isinstance(schema, Record) and any(map(is_unpacked, schema.fields)):
        return [field.schema for field in schema.fields if not is_unpacked(field)]
    return children_of(schema)


def _holds_message(record: Record) -> bool:
    """Whether a record is still an Any, whatever steps have done inside its message."""
    match record.fields:
        case [Field("type_url", url), value] if isinstance(branch := _one_branch(url), Scalar):
            return branch.type is types.STRING and is_unpacked(value)
    return False


def _one_branch(schema: Schema) -> Schema | None:
    """Returns the one type that a schema has besides null, or None if it has several."""
    branches = [branch for branch in branches_of(schema) if not is_null(branch)] or [Scalar(types.STRING)]
    records = [branch for branch in branches if isinstance(branch, Record)]
    if len(records) == len(branches) == 2 and not all(record.name for record in records):
        # A step has made the message where it was absent.
        named, made = sorted(records, key=lambda record: not record.name)
        return merged(named, replace(made, name=named.name))
    kinds = {branch.type if isinstance(branch, Scalar) else branch for branch in branches}
    for narrow, wide in ((types.INT, types.BIGINT), (types.FLOAT, types.DOUBLE)):
        if branches[1:] and kinds <= {narrow, wide}:
            return Scalar(wide)
    if branches[1:] and kinds == {types.STRING}:
        return Scalar(types.STRING)
    return None if branches[1:] else branches[0]


def _json_message(schema: Schema) -> str | None:
    """The well-known type that holds any JSON of this kind, if that is what the schema asks for."""
    if is_any(schema):
        return descriptors.VALUE
    if isinstance(schema, Record) and schema.others and not schema.fields:
        return descriptors.STRUCT
    if isinstance(schema, Array | Map) and (message := schema.attributes.get("message")):
        return str(message.full_name)
    is_free = (
        isinstance(schema, Map) and not schema.attributes and any(map(is_any, branches_of(schema.items)))
    )
    return descriptors.STRUCT if is_free else None


def _original_type(schema: Schema | None, kind: str) -> str:
    """The name that the type had in the input's schema."""
    return f".{schema.name}" if isinstance(schema, Record | Scalar) and schema.name else kind


def _has_name(record: Record) -> bool:
    return bool(record.name and _FULL_NAME.fullmatch(record.name))


def _capitalized(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split("[._]", name))
