"""Builds the layouts that tell the sparse Protobuf decoder and encoder to copy, drop or build each field."""

from collections.abc import Callable
from functools import cache

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from worker.formats.framing import DecodeProjected, Encode
from worker.formats.protobuf import descriptors, sparse
from worker.formats.protobuf.descriptors import map_entry, oneof_of, type_name
from worker.formats.protobuf.parsing import descriptor_of, is_unpacked
from worker.formats.protobuf.reading import MessageDecoder
from worker.formats.protobuf.sparse import FieldLayout, MessageLayout, UnusualMessage
from worker.formats.protobuf.writing import MessageEncoder
from worker.records.errors import RecordError
from worker.records.projection import ALL_PENDING, Action, Choice, Projection
from worker.records.values import Value
from worker.schemas.model import Record, Schema, nodes_of

# Interpreted, the sparse decoder would be slower than the library.
IS_COMPILED = not sparse.__file__.endswith(".py")

_WIRE_TYPES = {
    **dict.fromkeys(("double", "fixed64", "sfixed64"), sparse.FIXED64),
    **dict.fromkeys(("float", "fixed32", "sfixed32"), sparse.FIXED32),
    **dict.fromkeys(("string", "bytes"), sparse.SIZED),
}
_SCALAR_ACTIONS = {"string": sparse.STRING, "double": sparse.DOUBLE}
# Steps do not see these as the messages that they are.
_CONVERTED = {
    descriptors.TIMESTAMP,
    descriptors.ANY_MESSAGE,
    *descriptors.JSON_MESSAGES,
    *descriptors.WRAPPERS,
}
_MOST = {
    f"{descriptors.TIMESTAMP}.seconds": descriptors.SECONDS[-1],
    f"{descriptors.TIMESTAMP}.nanos": descriptors.NANOS[-1],
}


def projecting_decoder(schema: Schema, projection: Projection) -> DecodeProjected:
    records = [node for node in nodes_of(schema) if isinstance(node, Record)]
    unpacks = any(is_unpacked(field) for record in records for field in record.fields)
    if not unpacks and _can_project(schema, projection):
        return ProjectingDecoder(descriptor_of(schema), projection).read
    decode = MessageDecoder(descriptor_of(schema), unpacks=unpacks).read
    return lambda data, start: (decode(data, start), ALL_PENDING)


def _can_project(schema: Schema, projection: Projection) -> bool:
    """Whether the sparse decoder can serve. It lacks proto2's defaults, required fields and closed enums."""
    if not (IS_COMPILED and isinstance(schema, Record)) or schema.name in _CONVERTED:
        return False
    if projection.together and {field.name for field in schema.fields}.issuperset(projection.together):
        return False
    files = {node.attributes["message"].file for node in nodes_of(schema) if isinstance(node, Record)}
    return all(map(descriptors.is_proto3, files))


class ProjectingDecoder:
    """Reads messages of one type, and rebuilds its layouts when a provisional choice goes out of date."""

    _layout: MessageLayout
    _was_provisional: bool

    def __init__(self, descriptor: Descriptor, projection: Projection) -> None:
        self._root = descriptor, projection
        self._decoder_of = cache(MessageDecoder)
        self._sparse = sparse.SparseDecoder()
        self._lay_out()

    def read(self, data: bytes, start: int) -> tuple[Value, int]:
        """The record, and the operations that are pending for it."""
        if self._was_provisional and any(is_outdated() for is_outdated in self._provisional):
            self._lay_out()
        try:
            record = self._sparse.read(data, start, self._layout)
        except (UnusualMessage, UnicodeDecodeError, RecordError):
            self._was_provisional = True
        else:
            self._was_provisional = (pending := self._sparse.pending) == ALL_PENDING
            return record, pending
        return self._decoder_of(self._root[0]).read(data, start), ALL_PENDING

    def _lay_out(self) -> None:
        self._provisional: list[Callable[[], bool]] = []
        self._was_provisional = False
        self._layouts: dict[tuple[Descriptor, Projection | None], MessageLayout] = {}
        self._copyable: set[MessageLayout] = set()
        self._layout = self._message(*self._root)

    def _message(self, descriptor: Descriptor, projection: Projection | None) -> MessageLayout:
        if known := self._layouts.get((descriptor, projection)):
            return known
        layout = MessageLayout(lambda data: self._decoder_of(descriptor).read(data))
        self._layouts[descriptor, projection] = layout
        choices = {
            member: projection.field(member.name) if projection else Choice(Action.COPY)
            for member in descriptor.fields
        }
        # If a step may set one member of a oneof, the encoder must see the others.
        touched = {oneof_of(member) for member, chosen in choices.items() if chosen.action is not Action.COPY}
        unset = layout.others(b"") if projection else {}
        for field, choice in choices.items():
            if choice.action is Action.COPY and oneof_of(field) in touched - {None}:
                choice = choice._replace(action=Action.READ)
            laid = self._field(field, choice)
            _add_tags(layout, laid, field)
            if laid.action >= sparse.OPEN and field.name in unset:
                layout.unset[field.name] = unset[field.name]
                layout.collections += [field.name] * laid.is_repeated
                layout.pending |= laid.pending
        if all(field_layout.action == sparse.COPY for field_layout in layout.by_tag.values()):
            self._copyable.add(layout)
        return layout

    def _field(self, field: FieldDescriptor, choice: Choice) -> FieldLayout:
        name, inside = type_name(field), choice.inside
        laid = _field_layout(field, sparse.OTHER)
        laid.is_string, laid.most = name == "string", _MOST.get(field.full_name, -1)
        laid.inside = inside if name in ("string", "bytes") else None
        is_unbuilt = choice.action in (Action.COPY, Action.DROP) and not choice.provisional
        unbuilt = sparse.COPY if choice.action is Action.COPY else sparse.DROP
        if (inner := _plain_message(field)) and (is_unbuilt or choice.action is Action.OPEN):
            laid.message = self._message(inner, inside)
            must_open = choice.action is Action.COPY and inside and laid.message not in self._copyable
            laid.action = unbuilt if is_unbuilt and not must_open else sparse.OPEN
        elif is_unbuilt and not (inside and field.message_type and name != descriptors.TIMESTAMP):
            laid.message, laid.action = (
                self._message(field.message_type, None) if field.message_type else None,
                unbuilt,
            )
        elif name in _SCALAR_ACTIONS and not field.is_repeated:
            laid.action = _SCALAR_ACTIONS[name]
        elif inside and (field.message_type or laid.inside):
            laid.pending = inside.pending
        if choice.provisional:
            self._provisional.append(choice.provisional)
        if choice.provisional or (choice.action is Action.DROP and laid.action != sparse.DROP):
            laid.pending |= ALL_PENDING
        elif laid.action >= sparse.OPEN:
            laid.pending |= choice.pending
        return laid


