"""The functions that go through a map's entries."""

from collections.abc import Callable
from itertools import starmap
from typing import Any

from worker.records.types import BOOLEAN, NULL, ArrayType, MapType, StructType
from worker.sql.call import Call
from worker.sql.code import Code, Lambda
from worker.sql.functions.array_arguments import Array, shared_type
from worker.sql.functions.maps import Entries, Map, entries_of, family, listed, new_map_type

Function = Callable[..., Any]


@family.rule()
def map_entries(call: Call, map_: Map) -> Code:
    """An array of a map's entries, each with a `key` and a `value`.

    map_entries(map('a', 1)) => [{"key":"a","value":1}]
    """
    kind = call.map_type(map_)
    entry = StructType((("key", kind.key), ("value", kind.value)))
    return call.apply(ArrayType(entry), lambda entries: listed(entries.items()), map_)


@family.rule()
def map_from_entries(call: Call, entries: Code) -> Code:
    """A map of an array of structs, each with a key and a value.

    map_from_entries(array(struct('a', 1), struct('b', 2))) => {"a":1,"b":2}
    """
    entry = call.array_type(entries).element
    if entry is NULL and not entries.is_constant:
        entry = StructType((("key", NULL), ("value", NULL)))
    if not (isinstance(entry, StructType) and len(entry.fields) == 2):
        raise call.wrong_type(entries, "an ARRAY of structs with two fields")

    def from_entries(pairs: Array) -> Entries | None:
        return None if None in pairs else entries_of(listed(pairs))

    kind = new_map_type(call, entry.fields[0][1], entry.fields[1][1])
    return call.apply(kind, from_entries, entries, nullable=True)


@family.rule(spends=True)
def map_filter(call: Call, map_: Map, condition: Lambda) -> Code:
    """The entries for which the condition is true.

    map_filter(map('a', 1, 'b', 2), (k, v) -> v > 1) => {"b":2}
    """
    kind = call.map_type(map_)
    test = condition.bind(kind.key, kind.value)
    if test.type not in (BOOLEAN, NULL):
        raise call.wrong_type(test, "a lambda that gives a BOOLEAN")

    def keep(entries: Entries, passes: Function) -> Entries:
        return {key: value for key, value in listed(entries.items()) if passes(key, value)}

    return call.apply(kind, keep, map_, test)


@family.rule(spends=True)
def transform_keys(call: Call, map_: Map, function: Lambda) -> Code:
    """The map with the function's result in place of each key.

    transform_keys(map('a', 1), (k, v) -> upper(k)) => {"A":1}
    """
    kind = call.map_type(map_)
    key = function.bind(kind.key, kind.value)

    def rekeyed(entries: Entries, new_key: Function) -> Entries:
        return entries_of(zip(starmap(new_key, listed(entries.items())), entries.values(), strict=True))

    return call.apply(new_map_type(call, key.type, kind.value), rekeyed, map_, key)


@family.rule(spends=True)
def transform_values(call: Call, map_: Map, function: Lambda) -> Code:
    """The map with the function's result in place of each value.

    transform_values(map('a', 1), (k, v) -> v * 10) => {"a":10}
    """
    kind = call.map_type(map_)
    value = function.bind(kind.key, kind.value)

    def revalued(entries: Entries, new_value: Function) -> Entries:
        return {key: new_value(key, old) for key, old in listed(entries.items())}

    return call.apply(MapType(kind.key, value.type), revalued, map_, value)


@family.rule(spends=True)
def map_zip_with(call: Call, first: Map, second: Map, function: Lambda) -> Code:
    """For each key of either map, the function's result for the key and its two values.

    map_zip_with(map('a', 1), map('a', 2, 'b', 3), (k, x, y) -> coalesce(x, 0) + y) => {"a":3,"b":3}
    """
    left, right = call.map_type(first), call.map_type(second)
    key = shared_type(call, left.key, right.key, exact=False)
    value = function.bind(key, left.value, right.value)

    def zipped(ones: Entries, others: Entries, merge: Function) -> Entries:
        return {name: merge(name, ones.get(name), others.get(name)) for name in listed(ones | others)}

    maps = call.cast(first, MapType(key, left.value)), call.cast(second, MapType(key, right.value))
    return call.apply(MapType(key, value.type), zipped, *maps, value)
