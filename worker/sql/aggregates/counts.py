"""The aggregates that count records, or test them all."""

from typing import ClassVar

from worker.records.conversion import held_type
from worker.records.types import BIGINT, BOOLEAN, NULL, STRING, DataType
from worker.records.values import Value
from worker.sql.aggregates.accumulator import Accumulator, State
from worker.sql.casts import converter


class Count(Accumulator):
    """How many records have a value that is not null. `count(*)` counts them all.

    count(*) of [1, null, 1] => 3
    count(x) of [1, null, 1] => 2
    """

    names = ("count",)
    is_count = True

    def add(self, state: State, value: Value) -> State:
        return state if value is None else (state or 0) + 1

    def result(self, state: State) -> Value:
        return state or 0

    def result_type(self, *types: DataType) -> DataType:
        return BIGINT


class _OfConditions(Accumulator):
    parameters = ("condition",)
    gives: ClassVar[DataType] = BOOLEAN

    def truth(self, value: Value) -> bool:
        """Reads text such as 'true', and refuses any other value that is no boolean."""
        self.result_type(held_type(value))
        return bool(converter(STRING, BOOLEAN, "UTC")(getattr(value, "value", value)))

    def result(self, state: State) -> Value:
        return state

    def result_type(self, *types: DataType) -> DataType:
        if types[0] not in (BOOLEAN, STRING, NULL):
            raise self.wrong_type(types[0], "BOOLEAN")
        return self.gives


class CountIf(_OfConditions):
    """How many records the condition is true of.

    count_if(x > 1) of [1, 2, null, 3] => 2
    """

    names = ("count_if",)
    is_count = True
    gives = BIGINT

    def add(self, state: State, value: Value) -> State:
        if value is True or (value is not False and value is not None and self.truth(value)):
            return (state or 0) + 1
        return state

    def result(self, state: State) -> Value:
        return state or 0


class BoolAnd(_OfConditions):
    """Whether the condition is true wherever it is not null.

    bool_and(x > 1) of [2, null, 3] => true
    """

    names = ("bool_and", "every")

    def add(self, state: State, value: Value) -> State:
        if value is None:
            return state
        return (value if type(value) is bool else self.truth(value)) and state is not False


class BoolOr(_OfConditions):
    """Whether the condition is true of any record.

    bool_or(x > 2) of [2, null, 3] => true
    """

    names = ("bool_or", "any", "some")

    def add(self, state: State, value: Value) -> State:
        if value is None:
            return state
        return (value if type(value) is bool else self.truth(value)) or state is True
