"""What a step becomes once its options are checked: operations on one record.

An operation never looks at a leaf itself. It moves leaves around and has its scope compute with them.
So the same code runs on a record's values and on placeholders for them, and the second run gives the
derived Avro schema, the lineage of each field and the fast path.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from worker.records.paths import FieldPath
from worker.records.types import DataType
from worker.records.values import Record, Value

if TYPE_CHECKING:
    from worker.processors.formula import Formula


class Verdict(Enum):
    """Why a record went no further."""

    DROPPED = auto()
    DELETED = auto()  # Its history goes too.
    NOT_WANTED = auto()  # By an output's `when`, which leaves it to `otherwise`.


class Specialised(Protocol):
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

    def specialise(self, types: tuple[DataType, ...]) -> Specialised: ...


@dataclass(frozen=True, eq=False)
class Function:
    """A computation whose result has one type, whatever it is given."""

    text: str
    type: DataType
    evaluate: Callable[..., Value]

    @property
    def function(self) -> Callable[..., Value]:
        return self.evaluate

    def specialise(self, types: tuple[DataType, ...]) -> Specialised:
        return self


class Scope(ABC):
    """All that an operation has besides the record."""

    # Whether some output's `when` has taken this record.
    taken = False

    def compute(self, computation: Computation, *values: Value) -> Value:
        return computation.evaluate(*values)

    def exists(self, value: Value) -> bool:
        """Whether a computation found something."""
        return value is not None

    @abstractmethod
    def metadata(self, names: tuple[str, ...]) -> Value:
        """The message's `_kafka` field of that name: ("key",), ("offset",), ("headers", "source")."""


class Rule:
    """Something in a step that names fields, and is probably a mistake if it never finds one."""

    __slots__ = ("matched", "path", "step", "text")

    def __init__(self, step: str, text: str, path: FieldPath | None) -> None:
        self.step = step
        self.text = text
        self.path = path
        self.matched = False

    def found(self) -> None:
        self.matched = True


class Operation(ABC):
    """One rule of a step. Besides doing its work, it declares what it touches, for the planner."""

    step: str
    text: str  # What it does, for people.
    rules: tuple[Rule, ...] = ()
    reads: tuple[FieldPath, ...] = ()
    writes: tuple[FieldPath, ...] = ()
    # The one field that it puts a computed value in.
    target: FieldPath | None = None
    # What becomes of a record that it stops, if it stops any.
    verdict: Verdict | None = None
    # The expressions that it evaluates.
    formulas: "tuple[Formula, ...]" = ()

    @property
    def uses_secret(self) -> bool:
        return any(formula.uses_secret for formula in self.formulas)

    @abstractmethod
    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        """Never changes the record that it is given."""

    def affects(self, path: FieldPath) -> bool:
        """Whether reading `path` could give something else afterwards."""
        return any(written.overlaps(path) for written in self.writes)

    def discards(self, path: FieldPath) -> bool:
        """Whether the value at `path` is certain to be gone afterwards."""
        return False

    def without_value(self) -> "Operation":
        """The same change to a record's structure, for when nothing needs the value in `target`."""
        return self


class Gate(Operation):
    """Lets a record through unchanged, or stops it. A delete stops on true, the others on all but true."""

    verdict: Verdict

    @abstractmethod
    def condition(self, record: Record, scope: Scope) -> Value: ...

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        holds = self.condition(record, scope) is True
        return self.verdict if holds == (self.verdict is Verdict.DELETED) else record
