"""Has an expression hash a recoded date or decimal as its format holds it, since digests are stored."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from worker.records.conversion import held_type
from worker.records.recoded import Recoded, as_raw, raw_type, recoded_leaves
from worker.records.types import (
    ArrayType,
    DataType,
    MapType,
    StructType,
)
from worker.records.values import Typed, Value
from worker.sql.errors import ExpressionError
from worker.sql.limits import MAX_SPECIALISATIONS
from worker.sql.treatment import AS_IS, HASHED, KEYED, Treatment

Evaluate = Callable[..., Value]
# The function for some references' new types, by their positions. Raises ExpressionError.
Retyped = Callable[[tuple[tuple[int, DataType], ...]], Evaluate]


def _may_be_recoded(kind: DataType) -> bool:
    match kind:
        case ArrayType(inner) | MapType(_, inner):
            return _may_be_recoded(inner)
        case StructType(fields):
            return any(_may_be_recoded(field) for _, field in fields)
    return raw_type(kind) is not None


class RecodedReferences:
    """The positions of the references that may hold recoded leaves, by what an expression does with them."""

    def __init__(self, types: Sequence[DataType], treatments: Sequence[Treatment | None]) -> None:
        found = [(at, how) for at, how in enumerate(treatments) if how and _may_be_recoded(types[at])]
        self.hashed = [at for at, how in found if HASHED <= how <= KEYED]
        self.passed = [at for at, how in found if how == AS_IS]

    def hashing_raw(self, typed: Evaluate, retyped: Retyped) -> Evaluate:
        """`typed` serves the other values, and any expression that takes these only with their types."""
        hashed = self.hashed

        @lru_cache(MAX_SPECIALISATIONS)
        def function_for(changes: tuple[tuple[int, DataType], ...]) -> Evaluate | None:
            try:
                return retyped(changes)
            except ExpressionError:
                return None

        def evaluate(*values: Value) -> Value:
            raw = {at: value for at in hashed if (value := as_raw(values[at])) is not values[at]}
            if raw and (function := function_for(tuple((at, held_type(raw[at])) for at in raw))):
                return function(*[raw.get(at, value) for at, value in enumerate(values)])
            return typed(*values)

        return evaluate if hashed else typed

    def keeping_raw(self, typed: Evaluate) -> Evaluate:
        """A leaf that the expression only passes on stays recoded."""
        passed = self.passed

        def evaluate(*values: Value) -> Value:
            result = typed(*values)
            leaves = {(leaf.type, leaf.value): leaf for at in passed for leaf in recoded_leaves(values[at])}
            return _restored(result, leaves) if leaves else result

        return evaluate if passed else typed


def _restored(value: Value, leaves: dict[tuple[DataType, Value], Recoded]) -> Value:
    if isinstance(value, list):
        return [_restored(element, leaves) for element in value]
    if isinstance(value, dict):
        return type(value)({name: _restored(field, leaves) for name, field in value.items()})
    if type(value) is Typed and raw_type(value.type):
        return leaves.get((value.type, value.value), value)
    return value
