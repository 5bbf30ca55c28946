"""How an aggregate function is declared: a class that adds each record's values to a state.

A state is plain data, which MessagePack stores, and None before the first value. `add` returns a new state
and leaves the earlier one valid, so to undo a record is to go back to the state before it. Tuples come back
from storage as lists.

A docstring line with `=>` is an example: an expression, the values of `x` in a group, and the result.
"""

import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar, TypeAlias

from worker.records.types import DataType, describe
from worker.records.values import Value
from worker.sql.errors import ExpressionError

State: TypeAlias = Any


class GroupTooLargeError(Exception):
    """A state would pass its limit. No one record is at fault, so this is no `RecordError`."""


class Accumulator(ABC):
    names: ClassVar[tuple[str, ...]]
    # The arguments that each record gives. With several, `add` takes a list of them.
    parameters: ClassVar[tuple[str, ...]] = ("value",)
    # The constant arguments after those, which the constructor takes. One in brackets is optional.
    constants: ClassVar[tuple[str, ...]] = ()
    # Whether the result shows what one record held, as that of `max` does.
    gives_a_member: ClassVar[bool] = False
    # Whether the result only says how many.
    is_count: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def add(self, state: State, value: Value) -> State:
        """Raises RecordError for a value that the function cannot take."""

    @abstractmethod
    def result(self, state: State) -> Value: ...

    @abstractmethod
    def result_type(self, *types: DataType) -> DataType:
        """Raises ExpressionError for types that the function cannot take."""

    def may_be_null(self, lacks_values: bool) -> bool:
        """Whether the result can be null, given whether a group may have no value that counts."""
        return lacks_values and not self.is_count

    def roll_back(self, state: State) -> None:  # noqa: B027
        """Removes what later states left in a container that they share with this one."""

    def wrong_type(self, kind: DataType, expected: str) -> ExpressionError:
        return ExpressionError("DATATYPE_MISMATCH", f"'{self.name}' needs {expected}, not {describe(kind)}")

    @classmethod
    def summary(cls) -> str:
        return " ".join(
            line.strip() for line in (cls.__doc__ or "").splitlines() if " => " not in line
        ).strip()

    @classmethod
    def examples(cls) -> list[tuple[str, ...]]:
        """Each is an expression, the values of `x` and the result."""
        return re.findall(r"(\S.*) of (\[.*) => (.*)", cls.__doc__ or "")

    @classmethod
    def signature(cls) -> str:
        return f"{cls.names[0]}({', '.join(cls.parameters + cls.constants).replace(', [', '[, ')})"
