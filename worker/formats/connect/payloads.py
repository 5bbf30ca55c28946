"""Checks a payload against its schema, and converts it to a record or back.

Most payloads are just as their schema says, and msgspec checks those while it parses. Python then visits only
the leaves that need converting. Any other payload is walked whole, which also finds what is wrong with it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

import msgspec

from worker.formats.connect.scalars import Convert, scalar_reader, scalar_writer
from worker.formats.connect.schemas import key_schema, not_null
from worker.formats.fitting import Misfit, unknown_field, wrong_type
from worker.formats.json import decode_value, encode_value, encoder
from worker.records import types
from worker.records.errors import RecordError
from worker.records.values import MapValue, Spelled, Value
from worker.schemas.model import Array, Map, Record, Scalar, Schema, is_nullable

# The leaves that JSON holds as a record does.
_PLAIN: dict[types.DataType, Any] = {
    types.STRING: str,
    types.BOOLEAN: bool,
    types.DOUBLE: float,
    **{
        kind: Annotated[int, msgspec.Meta(ge=-(1 << bits - 1), le=(1 << bits - 1) - 1)]
        for kind, bits in types.INTEGER_BITS.items()
    },
}
_UNUSUAL = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, Misfit, RecordError)


class _Double(ABC):  # noqa: B024
    """Stands for Spelled in an annotation, where msgspec would take that to mean any JSON."""


_Double.register(Spelled)


def _double(annotation: type, value: Value) -> Value:
    """msgspec refuses whatever is not Spelled."""
    return Spelled(b"%d.0" % value) if value.__class__ is int and abs(value) < 10**7 else value


def payload_reader(schema: Schema) -> Callable[[bytes], Value]:
    """Fields that the schema does not name are dropped, as Connect drops them."""
    parse = msgspec.json.Decoder(
        _annotation(schema, closed=False), dec_hook=_double, float_hook=Spelled
    ).decode
    finish, walk = _Reading(whole=False).converter(schema), _Reading(whole=True).converter(schema)

    def read(payload: bytes) -> Value:
        try:
            return finish(parse(payload))
        except _UNUSUAL:
            pass
        return _fitted(walk, decode_value(payload), "INVALID_CONNECT")

    return read


def payload_writer(schema: Schema, timezone: str, *, derived: bool) -> Callable[[Value], bytes]:
    """Unless the schema is `derived`, a missing field takes its default."""
    encode, check = encoder(timezone), msgspec.json.Decoder(_annotation(schema, closed=True)).decode
    prepare = _Writing(timezone, derived, whole=False).converter(schema)
    walk = _Writing(timezone, derived, whole=True).converter(schema)

    def write(value: Value) -> bytes:
        try:
            check(payload := encode(prepare(value)))
        except _UNUSUAL:
            payload = b""
        return payload or encode(_fitted(walk, value, "CONNECT_MISMATCH"))

    return write if derived else lambda value: encode(_fitted(walk, value, "CONNECT_MISMATCH"))


def _fitted(walk: Convert, value: Value, code: str) -> Value:
    try:
        return walk(value)
    except Misfit as misfit:
        error = misfit.error(code)
    raise error


def _annotation(schema: Schema, *, closed: bool) -> Any:
    """The type that msgspec holds the payload to. Every field must be there."""
    kind: Any
    match only := not_null(schema):
        case Record():
            fields = {each.name: _annotation(each.schema, closed=closed) for each in only.fields}
            # Only a Struct refuses other fields, and only a TypedDict is parsed into a record.
            if closed and not any(char in '"\\' or char < " " for char in "".join(fields)):
                names = {f"f{number}": name for number, name in enumerate(fields)}
                numbered = [(number, fields[name]) for number, name in names.items()]
                kind = msgspec.defstruct("Closed", numbered, rename=names, forbid_unknown_fields=True)
            else:
                kind = type(None) if closed else TypedDict("Open", fields)  # type: ignore[operator]
        case Array() | Map() if key_schema(only):
            kind = type(None)  # These are always walked.
        case Array():
            kind = list[_annotation(only.items, closed=closed)]  # type: ignore[misc]
        case Map():
            kind = dict[str, _annotation(only.items, closed=closed)]  # type: ignore[misc]
        case Scalar(type=types.DOUBLE) if not closed:
            kind = _Double
        case Scalar():
            # A fraction would lose its spelling here, so only base64 and whole numbers pass.
            kind = _PLAIN.get(only.type) or (float if only.type is types.FLOAT or closed else int) | str
    return kind | None if is_nullable(schema) and kind is not type(None) else kind


def _same(value: Value) -> Value:
    return value


class _Conversion(ABC):
    """Builds the function that converts a value. Unless it is `whole`, it leaves plain leaves unseen."""

    fills_defaults = True
    refuses_unknown = False

    def __init__(self, *, whole: bool) -> None:
        self._whole = whole

    @abstractmethod
    def scalar(self, schema: Scalar) -> Convert: ...

    @abstractmethod
    def map(self, values: Convert, keys: Convert | None) -> Convert:
        """`keys` checks a key that is not text."""

    @abstractmethod
    def entries(self, entry: Convert) -> Convert:
        """For a map whose keys are structs or collections."""

    def converter(self, schema: Schema) -> Convert:
        convert = self._converter(not_null(schema))
        if convert is _same or not is_nullable(schema):
            return convert
        return lambda value: None if value is None else convert(value)

    def _converter(self, schema: Schema) -> Convert:
        if isinstance(schema, Scalar):
            return _same if schema.type in _PLAIN and not self._whole else self.scalar(schema)
        if isinstance(schema, Record):
            return self._struct(schema) if self._whole else self._parts_of_struct(schema)
        assert isinstance(schema, Array | Map)
        items, keys = self.converter(schema.items), key_schema(schema)
        if isinstance(schema, Map):
            return self.map(items, _Reading(whole=True).converter(keys) if keys else None)
        if keys:
            return self.entries(items)
        return _same if items is _same else lambda value: [*map(items, _array(value))]

    def _struct(self, schema: Record) -> Convert:
        names = {each.name for each in schema.fields}
        fields = [
            (each.name, self.converter(each.schema), each.attributes.get("default"), is_nullable(each.schema))
            for each in schema.fields
        ]

        def convert_struct(value: Value) -> Value:
            if _object(value).keys() - names and self.refuses_unknown:
                raise unknown_field()
            result = {}
            try:
                for name, convert, default, is_optional in fields:
                    each = value.get(name)
                    # A null that is allowed stays null. Connect's default would invent a value there.
                    if each is None and self.fills_defaults and not (is_optional and name in value):
                        each = default
                    if each is None and not is_optional:
                        raise Misfit("is missing or null, and has no default")
                    result[name] = convert(each)
            except Misfit as misfit:
                misfit.path.append(name)
                raise
            return result

        return convert_struct

    def _parts_of_struct(self, schema: Record) -> Convert:
        parts = [(each.name, c) for each in schema.fields if (c := self.converter(each.schema)) is not _same]

        def convert_parts(value: Value) -> Value:
            result = dict(_object(value))
            for name, convert in parts:
                result[name] = convert(result.get(name))
            return result

        return convert_parts if parts else _same


class _Reading(_Conversion):
    def scalar(self, schema: Scalar) -> Convert:
        return scalar_reader(schema)

    def map(self, values: Convert, keys: Convert | None) -> Convert:
        if not keys:
            return lambda value: MapValue(zip(_object(value), map(values, value.values()), strict=True))

        def name_of(key: Value) -> str:
            keys(key)
            return key if isinstance(key, str) else encode_value(key).decode()

        return lambda value: MapValue({name_of(key): values(each) for key, each in _pairs(value)})

    def entries(self, entry: Convert) -> Convert:
        return lambda value: [entry({"key": key, "value": each}) for key, each in _pairs(value)]


class _Writing(_Conversion):
    refuses_unknown = True

    def __init__(self, timezone: str, derived: bool, *, whole: bool) -> None:
        super().__init__(whole=whole)
        self._timezone = timezone
        self.fills_defaults = not derived

    def scalar(self, schema: Scalar) -> Convert:
        return scalar_writer(schema, self._timezone)

    def map(self, values: Convert, keys: Convert | None) -> Convert:
        if not keys:
            return lambda value: dict(zip(_object(value), map(values, value.values()), strict=True))

        def key_of(name: str) -> Value:
            try:
                keys(key := decode_value(name.encode()))
            except (RecordError, Misfit):
                keys(key := name)  # Bytes and decimals are text in base64.
            return key

        def write_pairs(value: Value) -> Value:
            if isinstance(value, list):
                value = _Reading(whole=True).map(_same, keys)(value)
            return [[key_of(name), values(each)] for name, each in _object(value).items()]

        return write_pairs

    def entries(self, entry: Convert) -> Convert:
        def pair_of(given: Value) -> Value:
            if isinstance(given, list):
                given = dict(zip(("key", "value"), _pairs([given])[0], strict=True))
            converted = entry(given)
            return [converted.get("key"), converted.get("value")]

        return lambda value: [*map(pair_of, _array(value))]


def _object(value: Value) -> dict[str, Value]:
    if not isinstance(value, dict):
        raise wrong_type(value, "an object")
    return value


def _array(value: Value) -> list[Value]:
    if not isinstance(value, list):
        raise wrong_type(value, "an array")
    return value


def _pairs(value: Value) -> list[Value]:
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in _array(value)):
        raise Misfit("is a map whose entries are not pairs of a key and a value")
    return _array(value)
