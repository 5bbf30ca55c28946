"""How the functions over arrays and maps type their arguments and compare elements."""

from collections.abc import Callable
from typing import Any, TypeAlias

from worker.records.types import INT, NULL, SMALLINT, STRING, TINYINT, DataType, describe, is_nested
from worker.sql import coercion
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family
from worker.sql.limits import counted
from worker.sql.ordering import sort_key

family = Family("Arrays")

Array: TypeAlias = list[Any]


def is_written_null(code: Code) -> bool:
    """Spark refuses a bare NULL in some places. A null or missing field has no type either, but passes."""
    return code.type is NULL and code.is_constant


def sought(call: Call, value: Code) -> Code:
    if is_written_null(value):
        raise call.mismatch("cannot look for NULL, which equals nothing")
    return value


def element_type(call: Call, array: Code) -> DataType:
    if is_written_null(array):
        raise call.wrong_type(array, "an ARRAY")
    return call.array_type(array).element


def shared_type(call: Call, first: DataType, second: DataType, *, exact: bool = True) -> DataType:
    """What two types are compared as. Text is never converted, and if `exact` no decimal is widened."""
    case_sensitive = call.dialect.case_sensitive
    if exact:
        shared = coercion.tightest_type(first, second, case_sensitive)
    else:
        shared = coercion.common_type_without_text((first, second), case_sensitive)
    if shared is None:
        raise call.mismatch(f"cannot mix {describe(first)} and {describe(second)}; cast one of them")
    return shared


def int_argument(call: Call, code: Code) -> Code:
    """Where Spark does not narrow by itself, not even the BIGINT that a JSON integer is."""
    if code.type not in (INT, SMALLINT, TINYINT, NULL):
        raise call.wrong_type(code, "an INT, such as int(n)")
    return code


def text_argument(call: Call, code: Code) -> Code:
    """Where Spark does not turn a number into text by itself."""
    if code.type not in (STRING, NULL):
        raise call.wrong_type(code, "a STRING")
    return code


def order_key(kind: DataType) -> Callable[[Any], Any] | None:
    """As `sort_key`. The key of a nested element is a copy of it, so it counts against the limits."""
    key = sort_key(kind)
    if key is not None and is_nested(kind):
        return lambda element: key(counted(element))
    return key


def element_key(kind: DataType) -> Callable[[Any], Any]:
    """Makes an element hashable, and equal to those that Spark takes for equal. Null stays None."""
    key = order_key(kind)
    if key is None:
        return lambda element: element
    return lambda element: None if element is None else key(element)
