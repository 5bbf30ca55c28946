"""The interface through which an operation computes values and reads its message's metadata.

An operation never looks at a leaf itself. It moves leaves around and has its scope compute with them.
So the same code runs on a record's values, and on the placeholders that give derived schemas and lineage.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from mypy_extensions import mypyc_attr

from worker.records.getters import MISSING
from worker.records.types import DataType
from worker.records.values import Record, Value
from worker.schemas.model import Schema
from worker.sql.treatment import COMPUTED, Treatment


class TypedFunction(Protocol):
    """A computation for one combination of its arguments' types."""

    @property
    def type(self) -> DataType: ...
    @property
    def function(self) -> Callable[..., Value]: ...


class Computation(Protocol):
    """A function of some values: an expression, a digest, a comparison."""

    @property
    def text(self) -> str: ...
    @property
    def evaluate(self) -> Callable[..., Value]: ...
    @property
    def spends(self) -> bool:
        """Whether it counts against the record's limits on memory and time."""

    def specialise(self, types: tuple[DataType, ...]) -> TypedFunction: ...

    @property
    def result_type(self) -> Callable[[tuple[DataType, ...], tuple[bool, ...]], tuple[DataType, bool]]:
        """The result's type and whether it can be null, given the same of the arguments."""


@dataclass(frozen=True, eq=False)
class Calculation:
    """A computation whose result has one type, whatever it is given."""

    text: str
    type: DataType
    evaluate: Callable[..., Value]
    treatment: Treatment = COMPUTED  # What `explain` says that it does to its arguments.
    passes_nulls: bool = False  # It gives null if all its arguments are null, and only then.
    spends: bool = False
    # In place of `evaluate`, the function for a last argument that has this schema.
    for_schema: Callable[[Schema], Callable[..., Value]] | None = None

    def result_type(self, types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
        return self.type, self.passes_nulls and all(nulls)

    @property
    def function(self) -> Callable[..., Value]:
        return self.evaluate

    def specialise(self, types: tuple[DataType, ...]) -> TypedFunction:
        return self


@mypyc_attr(allow_interpreted_subclasses=True)
class Scope(ABC):
    """All that an operation has besides the record."""

    # Whether some output's `when` has taken this record.
    taken = False
    # Whether the `when` of the step that is running holds for this record.
    condition_holds = False
    # Whether `compute` only evaluates a computation that does not spend, so that the caller may do it.
    only_evaluates = False
    # Unless it is None, the same holds once these have taken the place of their computations' `evaluate`.
    typed_functions: dict[Computation, Callable[..., Value]] | None = None

    def compute(self, computation: Computation, *values: Value) -> Value:
        return computation.evaluate(*values)

    def compute_from(self, computation: Computation, values: list[Value]) -> Value:
        """As `compute`, in the form that compiled code calls quickly."""
        return self.compute(computation, *values)

    def within_limits(self, function: Callable[..., Value], *values: Value) -> Value:
        """Calls a function that counts against the record's limits."""
        return function(*values)

    def exists(self, value: Value) -> bool:
        """Whether a computation found something."""
        return value is not None

    def retype(self, computation: Computation, schema: Schema) -> None:
        """Says what this record's result of a computation is, where no schema could have told."""
        return

    def is_known(self, value: Value) -> bool:
        """Whether a value is real, and not a placeholder."""
        return True

    def is_matched(self, name: str) -> bool:
        """True of a placeholder's name that stands for the fields which a pattern matches."""
        return False

    def either(self, name: str, first: Value, second: Value) -> Value:
        """A placeholder for two values that get one name, if a record may have just one. Or MISSING."""
        return MISSING

    def elements(self, value: Value) -> list[Value] | None:
        """The elements of an array, or None for any other value."""
        return value if isinstance(value, list) else None

    def count_copies(self, operation: object, count: int, fields: int, shared: Record) -> None:
        """Raises RecordError if an operation may not make so many more records of one message.

        Each of them copies so many `fields`, and refers to all that is in `shared`.
        """
        return

    def seconds_left(self, wait: float) -> float:
        """What is left of a wait that began when the message came. Only a running worker has any."""
        return 0.0

    def header_names(self) -> list[str]:
        """The names of the message's headers, where there is a message."""
        return []

    @abstractmethod
    def metadata(self, names: tuple[str, ...]) -> Value:
        """The message's `_kafka` field of that name: ("key",), ("offset",), ("headers", "source")."""
