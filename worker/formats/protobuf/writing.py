"""Encodes record values as Protobuf messages. What does not fit the schema fails; nothing is dropped."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeAlias

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import EncodeError
from google.protobuf.message_factory import GetMessageClass

from worker.formats.fitting import Misfit, fit_bytes, fit_floating, temporal_parser, unknown_field, wrong_type
from worker.formats.json import decode_value, encoder
from worker.formats.protobuf import descriptors
from worker.formats.protobuf.descriptors import fields_of, map_entry, oneof_of, packable_messages
from worker.formats.protobuf.reading import Instant, UnpackedMessage, WithDefaults
from worker.formats.protobuf.scalars import key_maker, scalar_maker
from worker.records.types import DOUBLE, TIMESTAMP
from worker.records.values import Typed, Value

# Puts a value into a message.
Fill: TypeAlias = Callable[[Any, Value], None]

_NANOSECONDS = re.compile(r"\.[0-9]{6}([0-9]{1,3})")


class MessageEncoder:
    """Writes messages of one type."""

    def __init__(self, descriptor: Descriptor, timezone: str) -> None:
        self._class = GetMessageClass(descriptor)
        self._timezone = timezone
        self._encode_json = encoder(timezone)
        self._records: dict[Descriptor, Fill] = {}
        self._fill = self._message(descriptor)

    def write(self, value: Value) -> bytes:
        message = self._class()
        try:
            self._fill(message, value)
            return message.SerializeToString(deterministic=True)  # So that equal keys have equal bytes.
        except Misfit as misfit:
            error = misfit.error("PROTOBUF_MISMATCH")
        except EncodeError:
            error = Misfit("is nested too deeply").error("PROTOBUF_MISMATCH")
        raise error

    def _message(self, message: Descriptor) -> Fill:
        if message.full_name in descriptors.WRAPPERS:
            return self._field(message.fields[0])
        if message.full_name == descriptors.TIMESTAMP:
            return _timestamp(self._timezone)
        well_known = {
            descriptors.STRUCT: self._json_object,
            descriptors.LIST_VALUE: self._json_array,
            descriptors.VALUE: self._json_value,
        }
        fill = well_known.get(message.full_name) or self._records.get(message) or self._record(message)
        return _any(message, fill) if message.full_name == descriptors.ANY_MESSAGE else fill

    def _bytes(self, value: Value) -> bytes:
        if not isinstance(value, UnpackedMessage):
            return fit_bytes(value)
        if (known := value.descriptor).full_name in descriptors.OBJECTS:
            fill = self._message(known)
        else:
            fill = self._records.get(known) or self._record(known)
        fill(message := GetMessageClass(known)(), value)
        return message.SerializeToString(deterministic=True)

    def _record(self, descriptor: Descriptor) -> Fill:
        fields = fields_of(descriptor)
        fills: dict[str, Fill] = {}
        required = [field.name for field in fields if field.is_required]
        oneofs = [
            [member.name for member in oneof.fields]
            for oneof in descriptor.oneofs
            if oneof_of(oneof.fields[0])
        ]
        defaults = {field.name: field.default_value for field in descriptor.fields if field.has_default_value}

        def fill_record(message: Any, record: Value) -> None:
            if not isinstance(record, dict):
                raise wrong_type(record, "a message")
            if not record.keys() <= fills.keys() and any(
                record[name] is not None for name in record.keys() - fills.keys()
            ):
                raise unknown_field()
            for members in oneofs:
                if len(present := [name for name in members if record.get(name) is not None]) > 1:
                    raise Misfit(f"has both {present[0]} and {present[1]}, which share a oneof; remove one")
            try:
                for name in required:
                    if record.get(name) is None:
                        raise Misfit("is required, but missing")
                for name, value in record.items():
                    if value is not None:
                        fills[name](message, value)
            except Misfit as misfit:
                misfit.path.append(name)
                raise
            if isinstance(record, WithDefaults):
                for name in record.unset & defaults.keys():
                    if getattr(message, name) == defaults[name]:
                        message.ClearField(name)

        self._records[descriptor] = fill_record
        fills |= {field.name: self._field(field) for field in fields}
        return fill_record

    def _field(self, field: FieldDescriptor) -> Fill:
        name = field.name
        get: Callable[[Any], Any] = (
            (lambda message: message.Extensions[field]) if field.is_extension else attrgetter(name)
        )
        if field.is_repeated:
            fill_all = self._map(*entry) if (entry := map_entry(field)) else self._array(field)
            return lambda message, value: fill_all(get(message), value)
        if not field.message_type:
            make = self._bytes if field.type == field.TYPE_BYTES else scalar_maker(field, self._timezone)
            if field.is_extension:
                return lambda message, value: message.Extensions.__setitem__(field, make(value))
            return lambda message, value: setattr(message, name, make(value))
        fill = self._message(field.message_type)

        def fill_inner(message: Any, value: Value) -> None:
            # Marks the inner message as set, even if none of its fields is.
            (inner := get(message)).SetInParent()
            fill(inner, value)

        return fill_inner

    def _array(self, field: FieldDescriptor) -> Fill:
        if not field.message_type:
            make = scalar_maker(field, self._timezone)
            return lambda elements, value: elements.extend([*map(make, _as_array(value))])
        fill = self._message(field.message_type)

        def fill_messages(elements: Any, value: Value) -> None:
            for element in _as_array(value):
                fill(elements.add(), element)

        return fill_messages

    def _map(self, key_field: FieldDescriptor, item: FieldDescriptor) -> Fill:
        make_key = key_maker(key_field, self._timezone)
        if not item.message_type:
            make = scalar_maker(item, self._timezone)
            return lambda items, value: items.update(
                {make_key(k): make(v) for k, v in _as_object(value).items()}
            )
        fill = self._message(item.message_type)

        def fill_messages(items: Any, value: Value) -> None:
            for name, inner in _as_object(value).items():
                fill(items[make_key(name)], inner)

        return fill_messages

    def _json_object(self, message: Any, value: Value) -> None:
        message.SetInParent()
        for name, inner in _as_object(value).items():
            self._json_value(message.fields[name], inner)

    def _json_array(self, message: Any, value: Value) -> None:
        message.SetInParent()
        for element in _as_array(value):
            self._json_value(message.values.add(), element)

    def _json_value(self, message: Any, value: Value) -> None:
        if isinstance(value, Typed) and value.type is not DOUBLE:
            value = decode_value(self._encode_json(value))
        if isinstance(value, dict):
            self._json_object(message.struct_value, value)
        elif isinstance(value, list):
            self._json_array(message.list_value, value)
        elif value is None:
            message.null_value = 0
        elif isinstance(value, bool):
            message.bool_value = value
        elif isinstance(value, str):
            message.string_value = value
        else:
            message.number_value = fit_floating(value, "double", "the double in a google.protobuf.Value")


def _any(descriptor: Descriptor, fill: Fill) -> Fill:
    """Extends an Any's `fill` to take a plain object as the value, if the schema knows its type."""
    packable = packable_messages(descriptor)

    def fill_any(message: Any, value: Value) -> None:
        is_object = isinstance(value, dict) and type(value.get("value")) is dict
        if is_object and (known := packable.get(str(value.get("type_url")).rpartition("/")[2])):
            value = value | {"value": UnpackedMessage(value["value"], known)}
        fill(message, value)

    return fill_any


def _timestamp(timezone: str) -> Fill:
    parse = temporal_parser(TIMESTAMP, timezone)

    def fill_timestamp(message: Any, value: Value) -> None:
        nanos = value.nanos if isinstance(value, Instant) else 0
        if isinstance(value, str):
            nanos = int(digits[1].ljust(3, "0")) if (digits := _NANOSECONDS.search(value)) else 0
            value = parse(value)
        if not (isinstance(value, Typed) and value.type is TIMESTAMP):
            raise wrong_type(value, "a timestamp")
        seconds, micros = divmod(value.value, 10**6)
        if seconds not in descriptors.SECONDS:
            raise Misfit("is not in the years 1 to 9999")
        message.seconds, message.nanos = seconds, micros * 1000 + nanos

    return fill_timestamp


def _as_array(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise wrong_type(value, "an array")
    return value


def _as_object(value: Value) -> dict[str, Value]:
    if not isinstance(value, dict):
        raise wrong_type(value, "a map")
    return value
