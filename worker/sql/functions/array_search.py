"""Finding elements in arrays, and arrays as sets."""

from collections.abc import Callable
from typing import Any

from worker.records.types import BIGINT, BOOLEAN, FLOATING, ArrayType, DataType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.functions.array_arguments import (
    Array,
    element_key,
    element_type,
    family,
    order_key,
    shared_type,
    sought,
)
from worker.sql.limits import ELEMENT_COST, reserve_elements


@family.rule()
def array_contains(call: Call, array: Code, value: Code) -> Code:
    """Whether the array holds the value. Null if it does not, but holds a null.

    array_contains(array(1, 2), 2) => true
    """
    array, value = _with_value(call, array, sought(call, value), exact=False)
    position = _finder(value.type)

    def contains(elements: Array, wanted: Any) -> bool | None:
        return True if position(elements, wanted) else None if None in elements else False

    return call.apply(BOOLEAN, contains, array, value, nullable=True)


@family.rule()
def array_position(call: Call, array: Code, value: Code) -> Code:
    """Where the value first occurs, counting from 1, or 0 if it does not.

    array_position(array('a', 'b', 'b'), 'b') => 2
    """
    array, value = _with_value(call, array, value, exact=True)
    return call.apply(BIGINT, _finder(value.type), array, value)


@family.rule()
def array_remove(call: Call, array: Code, value: Code) -> Code:
    """The array without the elements that equal the value.

    array_remove(array(1, 2, 1), 1) => [2]
    """
    array, value = _with_value(call, array, value, exact=True)
    key = element_key(value.type)

    def remove(elements: Array, unwanted: Any) -> Array:
        reserve_elements(len(elements))
        unwanted = key(unwanted)
        return [element for element in elements if key(element) != unwanted]

    return call.apply(array.type, remove, array, value)


@family.rule()
def array_distinct(call: Call, array: Code) -> Code:
    """The first occurrence of each element.

    array_distinct(array(2, 1, 2, NULL, NULL)) => [2,1,null]
    """
    kind = call.array_type(array)
    distinct = _indexer(kind.element)
    return call.apply(kind, lambda elements: [*distinct(elements).values()], array)


@family.rule()
def array_union(call: Call, first: Code, second: Code) -> Code:
    """The elements that are in either array, once each.

    array_union(array(1, 2), array(2, 3)) => [1,2,3]
    """
    kind, arrays = _alike(call, first, second)
    distinct = _indexer(kind)
    return call.apply(ArrayType(kind), lambda left, right: [*distinct(left + right).values()], *arrays)


@family.rule()
def array_intersect(call: Call, first: Code, second: Code) -> Code:
    """The elements that are in both arrays, once each.

    array_intersect(array(1, 2), array(2, 3)) => [2]
    """
    return _selected(call, first, second, shared=True)


@family.rule()
def array_except(call: Call, first: Code, second: Code) -> Code:
    """The elements of the first array that are not in the second, once each.

    array_except(array(1, 2), array(2, 3)) => [1]
    """
    return _selected(call, first, second, shared=False)


@family.rule()
def arrays_overlap(call: Call, first: Code, second: Code) -> Code:
    """Whether the arrays share an element. Null if they do not, but neither is empty and one holds a null.

    arrays_overlap(array(1, 2), array(2, 3)) => true
    """
    kind, arrays = _alike(call, first, second)
    distinct = _indexer(kind)

    def overlap(left: Array, right: Array) -> bool | None:
        if (distinct(left).keys() & distinct(right).keys()) - {None}:
            return True
        return None if left and right and (None in left or None in right) else False

    return call.apply(BOOLEAN, overlap, *arrays, nullable=True)


def _selected(call: Call, first: Code, second: Code, *, shared: bool) -> Code:
    kind, arrays = _alike(call, first, second)
    distinct = _indexer(kind)

    def select(left: Array, right: Array) -> Array:
        others = distinct(right)
        return [element for key, element in distinct(left).items() if (key in others) == shared]

    return call.apply(ArrayType(kind), select, *arrays)


def _with_value(call: Call, array: Code, value: Code, *, exact: bool) -> tuple[Code, Code]:
    kind = shared_type(call, element_type(call, array), value.type, exact=exact)
    return call.cast(array, ArrayType(kind)), call.cast(value, kind)


def _alike(call: Call, *arrays: Code) -> tuple[DataType, list[Code]]:
    kind = shared_type(call, *(element_type(call, array) for array in arrays))
    return kind, [call.cast(array, ArrayType(kind)) for array in arrays]


def _finder(kind: DataType) -> Callable[[Array, Any], int]:
    key = element_key(kind) if order_key(kind) else None

    def position(elements: Array, wanted: Any) -> int:
        # A plain search builds nothing, and costs a fraction of a loop in Python.
        reserve_elements(len(elements) if key else len(elements) // ELEMENT_COST)
        if key:
            elements, wanted = [*map(key, elements)], key(wanted)
        return elements.index(wanted) + 1 if wanted in elements else 0

    return position


def _indexer(kind: DataType) -> Callable[[Array], dict[Any, Any]]:
    """Gives the first occurrence of each element, by its key."""
    key = element_key(kind)

    def distinct(elements: Array) -> dict[Any, Any]:
        reserve_elements(len(elements))
        if kind in FLOATING:
            elements = [0.0 if element == 0 else element for element in elements]  # Drops the sign of -0.0.
        firsts: dict[Any, Any] = {}
        for element in elements:
            firsts.setdefault(key(element), element)
        return firsts

    return distinct