def splicing_encoder(descriptor: Descriptor, timezone: str) -> Encode:
    """Returns an encoder for records from a ProjectingDecoder, in a schema derived from the input's."""
    encoder_of = cache(lambda message: MessageEncoder(message, timezone))
    layouts: dict[Descriptor, MessageLayout] = {}

    def lay_out(message: Descriptor) -> MessageLayout:
        if message not in layouts:
            layout = layouts[message] = MessageLayout(lambda value: encoder_of(message).write(value))
            for field in message.fields:
                action = (
                    sparse.OTHER if field.is_repeated else _SCALAR_ACTIONS.get(type_name(field), sparse.OTHER)
                )
                laid = layout.by_name[field.name] = _field_layout(field, action)
                if inner := _plain_message(field):
                    laid.action, laid.message = sparse.OPEN, lay_out(inner)
        return layouts[message]

    def write(record: Value) -> bytes:
        try:
            return sparse.write_sparse(record, root)
        except (UnusualMessage, RecordError):
            pass
        # The library's encoder says what is wrong, and where.
        encoder_of(descriptor).write(_without_runs(record))
        raise RecordError("PROTOBUF_MISMATCH", "the record does not fit the schema")

    if not (IS_COMPILED and descriptors.is_proto3(descriptor.file)):
        return encoder_of(descriptor).write
    root = lay_out(descriptor)
    return write


def _without_runs(value: Value) -> Value:
    if isinstance(value, dict):
        return {name: _without_runs(inner) for name, inner in value.items() if not isinstance(inner, bytes)}
    return [*map(_without_runs, value)] if isinstance(value, list) else value


def _plain_message(field: FieldDescriptor) -> Descriptor | None:
    return None if type_name(field) in _CONVERTED or map_entry(field) else field.message_type


def _wire_type(field: FieldDescriptor) -> int:
    return sparse.SIZED if field.message_type else _WIRE_TYPES.get(type_name(field), sparse.VARINT)


def _field_layout(field: FieldDescriptor, action: int) -> FieldLayout:
    laid = FieldLayout(field.name, field.number, action)
    laid.tag = sparse.varint(field.number << 3 | _wire_type(field))
    laid.is_repeated, laid.is_member = field.is_repeated, bool(oneof_of(field))
    laid.omits_zero = not field.has_presence
    laid.bit = 1 << (field.containing_oneof.fields[0] if field.containing_oneof else field).index % 62
    return laid


def _add_tags(layout: MessageLayout, laid: FieldLayout, field: FieldDescriptor) -> None:
    wire_types = {_wire_type(field)}
    if field.is_repeated and sparse.SIZED not in wire_types:
        laid.packed = _wire_type(field)
        wire_types.add(sparse.SIZED)
    for tag in (field.number << 3 | wire_type for wire_type in wire_types):
        layout.by_tag[tag] = laid
        if tag < len(layout.by_short_tag):
            layout.by_short_tag[tag] = laid
