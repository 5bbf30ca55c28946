"""Decodes Protobuf messages into record values. A field that the schema lacks is never read or passed on."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from typing import Any, Self, TypeAlias

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from worker.formats.protobuf import descriptors
from worker.formats.protobuf.descriptors import fields_of, map_entry, oneof_of, packable_messages, type_name
from worker.formats.protobuf.parsing import SCALARS, UNSIGNED_LONG, unit_of
from worker.formats.protobuf.sparse import SIZED, varint
from worker.records import types
from worker.records.conversion import record_double, to_record
from worker.records.errors import RecordError
from worker.records.values import AliasedEnum, MapValue, Packed, Record, Typed, Unpacked, Value

# Turns what the library gives for a field into its record value.
Convert: TypeAlias = Callable[[Any], Value]

_MOST_PACKINGS = 5
_unknown_fields: Callable[[Any], Any] = UnknownFieldSet


class Instant(Typed):
    """A TIMESTAMP that remembers the nanoseconds which Spark's type has no room for."""

    __slots__ = ("nanos",)

    def __init__(self, micros: int, nanos: int) -> None:
        super().__init__(types.TIMESTAMP, micros)
        self.nanos = nanos


class WithDefaults(dict[str, Value]):
    """A message whose `unset` fields show their declared defaults. Unchanged, they stay unset."""

    __slots__ = ("unset",)
    unset: set[str]

    def copy(self) -> Self:
        copy = type(self)(self)
        copy.unset = self.unset
        return copy


class UnpackedMessage(WithDefaults, Unpacked):
    """The message in an Any. It is packed again as the type that it came as, which the Any's URL names."""

    __slots__ = ("descriptor",)

    def __init__(self, fields: Record, descriptor: Descriptor) -> None:
        super().__init__(fields)
        self.descriptor = descriptor
        self.unset = fields.unset if isinstance(fields, WithDefaults) else set()

    def copy(self) -> Self:
        return type(self)(self, self.descriptor)


class MessageDecoder:
    """Reads messages of one type."""

    def __init__(self, descriptor: Descriptor, *, unpacks: bool = False, packings: int = 0) -> None:
        """`packings` counts the Anys that enclose the messages to be read."""
        self._class = GetMessageClass(descriptor)
        self._records: dict[Descriptor, Convert] = {}
        self._packable = packable_messages(descriptor) if unpacks and packings < _MOST_PACKINGS else {}
        self._decoder_of = cache(partial(MessageDecoder, unpacks=True, packings=packings + 1))
        is_plain = packings and descriptor.full_name not in descriptors.OBJECTS
        self._convert = self._record(descriptor) if is_plain else self._message(descriptor)

    def read(self, data: bytes, start: int = 0) -> Value:
        try:
            message = self._class.FromString(data[start:])
        except DecodeError:
            raise _invalid("is cut off, malformed or nested too deeply") from None
        if not message.IsInitialized():
            raise _invalid("lacks a required field")
        return self._convert(message)

    def _message(self, message: Descriptor) -> Convert:
        if message.full_name in descriptors.WRAPPERS:
            convert = self._element(message.fields[0])
            return lambda wrapper: convert(wrapper.value)
        if message.full_name == descriptors.ANY_MESSAGE:
            return self._any
        return _WELL_KNOWN.get(message.full_name) or self._records.get(message) or self._record(message)

    def _any(self, message: Any) -> Record:
        url, data = message.type_url, message.value
        if not (known := self._packable.get(url.rpartition("/")[2])):
            return {"type_url": url, "value": Packed(types.BINARY, data)}
        return {"type_url": url, "value": UnpackedMessage(self._decoder_of(known).read(data), known)}

    def _record(self, descriptor: Descriptor) -> Convert:
        fields = fields_of(descriptor)
        converters: dict[FieldDescriptor, tuple[str, Convert]] = {}
        unset: Record = {}
        # Each record gets collections of its own, since a step may own it and change it in place.
        collections = [
            (declared.name, MapValue if map_entry(declared) else list)
            for declared in fields
            if declared.is_repeated
        ]
        members = [declared.name for declared in fields if oneof_of(declared)]
        defaulted = [
            declared.name for declared in fields if declared.has_default_value and not oneof_of(declared)
        ]
        has_maps = any(map(map_entry, fields))

        def read_record(message: Any) -> Value:
            if has_maps:
                _restore_entries(message)
            record = unset.copy()
            for field, value in message.ListFields():
                name, convert = converters[field]
                record[name] = convert(value)
            for name, empty in collections:
                if record[name] is None:
                    record[name] = empty()
            for name in members:
                if record[name] is None:
                    del record[name]
            if defaulted:
                record = WithDefaults(record)
                record.unset = set(defaulted).difference(field.name for field, _ in message.ListFields())
            return record

        self._records[descriptor] = read_record
        for field in fields:
            converters[field] = field.name, self._field(field)
            has_value = field.name in defaulted or not (field.is_repeated or field.has_presence)
            unset[field.name] = converters[field][1](field.default_value) if has_value else None
        return read_record

    def _field(self, field: FieldDescriptor) -> Convert:
        if entry := map_entry(field):
            item, text = self._element(entry[1]), _KEY_TEXTS.get(type_name(entry[0]), str)
            # Sorted, since a map has no order and results must not vary.
            return lambda items: MapValue({text(key): item(items[key]) for key in sorted(items, key=text)})
        element = self._element(field)
        return (lambda elements: [*map(element, elements)]) if field.is_repeated else element

    def _element(self, field: FieldDescriptor) -> Convert:
        convert = self._raw_element(field)
        if (unit := unit_of(field)) is None:
            return convert
        return lambda value: unit.read(convert(value))

    def _raw_element(self, field: FieldDescriptor) -> Convert:
        if field.message_type:
            return self._message(field.message_type)
        if field.enum_type:
            # A number without a name is given as its text.
            values = {
                number: AliasedEnum(names) if names[1:] else names[0]
                for number, names in descriptors.value_names(field.enum_type).items()
            }
            return lambda number: values.get(number) or str(number)
        kind = SCALARS[type_name(field)]
        if kind is UNSIGNED_LONG:
            return lambda number: Typed(kind, Decimal(number))
        return _text if kind is types.STRING else to_record(kind) or (lambda value: value)


