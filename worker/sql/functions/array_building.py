"""Arrays with an element inserted, and arrays side by side."""

from itertools import zip_longest
from typing import Any

from worker.records.types import ArrayType, StructType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.errors import ExpressionError
from worker.sql.functions.array_arguments import Array, element_type, family, int_argument, shared_type
from worker.sql.limits import reserve_elements


@family.rule(spends=True)
def array_insert(call: Call, array: Code, position: Code, element: Code) -> Code:
    """The array with the element at this position, counting from 1, or from the end if negative.
    Nulls fill any gap.

    array_insert(array(1, 2), -1, 3) => [1,2,3]
    array_insert(array(1), 3, 3) => [1,null,3]
    """
    kind = shared_type(call, element_type(call, array), element.type)
    arguments = [call.cast(array, ArrayType(kind)), int_argument(call, position), call.cast(element, kind)]
    template = f"{call.program.bind(_inserted)}({{0}}, {{1}}, {{2}})"
    return call.program.unless_null(ArrayType(kind), template, arguments, [True, True, False], False)


def _inserted(elements: Array, position: int, element: Any) -> Array:
    if position == 0:
        raise ExpressionError("INVALID_INDEX_OF_ZERO", "the first position is 1 and the last -1")
    reserve_elements(max(abs(position), len(elements) + 1))
    gap = [None] * (abs(position) - 1 - len(elements))
    padded = elements + gap if position > 0 else gap + elements
    index = position - 1 if position > 0 else len(padded) + position + 1
    return [*padded[:index], element, *padded[index:]]


@family.rule(spends=True)
def arrays_zip(call: Call, *arrays: Code) -> Code:
    """An array of structs, each with one element of every array, under its field's name or its position.

    arrays_zip(array(1, 2), array('a')) => [{"0":1,"1":"a"},{"0":2,"1":null}]
    """
    fields = [(array.name or str(index), element_type(call, array)) for index, array in enumerate(arrays)]
    return call.apply(ArrayType(StructType(tuple(fields))), _zipped, *arrays)


def _zipped(*arrays: Array) -> Array:
    reserve_elements(max(map(len, arrays), default=0), (None,) * len(arrays))
    return [*zip_longest(*arrays)]
