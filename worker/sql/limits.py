"""How large an expression and its results may be. A function asks here before it builds anything big."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final, TypeVar

from worker.records.types import ArrayType, DataType, MapType, StructType
from worker.records.values import Typed, Verbatim
from worker.sql.budget import active_budget
from worker.sql.errors import ExpressionError

MAX_EXPRESSION_LENGTH = 100_000
MAX_NESTING = 100
MAX_CHAIN = 1_000
# Calls typed for one expression. A lambda, or the subject of a CASE, may be typed several times.
MAX_CALLS = 100_000
# Combinations of types whose code one expression keeps.
MAX_SPECIALISATIONS = 256
MAX_LENGTH: Final = 16_000_000
MAX_ELEMENTS: Final = 1_000_000
MAX_LIKE_PATTERN = 10_000
MAX_LIKE_STEPS = 1_000_000_000
ELEMENT_COST: Final = 16
_WIDE_CHARACTER_COST = 4

T = TypeVar("T")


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
    if length > 0 and (budget := active_budget()):
        budget.spend(length)


def reserve_elements(count: int, repeated: Any = None) -> None:
    """Call before building or looping over this many elements; `repeated` is a value that they all hold."""
    if count > MAX_ELEMENTS:
        raise limit_exceeded(f"an array would have more than {MAX_ELEMENTS:,} elements")
    if count > 0 and (budget := active_budget()):
        budget.spend(count * (ELEMENT_COST + size_of(repeated)))


def counted(value: T) -> T:
    """Counts a value at the size that it would have if written out."""
    if budget := active_budget():
        budget.spend(size_of(value))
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
                pending += [field for _, field in fields]
    raise limit_exceeded(f"a lambda's result has more than {MAX_CALLS:,} fields")


def size_of(value: Any) -> int:
    """About the characters that it would take if written out."""
    if isinstance(value, str):
        return len(value) if value.isascii() else _WIDE_CHARACTER_COST * len(value)
    if value is None or isinstance(value, (int, float)):
        return 0
    if isinstance(value, (bytes, Verbatim)):
        return len(value)
    if isinstance(value, Typed):
        return size_of(value.value)
    if isinstance(value, (list, tuple)):
        size = 0
        for element in value:
            size += ELEMENT_COST + size_of(element)
        return size
    if isinstance(value, dict):
        size = 0
        for name, field in value.items():
            size += 2 * ELEMENT_COST + size_of(name) + size_of(field)
        return size
    return 0