def _restore_entries(message: Any) -> None:
    """Restores the map entries that the library set aside for an unknown field, without that field."""
    entries: dict[tuple[FieldDescriptor, Any], Any] = {}
    for unknown in _unknown_fields(message):
        field = message.DESCRIPTOR.fields_by_number.get(unknown.field_number)
        if field and map_entry(field) and isinstance(unknown.data, bytes):
            entry: Any = GetMessageClass(field.message_type).FromString(unknown.data)
            # A number that a closed enum lacks is unknown too, and leaves the entry without a value.
            if not any(inner.field_number == 2 for inner in _unknown_fields(entry)):
                entries[field, entry.key] = entry
    for (field, key), entry in entries.items():
        if key in getattr(message, field.name):
            raise _invalid("has a map's key twice, once with a field that the schema lacks")
        entry.DiscardUnknownFields()
        data = entry.SerializePartialToString()
        message.MergeFromString(varint(field.number << 3 | SIZED) + varint(len(data)) + data)


def _text(text: str | bytes) -> str:
    """Refuses a string that is not UTF-8, which proto2 lets through as bytes."""
    if isinstance(text, bytes):
        raise _invalid("has a string that is not UTF-8")
    return text


def _timestamp(message: Any) -> Instant:
    if message.seconds not in descriptors.SECONDS or message.nanos not in descriptors.NANOS:
        raise _invalid("has a Timestamp that is out of range")
    micros, nanos = divmod(message.nanos, 1000)
    return Instant(message.seconds * 10**6 + micros, nanos)


def _json_object(message: Any) -> Record:
    _restore_entries(message)
    return MapValue({name: _json_value(message.fields[name]) for name in sorted(message.fields)})


def _json_array(message: Any) -> list[Value]:
    return [*map(_json_value, message.values)]


def _json_number(number: float) -> Value:
    return int(number) if number.is_integer() and abs(number) <= 2**53 else record_double(number)


def _json_value(message: Any) -> Value:
    kind = message.WhichOneof("kind")
    return _JSON_KINDS[kind](getattr(message, kind)) if kind in _JSON_KINDS else None


def _invalid(problem: str) -> RecordError:
    return RecordError("INVALID_PROTOBUF", f"the Protobuf data {problem}")


_KEY_TEXTS: dict[str, Callable[[Any], str]] = {"string": _text, "bool": lambda key: str(key).lower()}
_JSON_KINDS: dict[str, Convert] = {
    "struct_value": _json_object,
    "list_value": _json_array,
    "number_value": _json_number,
    "string_value": str,
    "bool_value": bool,
}
_WELL_KNOWN: dict[str, Convert] = {
    descriptors.TIMESTAMP: _timestamp,
    descriptors.STRUCT: _json_object,
    descriptors.LIST_VALUE: _json_array,
    descriptors.VALUE: _json_value,
}
