"""Checks a Connect JSON payload against its schema, and converts it to a record or back.

Most payloads are just as their schema says, and msgspec checks those while it parses. Python then visits only
the leaves that need converting. Any other payload is walked whole, which also finds what is wrong with it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from worker.formats.connect.annotations import checker, parser
from worker.formats.connect.scalars import Convert, scalar_reader, scalar_writer
from worker.formats.connect.schemas import key_schema, not_null
from worker.formats.fitting import Misfit, unknown_field, wrong_type
from worker.formats.json import decode_value, encode_value, encoder
from worker.formats.struct_types import UNUSUAL
from worker.records import types
from worker.records.errors import RecordError
from worker.records.values import MapValue, Typed, Value
from worker.schemas.model import Array, Map, Record, Scalar, Schema, is_nullable

# The types whose values are the same in JSON and in a record.
_PLAIN = {types.STRING, types.BOOLEAN, types.DOUBLE, *types.INTEGER_BITS}


def payload_reader(schema: Schema) -> Callable[[bytes], Value]:
    """Returns a function that reads a payload. It drops fields that the schema lacks, as Connect does."""
    parse, finish, walk = parser(schema), leaf_converter(schema), _Reading(whole=True).converter(schema)

    def read(payload: bytes) -> Value:
        try:
            return finish(parse(payload))
        except (*UNUSUAL, Misfit):
            pass
        return _fitted(walk, decode_value(payload), "INVALID_CONNECT")

    return read


def payload_writer(schema: Schema, timezone: str, *, derived: bool) -> Callable[[Value], bytes]:
    """Returns a function that writes a payload. A missing field takes its default, unless `derived`."""
    encode, check = encoder(timezone), checker(schema)
    prepare = _Writing(timezone, derived, whole=False).converter(schema)
    walk = _Writing(timezone, derived, whole=True).converter(schema)

    def write_walked(value: Value) -> bytes:
        return encode(_fitted(walk, value, "CONNECT_MISMATCH"))

    def write(value: Value) -> bytes:
        payload = encode(value if prepare is unchanged else _fitted(prepare, value, "CONNECT_MISMATCH"))
        try:
            check(payload)
            return payload
        except UNUSUAL:
            pass
        return write_walked(decode_value(payload))  # Parts of the value may never have been built.

    return write if derived else write_walked


def leaf_converter(schema: Schema) -> Convert:
    """Returns a function that converts the leaves of a checked payload into record values."""
    return _Reading(whole=False).converter(schema)


def parts_converter(fields: list[tuple[str, Convert]]) -> Convert:
    """Returns a function that converts only those fields of an object that need converting."""
    parts = [(name, convert) for name, convert in fields if convert is not unchanged]

    def convert_parts(value: Value) -> Value:
        result = dict(_object(value))
        for name, convert in parts:
            if name in result:
                result[name] = convert(result[name])
        return result

    return convert_parts if parts else unchanged


def _fitted(walk: Convert, value: Value, code: str) -> Value:
    try:
        return walk(value)
    except Misfit as misfit:
        error = misfit.error(code)
    raise error


def unchanged(value: Value) -> Value:
    return value


class _Conversion(ABC):
    """Builds the function that converts a value. Unless `whole`, the function skips plain leaves."""

    fills_defaults = True
    refuses_unknown = False

    def __init__(self, *, whole: bool) -> None:
        self._whole = whole

    @abstractmethod
    def scalar(self, schema: Scalar) -> Convert: ...

    @abstractmethod
    def map(self, values: Convert, keys: Convert | None) -> Convert:
        """Returns the converter of a map. `keys` checks a map key that is not text."""

    @abstractmethod
    def entries(self, entry: Convert) -> Convert:
        """Returns the converter of a map whose keys are structs or collections."""

    def converter(self, schema: Schema) -> Convert:
        convert = self._converter(not_null(schema))
        if convert is unchanged or not is_nullable(schema):
            return convert
        return lambda value: None if value is None else convert(value)

    def _converter(self, schema: Schema) -> Convert:
        if isinstance(schema, Scalar):
            return unchanged if schema.type in _PLAIN and not self._whole else self.scalar(schema)
        if isinstance(schema, Record) and self._whole:
            return self._struct(schema)
        if isinstance(schema, Record):
            return parts_converter([(field.name, self.converter(field.schema)) for field in schema.fields])
        assert isinstance(schema, Array | Map)
        items, keys = self.converter(schema.items), key_schema(schema)
        if isinstance(schema, Map):
            return self.map(items, _Reading(whole=True).converter(keys) if keys else None)
        if keys:
            return self.entries(items)
        return unchanged if items is unchanged else lambda value: [*map(items, _array(value))]

    def _struct(self, schema: Record) -> Convert:
        names = {field.name for field in schema.fields}
        fields = [
            (
                field.name,
                self.converter(field.schema),
                field.attributes.get("default"),
                is_nullable(field.schema),
            )
            for field in schema.fields
        ]

        def convert_struct(value: Value) -> Value:
            unknown = _object(value).keys() - names
            if unknown and self.refuses_unknown and any(value[name] is not None for name in unknown):
                raise unknown_field()
            result = {}
            try:
                for name, convert, default, is_optional in fields:
                    item = value.get(name)
                    # A null that is allowed stays null. Connect's default would invent a value there.
                    if item is None and self.fills_defaults and not (is_optional and name in value):
                        item = default
                    if item is None and not is_optional:
                        raise Misfit("is missing or null, and has no default")
                    result[name] = convert(item)
            except Misfit as misfit:
                misfit.path.append(name)
                raise
            return result

        return convert_struct


class _Reading(_Conversion):
    """Builds the functions that turn a payload into a record."""

    def scalar(self, schema: Scalar) -> Convert:
        return scalar_reader(schema)

    def map(self, values: Convert, keys: Convert | None) -> Convert:
        if not keys:
            return lambda value: MapValue(zip(_object(value), map(values, value.values()), strict=True))

        def name_of(key: Value) -> str:
            keys(key)
            return key if isinstance(key, str) else encode_value(key).decode()

        return lambda value: MapValue({name_of(key): values(item) for key, item in _pairs(value)})

    def entries(self, entry: Convert) -> Convert:
        return lambda value: [entry({"key": key, "value": item}) for key, item in _pairs(value)]


class _Writing(_Conversion):
    """Builds the functions that turn a record into a payload."""

    refuses_unknown = True

    def __init__(self, timezone: str, derived: bool, *, whole: bool) -> None:
        super().__init__(whole=whole)
        self._timezone = timezone
        self.fills_defaults = not derived

    def converter(self, schema: Schema) -> Convert:
        if (convert := super().converter(schema)) is unchanged or self._whole:
            return convert
        # Any other value is plain, or is still as Connect spelled it.
        return lambda value: convert(value) if isinstance(value, Typed | dict | list) else value

    def scalar(self, schema: Scalar) -> Convert:
        return scalar_writer(schema, self._timezone, derived=not self.fills_defaults)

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
                value = _Reading(whole=True).map(unchanged, keys)(value)
            return [[key_of(name), values(item)] for name, item in _object(value).items()]

        return write_pairs

    def entries(self, entry: Convert) -> Convert:
        def pair_of(element: Value) -> Value:
            if isinstance(element, list):
                element = dict(zip(("key", "value"), _pairs([element])[0], strict=True))
            converted = entry(element)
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
