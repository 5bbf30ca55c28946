"""What a step becomes once its options are checked: operations on one record.

An operation never looks at a leaf itself. It moves leaves around and has its scope compute with them.
So the same code runs on a record's values and on placeholders for them, and the second run gives the
derived schema and the lineage of each field.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, final

from mypy_extensions import mypyc_attr

from worker.operations.effects import Effects, Verdict
from worker.records.editing import Assumes, Calling, RecordFunction
from worker.records.paths import FieldPath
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
        """False of a placeholder."""
        return True

    def elements(self, value: Value) -> list[Value] | None:
        """None unless the value is an array."""
        return value if isinstance(value, list) else None

    def count_copies(self, operation: "Operation", count: int, fields: int, shared: Record) -> None:
        """Raises RecordError if an operation may not make so many more records of one message.

        Each of them copies so many `fields`, and refers to all that is in `shared`.
        """
        return

    @abstractmethod
    def metadata(self, names: tuple[str, ...]) -> Value:
        """The message's `_kafka` field of that name: ("key",), ("offset",), ("headers", "source")."""


class Rule:
    """Something in a step that names fields, and is probably a mistake if it never finds one."""

    def __init__(self, step: str, text: str, path: FieldPath | None) -> None:
        self.step = step
        self.text = text
        self.path = path
        self.matched = False

    def found(self) -> None:
        self.matched = True


@mypyc_attr(native_class=False)
class Operation(ABC):
    """One rule of a step. It does its work in `apply`, and declares that work in `effects`."""

    step: str
    text: str  # What it does, for people.
    effects: Effects
    rules: tuple[Rule, ...] = ()

    @property
    def needs_whole_batch(self) -> bool:
        """If no operation does, the engine takes a slice of the batch at a time."""
        return type(self).prepare is not Operation.prepare

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:  # noqa: B027
        """Sees a batch before it is applied to each record, so that it can ask a service once for all."""

    @abstractmethod
    def apply(self, record: Record, scope: Scope) -> Record | list[Record] | Verdict:
        """Never changes the record that it is given."""

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        """As `apply`, for records that are as it `assumes`. Override this only where it is quicker."""
        return Calling(self.apply)

    def check_key(self, record: Record, scope: Scope, reads: Sequence[FieldPath]) -> None:
        """Raises RecordError if these fields of a record that it stopped cannot give its tombstone's key."""
        return

    def as_delete(self, record: Record, scope: Scope, reads: Sequence[FieldPath]) -> Record | None:
        """For a change event that replaces a row, one that deletes the row as it was.

        Raises RecordError if the event cannot show whether a key made of these fields has changed.
        """
        return None

    def without_value(self) -> "Operation":
        """The same change to a record's structure, for when nothing needs the value that it writes."""
        return self


@mypyc_attr(native_class=False)
class Gate(Operation):
    """Lets a record through unchanged, or stops it. A delete stops on true, the others on all but true."""

    @abstractmethod
    def condition(self, record: Record, scope: Scope) -> Value: ...

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        return Stopper(Calling(self.condition), self.effects).apply(record, scope)

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return Stopper(Calling(self.condition), self.effects)


@final
class Stopper(RecordFunction):
    """What a gate does with its condition's answer."""

    def __init__(self, condition: RecordFunction, effects: Effects) -> None:
        assert effects.stops is not None
        self._condition = condition
        self._verdict = effects.stops
        self._stops_if = effects.stops is Verdict.DELETED

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        return self._verdict if (self._condition.apply(record, scope) is True) == self._stops_if else record
