"""The higher-order functions, which call a lambda for an array's elements."""

from collections.abc import Callable
from functools import cmp_to_key, reduce
from itertools import starmap, zip_longest
from typing import Any

from worker.records.types import BOOLEAN, INT, NULL, ArrayType, DataType, MapType, StructType, describe
from worker.sql.call import Call
from worker.sql.code import Code, Lambda
from worker.sql.errors import ExpressionError
from worker.sql.functions.array_arguments import Array, element_type, family, order_key
from worker.sql.functions.arrays import without_nulls
from worker.sql.limits import reserve_elements

Function = Callable[..., Any]


@family.rule(spends=True)
def transform(call: Call, array: Code, function: Lambda) -> Code:
    """The function's result for each element. A second parameter gets the index, from 0.

    transform(array(10, 20), (x, i) -> x + i) => [10,21]
    """
    mapped, apply = _per_element(call, array, function)
    return call.apply(ArrayType(mapped.type), apply, array, mapped)


@family.rule(spends=True)
def filter_(call: Call, array: Code, condition: Lambda) -> Code:
    """The elements for which the condition is true. A second parameter gets the index, from 0.

    filter(array(1, 2, 3), x -> x % 2 = 1) => [1,3]
    """
    test, apply = _per_element(call, array, condition)

    def keep(elements: Array, passes: Function) -> Array:
        return [element for element, passed in zip(elements, apply(elements, passes), strict=True) if passed]

    return call.apply(call.array_type(array), keep, array, _condition(call, test))


@family.rule(spends=True)
def exists(call: Call, array: Code, condition: Lambda) -> Code:
    """Whether the condition is true for some element. Null if it is not, but is null for some.

    exists(array(1, 2), x -> x > 1) => true
    """
    return _quantified(call, array, condition, decisive=True)


@family.rule(spends=True)
def forall(call: Call, array: Code, condition: Lambda) -> Code:
    """Whether the condition is true for every element. Null if it is never false, but is null for some.

    forall(array(1, 2), x -> x > 1) => false
    """
    return _quantified(call, array, condition, decisive=False)


@family.rule("reduce", spends=True)
def aggregate(call: Call, array: Code, start: Code, merge: Lambda, finish: Lambda | None = None) -> Code:
    """Merges each element into a value that begins as `start` and keeps its type, then applies `finish`.

    aggregate(array(1, 2, 3), 0, (sum, x) -> sum + x, sum -> sum * 10) => 60
    """
    element, kind = element_type(call, array), start.type
    step = merge.bind(kind, element)
    if kind is NULL and not start.is_constant:
        kind = step.type
        step = merge.bind(kind, element)
    if _nameless(step.type) != _nameless(kind):
        # A null or an empty array in a record has no type, so nothing is known against the start's.
        if not _is_untyped(step.type) and (element is not NULL or array.is_constant):
            raise call.mismatch(
                f"starts with {describe(kind)} but its lambda gives {describe(step.type)}; "
                "their types must be the same: 0 is an INT, 0L a BIGINT and 0D a DOUBLE"
            )
        step = merge.bind(kind, element, returns=kind)
    last = finish.bind(kind) if finish else Code(kind, "None")

    def fold(elements: Array, first: Any, merged: Function, finished: Function | None) -> Any:
        reserve_elements(len(elements))
        total = reduce(merged, elements, first)
        return finished(total) if finished else total

    template = f"{call.program.bind(fold)}({{0}}, {{1}}, {{2}}, {{3}})"
    checked = [True, False, False, False]
    return call.program.unless_null(last.type, template, [array, start, step, last], checked, True)


@family.rule(spends=True)
def zip_with(call: Call, first: Code, second: Code, function: Lambda) -> Code:
    """The function's result for each pair of elements. The shorter array is filled up with nulls.

    zip_with(array(1, 2), array(10, 20), (x, y) -> x + y) => [11,22]
    """
    paired = function.bind(element_type(call, first), element_type(call, second))
    return call.apply(ArrayType(paired.type), _zip_with, first, second, paired)


@family.rule(spends=True)
def array_sort(call: Call, array: Code, comparator: Lambda | None = None) -> Code:
    """The array in ascending order with nulls last, or ordered by a function of two elements that gives a
    negative INT if the first comes first, and a positive one if it comes last.

    array_sort(array(2, NULL, 1)) => [1,2,null]
    array_sort(array('ccc', 'a'), (x, y) -> length(x) - length(y)) => ["a","ccc"]
    """
    kind = ArrayType(element_type(call, array))
    if comparator is not None:
        order = comparator.bind(kind.element, kind.element)
        if order.type is not INT and (kind.element is not NULL or array.is_constant):
            raise call.wrong_type(order, "a lambda that gives an INT")
        return call.apply(kind, _sort_by, array, order)
    key = order_key(kind.element)

    def sort(elements: Array) -> Array:
        values = sorted(without_nulls(elements), key=key)
        return values + [None] * (len(elements) - len(values))

    return call.apply(kind, sort, array)


def _per_element(
    call: Call, array: Code, function: Lambda
) -> tuple[Code, Callable[[Array, Function], Array]]:
    element = element_type(call, array)
    if function.arity == 2:
        return function.bind(element, INT), _map_with_index
    return function.bind(element), _map


def _map(elements: Array, function: Function) -> Array:
    reserve_elements(len(elements))
    return [*map(function, elements)]


def _map_with_index(elements: Array, function: Function) -> Array:
    reserve_elements(len(elements))
    return [*map(function, elements, range(len(elements)))]


def _zip_with(first: Array, second: Array, function: Function) -> Array:
    reserve_elements(max(len(first), len(second)))
    return [*starmap(function, zip_longest(first, second))]


def _sort_by(elements: Array, comparator: Function) -> Array:
    def compare(left: Any, right: Any) -> int:
        reserve_elements(1)
        order: int | None = comparator(left, right)
        if order is None:
            raise ExpressionError("COMPARATOR_RETURNS_NULL", "the lambda of array_sort gave null")
        return order

    return sorted(elements, key=cmp_to_key(compare))


def _condition(call: Call, test: Code) -> Code:
    if test.type not in (BOOLEAN, NULL):
        raise call.wrong_type(test, "a lambda that gives a BOOLEAN")
    return test


def _quantified(call: Call, array: Code, condition: Lambda, *, decisive: bool) -> Code:
    def search(elements: Array, test: Function) -> bool | None:
        reserve_elements(len(elements))
        answer: bool | None = not decisive
        for outcome in map(test, elements):
            if outcome is decisive:
                return bool(decisive)
            if outcome is None:
                answer = None
        return answer

    test = _condition(call, condition.bind(element_type(call, array)))
    return call.apply(BOOLEAN, search, array, test, nullable=True)


def _nameless(kind: DataType) -> DataType:
    """What a lambda merges into need not repeat the names of its fields."""
    match kind:
        case ArrayType(element):
            return ArrayType(_nameless(element))
        case MapType(key, value):
            return MapType(key, _nameless(value))
        case StructType(fields):
            return StructType(tuple(("", _nameless(field)) for _, field in fields))
    return kind


def _is_untyped(kind: DataType) -> bool:
    return kind is NULL or kind == ArrayType(NULL)
