"""The aggregates that pick the value of one record."""

from typing import Any, ClassVar

from worker.records.conversion import from_record, held_type
from worker.records.types import MIXED, ArrayType, DataType
from worker.records.values import Value
from worker.sql.aggregates.accumulator import Accumulator, State
from worker.sql.aggregates.packing import pack, unpack
from worker.sql.errors import ExpressionError
from worker.sql.ordering import sort_key

# Python orders these as Spark does, since a NaN in a record is `Typed`.
_NUMBERS = (int, float)


class _Picking(Accumulator):
    gives_a_member = True

    def result_type(self, *types: DataType) -> DataType:
        return types[0]


class First(_Picking):
    """The value of the first record that was read, even if it is null. `first(x, true)` and
    `first(x) IGNORE NULLS` pass over nulls.

    first(x) of [null, 2, 3] => null
    first(x, true) of [null, 2, 3] => 2
    """

    names: ClassVar[tuple[str, ...]] = ("first", "first_value", "any_value")
    constants = ("[ignore_nulls]",)

    def __init__(self, name: str, ignore_nulls: Value = False) -> None:
        super().__init__(name)
        if type(ignore_nulls) is not bool:
            raise self.wrong_type(held_type(ignore_nulls), "true or false as its ignore_nulls")
        self.ignores_nulls = ignore_nulls

    def add(self, state: State, value: Value) -> State:
        return state if state or (value is None and self.ignores_nulls) else (pack(value),)

    def result(self, state: State) -> Value:
        return state and unpack(state[0])


class Last(First):
    """As `first`, of the last record. Only the records of one partition have a fixed order: `max_by` does
    not depend on it.

    last(x) IGNORE NULLS of [1, 2, null] => 2
    """

    names = ("last", "last_value")

    def add(self, state: State, value: Value) -> State:
        return state if value is None and self.ignores_nulls else (pack(value),)


class _Ordering(_Picking):
    wants_greatest = False

    def beats(self, value: Value, packed: Any, on_a_tie: bool) -> bool:
        """Whether a value takes the place of the packed one, or of None."""
        new, old = value, packed
        if not ((type(new) in _NUMBERS and type(old) in _NUMBERS) or type(new) is type(old) is str):
            new, old = self._keys(value, unpack(packed))
        if old is None:
            return True
        return on_a_tie if new == old else bool(new > old) is self.wants_greatest

    def _keys(self, *values: Value) -> list[Any]:
        both = held_type(list(values))
        assert isinstance(both, ArrayType)
        if both.element is MIXED:
            message = f"'{self.name}' cannot compare the types that this group has; cast the value"
            raise ExpressionError("DATATYPE_MISMATCH", message)
        read, key = from_record(both.element), sort_key(both.element)
        return [None if value is None else key(read(value)) if key else read(value) for value in values]

    def result_type(self, *types: DataType) -> DataType:
        sort_key(types[-1])  # It refuses maps.
        return types[0]


class Min(_Ordering):
    """The least value.

    min(x) of [2, null, 1.5] => 1.5
    """

    names: ClassVar[tuple[str, ...]] = ("min",)

    def add(self, state: State, value: Value) -> State:
        if type(value) is type(state) is float:
            return value if (value > state if self.wants_greatest else value < state) else state
        return pack(value) if value is not None and self.beats(value, state, False) else state

    def result(self, state: State) -> Value:
        return unpack(state)


class Max(Min):
    """The greatest value. NaN is greater than any number.

    max(x) of ["a", "c", "b"] => "c"
    """

    names = ("max",)
    wants_greatest = True


class MinBy(_Ordering):
    """The value of the record whose `order` is least. Of several, the last.

    min_by(x.id, x.age) of [{"id": "a", "age": 7}, {"id": "b", "age": 9}] => "a"
    """

    names: ClassVar[tuple[str, ...]] = ("min_by",)
    parameters = ("value", "order")

    def add(self, state: State, value: Value) -> State:
        picked, order = value
        if order is not None and self.beats(order, state and state[1], True):
            return pack(picked), pack(order)
        return state

    def result(self, state: State) -> Value:
        return state and unpack(state[0])


class MaxBy(MinBy):
    """The value of the record whose `order` is greatest. Of several, the last.

    max_by(x.id, x.age) of [{"id": "a", "age": 7}, {"id": "b", "age": 9}] => "b"
    """

    names = ("max_by",)
    wants_greatest = True
