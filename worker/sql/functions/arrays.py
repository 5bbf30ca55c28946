"""Making arrays, and taking them apart."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from worker.records.types import BOOLEAN, INT, NULL, STRING, ArrayType, MapType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.errors import ExpressionError
from worker.sql.functions.array_arguments import (
    Array,
    element_type,
    family,
    int_argument,
    is_written_null,
    order_key,
    shared_type,
    text_argument,
)
from worker.sql.functions.maps import Map, map_element
from worker.sql.limits import reserve_elements, reserve_text


@family.rule()
def array(call: Call, *elements: Code) -> Code:
    """An array of these elements, cast to one type.

    array(1, 2.5D) => [1.0,2.5]
    """
    kind = call.common_type(*(element.type for element in elements))
    sources = ", ".join(call.cast(element, kind).source for element in elements)
    return Code(ArrayType(kind), f"[{sources}]", nullable=False)


@family.rule(spends=True)
def array_repeat(call: Call, element: Code, count: Code) -> Code:
    """An array that holds the element this many times.

    array_repeat('ab', 2) => ["ab","ab"]
    """

    def repeat(count: int, element: Any) -> Array:
        reserve_elements(count, element)
        return [element] * count

    arguments = [int_argument(call, count), element]
    template = f"{call.program.bind(repeat)}({{0}}, {{1}})"
    return call.program.unless_null(ArrayType(element.type), template, arguments, [True, False], False)


@family.rule()
def array_append(call: Call, array: Code, element: Code) -> Code:
    """The array with one more element at its end.

    array_append(array(1, 2), 3) => [1,2,3]
    """
    return _extended(call, array, element, "[*{0}, {1}]")


@family.rule()
def array_prepend(call: Call, array: Code, element: Code) -> Code:
    """The array with one more element at its start.

    array_prepend(array(1, 2), 0) => [0,1,2]
    """
    return _extended(call, array, element, "[{1}, *{0}]")


def _extended(call: Call, array: Code, element: Code, template: str) -> Code:
    kind = ArrayType(shared_type(call, element_type(call, array), element.type))
    arguments = [call.apply(kind, _reserved, call.cast(array, kind)), call.cast(element, kind.element)]
    return call.program.unless_null(kind, template, arguments, [True, False], False)


def _reserved(elements: Array) -> Array:
    reserve_elements(len(elements) + 1)
    return elements


@family.rule()
def flatten(call: Call, arrays: Code) -> Code:
    """The elements of an array of arrays, in one. Null if one of the arrays is null.

    flatten(array(array(1, 2), array(3))) => [1,2,3]
    """
    inner = element_type(call, arrays)
    # An empty array in a record has no element type.
    if not isinstance(inner, ArrayType) and (inner is not NULL or arrays.is_constant):
        raise call.wrong_type(arrays, "an ARRAY of arrays")
    return call.apply(ArrayType(NULL) if inner is NULL else inner, _flatten, arrays, nullable=True)


def _flatten(arrays: Array) -> Array | None:
    reserve_elements(len(arrays))
    if None in arrays:
        return None
    reserve_elements(sum(map(len, arrays)))
    return list(chain.from_iterable(arrays))


@family.rule("cardinality")
def size(call: Call, collection: Map) -> Code:
    """How many elements an array has, or entries a map.

    size(array('a', NULL)) => 2
    """
    if not isinstance(collection.type, ArrayType | MapType) and collection.type is not NULL:
        raise call.wrong_type(collection, "an ARRAY or a MAP")
    return call.apply(INT, "len({0})", collection)


@family.rule()
def array_size(call: Call, array: Code) -> Code:
    """How many elements an array has.

    array_size(array('a', 'b')) => 2
    """
    call.array_type(array)
    return size(call, array)


@family.rule("try_element_at")
def element_at(call: Call, collection: Map, index: Code) -> Code:
    """An array's element, counting from 1, or from the end if negative; or a map's value for a key,
    else null. Past an array's end it fails, and the `try_` form gives null.

    element_at(array('a', 'b', 'c'), -1) => "c"
    try_element_at(array('a'), 2) => null
    """
    if isinstance(collection.type, MapType):
        return map_element(call, collection, index)
    if collection.type is NULL and not is_written_null(collection):
        return collection
    is_try = call.name.startswith("try_")

    def element(elements: Array, position: int) -> Any:
        if position == 0:
            raise ExpressionError("INVALID_INDEX_OF_ZERO", "the first element is 1 and the last -1")
        if abs(position) <= len(elements):
            return elements[position - (position > 0)]
        if is_try:
            return None
        message = "the array has no such element; try_element_at gives null"
        raise ExpressionError("INVALID_ARRAY_INDEX_IN_ELEMENT_AT", message)

    kind = element_type(call, collection)
    return call.apply(kind, element, collection, int_argument(call, index), nullable=True)


@family.rule()
def get(call: Call, array: Code, index: Code) -> Code:
    """An array's element, counting from 0. Null outside the array.

    get(array('a', 'b'), 1) => "b"
    """
    return call.apply(element_type(call, array), _get, array, call.implicit(index, INT), nullable=True)


def _get(elements: Array, index: int) -> Any:
    return elements[index] if 0 <= index < len(elements) else None


@family.rule()
def slice_(call: Call, array: Code, start: Code, length: Code) -> Code:
    """At most `length` elements from `start`, which counts from 1, or from the end if negative.

    slice(array(1, 2, 3, 4), 2, 2) => [2,3]
    """
    return call.apply(
        call.array_type(array), _slice, array, call.implicit(start, INT), call.implicit(length, INT)
    )


def _slice(elements: Array, start: int, length: int) -> Array:
    if start == 0 or length < 0:
        raise ExpressionError(
            "INVALID_PARAMETER_VALUE", "a slice's start cannot be 0, nor its length negative"
        )
    first = start - 1 if start > 0 else start + len(elements)
    reserve_elements(min(length, len(elements) - first))
    return elements[first : first + length] if first >= 0 else []


@family.rule()
def array_compact(call: Call, array: Code) -> Code:
    """The array without its nulls.

    array_compact(array(1, NULL, 2)) => [1,2]
    """
    return call.apply(call.array_type(array), without_nulls, array)


def without_nulls(elements: Array) -> Array:
    reserve_elements(len(elements))
    return [element for element in elements if element is not None]


@family.rule(spends=True)
def array_join(call: Call, array: Code, separator: Code, null_text: Code | None = None) -> Code:
    """The elements as one text. Nulls are left out, unless a text is given for them.

    array_join(array('a', NULL, 'b'), '/', '?') => "a/?/b"
    """
    texts = [text_argument(call, text) for text in (separator, null_text) if text is not None]
    return call.apply(STRING, _join, call.implicit(array, ArrayType(STRING)), *texts)


def _join(elements: Array, separator: str, null_text: str | None = None) -> str:
    if null_text is not None:
        elements = [null_text if element is None else element for element in elements]
    texts = without_nulls(elements)
    reserve_text(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


@family.rule()
def sort_array(call: Call, array: Code, ascending: Code | None = None) -> Code:
    """The array in ascending order with nulls first, or, given false, in descending order with nulls last.

    sort_array(array(2, NULL, 1)) => [null,1,2]
    """
    kind = call.array_type(array)
    ascending = ascending or call.constant(BOOLEAN, True)
    if ascending.type not in (BOOLEAN, NULL) or not ascending.is_constant:
        raise call.mismatch("needs a constant true or false for the order")
    key = order_key(kind.element)

    def sort(elements: Array, ascending: bool) -> Array:
        values = sorted(without_nulls(elements), key=key, reverse=not ascending)
        nulls = [None] * (len(elements) - len(values))
        return nulls + values if ascending else values + nulls

    return call.apply(kind, sort, array, ascending)


@family.rule()
def array_min(call: Call, array: Code) -> Code:
    """The smallest element that is not null.

    array_min(array(3, NULL, 1)) => 1
    """
    return _extreme(call, array, min)


@family.rule()
def array_max(call: Call, array: Code) -> Code:
    """The largest element that is not null. NaN is larger than any number.

    array_max(array(3, NULL, 1)) => 3
    """
    return _extreme(call, array, max)


def _extreme(call: Call, array: Code, pick: Callable[..., Any]) -> Code:
    kind = call.array_type(array).element
    key = order_key(kind)
    return call.apply(
        kind, lambda elements: pick(without_nulls(elements), key=key, default=None), array, nullable=True
    )
