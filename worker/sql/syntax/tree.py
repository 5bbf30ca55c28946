"""An expression as it was written. Operators and special syntax are calls, like everything else."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from worker.records.types import DataType
from worker.sql.declare import SqlFunction


@dataclass(frozen=True, slots=True)
class Literal:
    position: int
    type: DataType
    value: Any
    # Whether it was filled from the environment, and so may be secret.
    has_variable: bool = False


@dataclass(frozen=True, slots=True)
class Name:
    """A field or a lambda's variable, and the names that lead into it."""

    position: int
    parts: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Arrow:
    """`(a, b) -> body`."""

    position: int
    parameters: tuple[str, ...]
    body: "Node"


@dataclass(frozen=True, slots=True)
class Aliased:
    """`value AS name`, in a struct."""

    position: int
    value: "Node"
    name: str


@dataclass(frozen=True, slots=True)
class Apply:
    """A call of a function or an operator."""

    position: int
    name: str
    function: SqlFunction
    arguments: "tuple[Node, ...]"
    depth: int
    # Where each operand starts and ends in the text, if this is a written AND.
    spans: tuple[tuple[int, int], ...] = ()


Node: TypeAlias = Literal | Name | Arrow | Aliased | Apply


def literal_of(node: Node) -> Any:
    """`...` unless the value stands in the text."""
    return node.value if isinstance(node, Literal) and not node.has_variable else ...


def depth_of(node: Node) -> int:
    match node:
        case Arrow(body=inner) | Aliased(value=inner):
            return depth_of(inner)
    return node.depth if isinstance(node, Apply) else 0


def unwind(node: Apply) -> tuple[Apply, list[Apply]]:
    """The innermost call of a chain such as `a + b + c`, and those around it, so that a loop can walk it."""
    outer = []
    while node.arguments and isinstance(first := node.arguments[0], Apply):
        outer.append(node)
        node = first
    return node, outer[::-1]
