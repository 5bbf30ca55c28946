"""Reaching into arrays, maps and structs."""

from typing import Any

from worker.records.names import fold
from worker.records.types import (
    INTEGER_BITS,
    NULL,
    STRING,
    ArrayType,
    DataType,
    MapType,
    StructType,
    describe,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family
from worker.sql.errors import ExpressionError
from worker.sql.functions.maps import map_element

operators = Family("Operators")


@operators.rule(name="[]")
def member(call: Call, container: Code, key: Code) -> Code:
    """An array's element, counted from 0; a map's value; or a struct's field, also written `struct.field`.
    An object also takes a computed name, as a map does. A position outside the array fails the record.

    array('a', 'b')[1] => "b"
    map('a', 1)['b'] => null
    named_struct('city', 'Oslo').city => "Oslo"
    """
    kind, is_name = container.type, key.is_constant and key.type is STRING and key.value is not None
    match kind:
        case StructType() if is_name:
            index, field = _find(call, kind, key.value, container)
            read = "None" if index is None else f"{{0}}[{index}]"
            code = call.apply(field, read, container, nullable=True)
            return Code(field, code.source, name=key.value, absent=index is None)
        case ArrayType(element) if is_name and (isinstance(element, StructType) or element is NULL):
            index, field = _find(call, element, key.value, container)

            def pluck(structs: list[Any]) -> list[Any]:
                return [None if struct is None or index is None else struct[index] for struct in structs]

            return Code(ArrayType(field), call.apply(field, pluck, container).source, name=key.value)
        case ArrayType(element):
            if key.type not in (*INTEGER_BITS, NULL):
                raise call.wrong_type(key, "an integer as an array's position")
            return call.apply(element, _element, container, key, nullable=True)
        case StructType() if not key.is_constant:
            return map_element(call, container, call.implicit(key, STRING))
        case MapType():
            return map_element(call, container, key if kind.key is NULL else call.implicit(key, kind.key))
    if kind is NULL:
        return Code(NULL, container.source, name=key.value if is_name else None, absent=True)
    problem = (
        "needs a name for a field" if isinstance(kind, StructType) else f"finds nothing in {describe(kind)}"
    )
    raise ExpressionError("INVALID_EXTRACT_BASE_FIELD_TYPE", f"'.' or '[]' {problem}")


def _find(call: Call, struct: DataType, name: str, container: Code) -> tuple[int | None, DataType]:
    """Records differ in their fields, so one that is missing is null. In a constant it is a mistake."""
    fields = struct.fields if isinstance(struct, StructType) else ()
    case_sensitive = call.dialect.case_sensitive
    similar = [
        at
        for at, (field_name, _) in enumerate(fields)
        if fold(field_name, case_sensitive) == fold(name, case_sensitive)
    ]
    found = [at for at in similar if fields[at][0] == name] or similar
    if len(found) > 1:
        raise ExpressionError("AMBIGUOUS_REFERENCE_TO_FIELDS", f"several fields are called {name!r}")
    if not found and container.is_constant:
        raise ExpressionError("FIELD_NOT_FOUND", f"the struct has no field {name!r}")
    return (found[0], fields[found[0]][1]) if found else (None, NULL)


def _element(array: list[Any], position: int) -> Any:
    if 0 <= position < len(array):
        return array[position]
    raise ExpressionError("INVALID_ARRAY_INDEX", "the position is outside the array; get() gives null")
