"""How large an expression and its results may be. A function asks here before it builds anything big."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from worker.records.types import ArrayType, DataType, MapType, StructType
from worker.sql.errors import ExpressionError

MAX_EXPRESSION_LENGTH = 100_000
MAX_NESTING = 100
MAX_CHAIN = 1_000
# Calls typed for one expression. A lambda, or the subject of a CASE, may be typed several times.
MAX_CALLS = 100_000
# Combinations of types whose code one expression keeps.
MAX_SPECIALISATIONS = 256
MAX_LENGTH = 16_000_000
MAX_ELEMENTS = 1_000_000
MAX_LIKE_PATTERN = 10_000
MAX_LIKE_STEPS = 1_000_000_000
# For all that one evaluation builds, or a lambda could multiply sizes that are each within their limit.
MAX_TOTAL = 64_000_000
ELEMENT_COST = 16

T = TypeVar("T")


class _Budget:
    """Generated code sets `spent` to 0 before each evaluation."""

    __slots__ = ("spent",)

    def __init__(self) -> None:
        self.spent = 0


budget = _Budget()


def limit_exceeded(message: str, position: int | None = None) -> ExpressionError:
    return ExpressionError("LIMIT_EXCEEDED", message, position)


@contextmanager
def within_stack() -> Iterator[None]:
    """Python's own limits on depth can come before `MAX_NESTING`, where every level is a heavy one."""
    try:
        yield
    except RecursionError:
        raise limit_exceeded("the expression is nested too deep; split it over several rules") from None


def reserve_text(length: int) -> None:
    """Call before building a string or binary of this length."""
    if length > MAX_LENGTH:
        raise limit_exceeded(f"a result would be longer than {MAX_LENGTH:,} characters")
    if length > 0:
        _spend(length)


def reserve_elements(count: int, each: Any = None) -> None:
    """Call before building or looping over this many elements; `each` is a value that all of them repeat."""
    if count > MAX_ELEMENTS:
        raise limit_exceeded(f"an array would have more than {MAX_ELEMENTS:,} elements")
    if count > 0:
        _spend(count * (ELEMENT_COST + _size(each)))


def counted(value: T) -> T:
    """Counts a value at the size that it would have if written out."""
    _spend(_size(value))
    return value


def check_type(kind: DataType) -> None:
    """Lambdas such as `x -> struct(x, x)` double a type each time that they are chained."""
    pending = [kind]
    for _ in range(MAX_CALLS):
        if not pending:
            return
        match pending.pop():
            case ArrayType(element):
                pending.append(element)
            case MapType(key, value):
                pending += (key, value)
            case StructType(fields):
                pending += (field for _, field in fields)
    raise limit_exceeded(f"a lambda's result has more than {MAX_CALLS:,} fields")


def _size(value: Any) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, list | tuple):
        return ELEMENT_COST * len(value) + sum(map(_size, value))
    if isinstance(value, dict):
        return sum(map(_size, value.items()))
    return 0


def _spend(amount: int) -> None:
    budget.spent += amount
    if budget.spent > MAX_TOTAL:
        raise limit_exceeded(f"the expression builds more than {MAX_TOTAL:,} characters for one record")
