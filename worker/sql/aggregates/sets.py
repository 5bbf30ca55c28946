"""The aggregates that remember each distinct value.

A state is a count, a size and a dict of members. Successive states share the dict, and each owns as many of
its first entries as its count says.
"""

from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec

from worker.records.conversion import from_record, held_type
from worker.records.precise import digits_of
from worker.records.types import BIGINT, STRING, ArrayType, DataType, MapType, is_numeric
from worker.records.values import Value
from worker.sql import limits
from worker.sql.aggregates.accumulator import Accumulator, GroupTooLargeError, State
from worker.sql.aggregates.packing import pack, unpack
from worker.sql.decimals import EXACT

_NUMBER_BYTES = 9

_encode = msgspec.msgpack.Encoder().encode


def identity(value: Value) -> str | int | bytes:
    """A key that equal values share, as 1 and 1.0 do, or two objects whose fields differ in order."""
    if type(value) is str or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    plain = _canonical(value)
    return plain if type(plain) in (str, int) else _encode(plain)


def _canonical(value: Value) -> Any:
    if value is None or type(value) in (bool, str):
        return value
    if isinstance(value, list):
        return "array", [*map(_canonical, value)]
    if isinstance(value, dict):
        return "object", [
            (name, _canonical(value[name])) for name in sorted(value) if value[name] is not None
        ]
    kind = held_type(value)
    bare = from_record(kind)(value)
    if isinstance(kind, MapType):
        return "map", sorted(map(repr, bare.items()))
    if not is_numeric(kind):
        return bare if kind is STRING else (str(kind), bare)
    number = digits_of(bare) if isinstance(bare, float) else Decimal(bare)
    if number.is_finite() and -(2**63) <= number < 2**63 and number == int(number):
        return int(number)
    return "number", str(EXACT.normalize(number))


def _empty() -> State:
    return 0, 0, {}


class _Distinct(Accumulator):
    def add(self, state: State, value: Value) -> State:
        if value is None:
            return state
        key = value if type(value) is str else identity(value)
        count, size, members = state or _empty()
        if len(members) > count:
            self.roll_back(state)
        if key in members:
            return state
        # None stands for a value that is its own key.
        kept = None if key is value or not self.gives_a_member else pack(value)
        size += _NUMBER_BYTES if isinstance(key, int) else len(key)
        if count >= limits.MAX_ELEMENTS or size > limits.MAX_LENGTH:
            raise GroupTooLargeError(
                f"'{self.name}' remembers at most {limits.MAX_ELEMENTS:,} distinct values of a group, "
                f"with {limits.MAX_LENGTH:,} characters in all"
            )
        members[key] = kept
        return count + 1, size, members

    def roll_back(self, state: State) -> None:
        while state and len(state[2]) > state[0]:
            state[2].popitem()


class CountDistinct(_Distinct):
    """How many different values there are, other than null. 1 and 1.0 are one value, and '1' is another.

    count(DISTINCT x) of [1, 1.0, 2, null] => 2
    """

    names = ("count",)
    parameters = ("DISTINCT value",)
    is_count = True

    def result(self, state: State) -> Value:
        return state[0] if state else 0

    def result_type(self, *types: DataType) -> DataType:
        return BIGINT


class CollectSet(_Distinct):
    """An array of the different values, other than null, in the order in which they first came.

    collect_set(x) of ["b", "a", null, "b"] => ["b", "a"]
    """

    names = ("collect_set",)
    gives_a_member = True

    def result(self, state: State) -> Value:
        count, _, members = state or _empty()
        return [key if kept is None else unpack(kept) for key, kept in islice(members.items(), count)]

    def result_type(self, *types: DataType) -> DataType:
        return ArrayType(types[0])

    def may_be_null(self, lacks_values: bool) -> bool:
        return False
