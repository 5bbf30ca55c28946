"""Maps and structs."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Any

from worker.records.conversion import value_type
from worker.records.types import (
    BOOLEAN,
    NULL,
    STRING,
    ArrayType,
    DataType,
    MapType,
    StructType,
    is_nested,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import AS_MAP, Family, Prepared
from worker.sql.errors import ExpressionError
from worker.sql.functions.array_arguments import Array, is_written_null, shared_type, sought, text_argument
from worker.sql.java.regex import JavaPattern, compile_java
from worker.sql.limits import reserve_elements

family = Family("Maps and structs")

Entries = dict[Any, Any]
Map = Annotated[Code, AS_MAP]
Separator = Annotated[Code, STRING, Prepared(compile_java)]


@family.rule()
def map_(call: Call, *keys_and_values: Code) -> Code:
    """A map of each key to the value after it. A key that is null or repeated fails.

    map('a', 1, 'b', 2) => {"a":1,"b":2}
    """
    keys, values = (call.unify(*codes) for codes in _pairs(call, keys_and_values))
    kind = new_map_type(call, keys[0].type, values[0].type) if keys else MapType(NULL, NULL)
    pairs = ", ".join(f"({key.source}, {value.source})" for key, value in zip(keys, values, strict=True))
    return Code(kind, f"{call.program.bind(entries_of)}([{pairs}])", nullable=False)


@family.rule()
def map_from_arrays(call: Call, keys: Code, values: Code) -> Code:
    """A map of each key to the value in the same position.

    map_from_arrays(array('a', 'b'), array(1, 2)) => {"a":1,"b":2}
    """
    kind = new_map_type(call, call.array_type(keys).element, call.array_type(values).element)
    return call.apply(kind, _zipped, keys, values)


@family.rule(spends=True)
def str_to_map(
    call: Call, text: Code, between_entries: Separator | None = None, after_key: Separator | None = None
) -> Code:
    """Splits text into a map at two regexes, by default `,` and `:`. A key alone gets null.

    str_to_map('a=1&b', '&', '=') => {"a":"1","b":null}
    """
    between_entries = between_entries or call.constant(STRING, compile_java(","))
    after_key = after_key or call.constant(STRING, compile_java(":"))
    return call.apply(MapType(STRING, STRING), _split, text_argument(call, text), between_entries, after_key)


def _split(text: str, between_entries: JavaPattern, after_key: JavaPattern) -> Entries:
    entries = between_entries.split(text)
    reserve_elements(len(entries))
    return entries_of((*after_key.split(entry, 2), None)[:2] for entry in entries)


@family.rule()
def map_concat(call: Call, *maps: Code) -> Code:
    """The entries of all the maps. A key that is in two of them fails.

    map_concat(map('a', 1), map('b', 2)) => {"a":1,"b":2}
    """
    if any(map(is_written_null, maps)):
        raise call.mismatch("needs maps, not NULL")
    # Objects share one type of value first, so that a number beside a text stays a number.
    objects = [argument.type for argument in maps if isinstance(argument.type, StructType)]
    shared = value_type(kind for struct in objects for _, kind in struct.fields)
    maps = tuple(call.object_as_map(argument, shared) for argument in maps)
    kind = call.common_type(*map(call.map_type, maps)) if maps else MapType(STRING, STRING)
    return call.apply(kind, _concatenated, *(call.cast(argument, kind) for argument in maps))


@family.rule()
def map_keys(call: Call, map_: Map) -> Code:
    """The keys of a map, in order.

    map_keys(map('a', 1, 'b', 2)) => ["a","b"]
    """
    return call.apply(ArrayType(call.map_type(map_).key), listed, map_)


@family.rule()
def map_values(call: Call, map_: Map) -> Code:
    """The values of a map, in order.

    map_values(map('a', 1, 'b', 2)) => [1,2]
    """
    return call.apply(ArrayType(call.map_type(map_).value), lambda entries: listed(entries.values()), map_)


@family.rule()
def map_contains_key(call: Call, map_: Map, key: Code) -> Code:
    """Whether the map has this key.

    map_contains_key(map('a', NULL), 'a') => true
    """
    if is_written_null(map_):
        raise call.wrong_type(map_, "a MAP")
    return call.apply(BOOLEAN, "{1} in {0}", *_with_key(call, map_, sought(call, key), exact=False))


def map_element(call: Call, map_: Code, key: Code) -> Code:
    map_ = call.object_as_map(map_)
    kind = call.map_type(map_).value
    return call.apply(kind, "{0}.get({1})", *_with_key(call, map_, key, exact=True), nullable=True)


@family.rule()
def struct(call: Call, *fields: Code) -> Code:
    """A struct of these values. A field keeps its name, `AS` gives one, and the rest are `col1`, `col2`...

    struct(1 AS id, 'x') => {"id":1,"col2":"x"}
    """
    return _struct([field.name or f"col{number}" for number, field in enumerate(fields, 1)], fields)


@family.rule()
def named_struct(call: Call, *names_and_values: Code) -> Code:
    """A struct of each name and the value after it. The names are constants.

    named_struct('id', 1, 'unit', 'Pa') => {"id":1,"unit":"Pa"}
    """
    names, values = _pairs(call, names_and_values)
    if not all(name.is_constant and name.type is STRING and name.value is not None for name in names):
        raise call.mismatch("needs a constant text before each value")
    return _struct([name.value for name in names], values)


def _struct(names: list[str], fields: tuple[Code, ...]) -> Code:
    kind = StructType(tuple(zip(names, (field.type for field in fields), strict=True)))
    return Code(kind, f"({''.join(f'{field.source}, ' for field in fields)})", nullable=False)


def _pairs(call: Call, arguments: tuple[Code, ...]) -> tuple[tuple[Code, ...], tuple[Code, ...]]:
    if len(arguments) % 2:
        raise ExpressionError("WRONG_NUM_ARGS", f"'{call.name}' takes an even number of arguments")
    return arguments[::2], arguments[1::2]


def new_map_type(call: Call, key: DataType, value: DataType) -> MapType:
    if is_nested(key):
        raise ExpressionError(
            "UNSUPPORTED_FEATURE", f"in '{call.name}', a key cannot be an array, map or struct"
        )
    return MapType(key, value)


def _with_key(call: Call, map_: Code, key: Code, *, exact: bool) -> tuple[Code, Code]:
    kind = call.map_type(map_)
    shared = shared_type(call, kind.key, key.type, exact=exact)
    key = call.cast(key, shared)
    return call.cast(map_, new_map_type(call, shared, kind.value)), call.apply(shared, _as_key, key)


def _as_key(key: Any) -> Any:
    """A dict finds NaN only by identity, and would keep the sign of -0.0."""
    if isinstance(key, float):
        return math.nan if math.isnan(key) else key + 0.0
    return key


def entries_of(pairs: Iterable[tuple[Any, ...]]) -> Entries:
    entries: Entries = {}
    for key, value in pairs:
        if key is None:
            raise ExpressionError("NULL_MAP_KEY", "a map's key cannot be null")
        key = _as_key(key)
        if key in entries:
            raise ExpressionError("DUPLICATED_MAP_KEY", "a map cannot have a key twice")
        entries[key] = value
    return entries


def _zipped(keys: Array, values: Array) -> Entries:
    if len(keys) != len(values):
        raise ExpressionError("INVALID_PARAMETER_VALUE", "map_from_arrays needs as many values as keys")
    reserve_elements(len(keys))
    return entries_of(zip(keys, values, strict=True))


def _concatenated(*maps: Entries) -> Entries:
    reserve_elements(sum(map(len, maps)))
    return entries_of(chain.from_iterable(entries.items() for entries in maps))


def listed(items: Any) -> Array:
    reserve_elements(len(items))
    return list(items)
