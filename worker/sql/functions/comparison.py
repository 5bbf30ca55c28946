"""Comparisons and three-valued logic."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Annotated

from worker.records.precise import PreciseDouble, precise_double
from worker.records.types import (
    BOOLEAN,
    DOUBLE,
    FLOAT,
    FLOATING,
    MIXED,
    STRING,
    ArrayType,
    DataType,
    StructType,
    is_nested,
    is_numeric,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.coercion import tightest_type
from worker.sql.declare import UNTYPED, Boolean, Family
from worker.sql.functions.arithmetic import decimal_operands
from worker.sql.ordering import sort_key

operators = Family("Operators")
family = Family("Predicates")

_IN_PYTHON = {"=": "==", "<>": "!=", "!>": "<=", "!<": ">="}
# In Spark NaN equals itself and is the largest number; only NaN differs from itself in Python.
_WITH_NAN = {
    "==": "{0} == {1} or {0} != {0} and {1} != {1}",
    "!=": "{0} != {1} and ({0} == {0} or {1} == {1})",
    "<": "{0} < {1} or {1} != {1} and {0} == {0}",
    "<=": "{0} <= {1} or {1} != {1}",
    ">": "{0} > {1} or {0} != {0} and {1} == {1}",
    ">=": "{0} >= {1} or {0} != {0}",
}
_WITH_NAN_ON_THE_LEFT = {">": "not {0} <= {1}", ">=": "not {0} < {1}"}


@operators.rule("==", "<>", "!=", "<", "<=", "!>", ">", ">=", "!<", name="=")
def comparison(call: Call, left: Code, right: Code) -> Code:
    """Comparisons, which are null if either side is. Text beside another type is cast to that type.

    '10' > 9 => true
    1 = NULL => null
    """
    return compare(call, _IN_PYTHON.get(call.name, call.name), left, right)


@family.rule("<=>")
def equal_null(call: Call, left: Code, right: Code) -> Code:
    """Equality in which null equals null. Also written `left IS NOT DISTINCT FROM right`.

    equal_null(NULL, NULL) => true
    1 <=> NULL => false
    """
    left, right = _comparable(call, left, right)
    (first, left), (second, right) = call.program.share(left), call.program.share(right)
    equal = compare(call, "==", replace(left, nullable=False), replace(right, nullable=False))
    either_null = f"({_is_null(left, first)}) | ({_is_null(right, second)})"
    both_null = f"{_is_null(left, left.source)} and {_is_null(right, right.source)}"
    return Code(BOOLEAN, f"({both_null} if {either_null} else {equal.source})", nullable=False)


@operators.rule()
def between(call: Call, value: Code, low: Code, high: Code) -> Code:
    """`value >= low AND value <= high`.

    5 BETWEEN 1 AND 5 => true
    """
    computed, again = call.program.share(value)
    both = logic(replace(call, name="and"), compare(call, ">=", again, low), compare(call, "<=", again, high))
    return both if value.is_simple else replace(both, source=f"({computed}, {both.source})[1]")


@operators.rule()
def in_(call: Call, value: Code, *choices: Code) -> Code:
    """Whether the value is in the list; null rather than false if the list holds a null.

    2 IN (1, 2, 3) => true
    4 IN (1, NULL) => null
    """
    fitted = [_named_like(_precise(call, choice, value.type), value.type) for choice in choices]
    value, *choices = call.unify(value, *fitted)  # type: ignore[assignment]
    key = sort_key(value.type)
    if all(choice.is_constant for choice in choices):
        present = [choice.value for choice in choices if choice.value is not None]
        members = call.program.bind(frozenset(map(key, present) if key else present))
        test = f"{call.program.bind(key)}({{0}}) in {members}" if key else f"{{0}} in {members}"
        has_null = len(present) < len(choices)
        return call.apply(BOOLEAN, test + " or None" * has_null, value, nullable=has_null)
    computed, again = call.program.share(value)
    tests = [compare(call, "==", replace(again, nullable=False), choice) for choice in choices]
    found = logic(replace(call, name="or"), *tests)
    return Code(BOOLEAN, f"(None if {_is_null(value, computed)} else {found.source})")


@operators.rule("or", name="and")
def logic(call: Call, *operands: Code) -> Code:
    """Logic in which null means unknown. The right side is not computed if the left one decides.

    false AND NULL => false
    false OR NULL => null
    """
    if len(operands) > 1 and operands[0].type is STRING and operands[1].type is STRING:
        raise call.wrong_type(operands[0], "a BOOLEAN")
    conditions = [call.implicit(operand, BOOLEAN) for operand in operands]
    if not any(condition.nullable for condition in conditions):
        return Code(BOOLEAN, f"({f' {call.name} '.join(code.source for code in conditions)})", nullable=False)
    decisive = call.name == "or"
    shared = [call.program.share(condition) for condition in conditions]
    decided = " or ".join(f"{computed} is {decisive}" for computed, _ in shared)
    unknown = " or ".join(f"{again.source} is None" for _, again in shared if again.nullable)
    return Code(BOOLEAN, f"({decisive} if {decided} else None if {unknown} else {not decisive})")


@operators.function(inline="not {0}")
def not_(condition: Boolean) -> Boolean:
    """The opposite, or null. Also written `!`.

    NOT true => false
    """
    return not condition


@family.rule()
def isnull(call: Call, value: Annotated[Code, UNTYPED]) -> Code:
    """Whether the value is null or missing. Also written `value IS NULL`.

    isnull(1) => false
    """
    return Code(BOOLEAN, f"({_is_null(value, value.source)})", nullable=False)


@family.rule()
def isnotnull(call: Call, value: Annotated[Code, UNTYPED]) -> Code:
    """Whether there is a value. Also written `value IS NOT NULL`.

    isnotnull(1) => true
    """
    return Code(BOOLEAN, f"(not {_is_null(value, value.source)})", nullable=False)


@family.rule()
def isnan(call: Call, number: Annotated[Code, DOUBLE, FLOAT]) -> Code:
    """Whether the number is NaN. Null is not.

    isnan(double('NaN')) => true
    """
    return call.apply_to_nulls(BOOLEAN, "{0} != {0}", number, nullable=False)


def compare(call: Call, operator: str, left: Code, right: Code) -> Code:
    """`operator` is Python's."""
    left, right = _comparable(call, left, right)
    template = f"{{0}} {operator} {{1}}"
    if left.type in FLOATING:
        is_number = right.is_constant and right.value is not None and not math.isnan(right.value)
        template = _WITH_NAN_ON_THE_LEFT.get(operator, template) if is_number else _WITH_NAN[operator]
        if any(side.is_constant and not isinstance(side.value, PreciseDouble) for side in (left, right)):
            # Beside 0.1, the 0.10000000000000001 that C prints for it is the same double, as in Spark.
            template = template.format(
                *(f"{'+' * (not side.is_constant)}{{{at}}}" for at, side in enumerate((left, right)))
            )
        else:
            call.program.needs_digits = True
    elif key := sort_key(left.type):
        name = call.program.bind(key)
        template = f"{name}({{0}}) {operator} {name}({{1}})"
    return call.apply(BOOLEAN, template, left, right)


def _comparable(call: Call, left: Code, right: Code) -> Sequence[Code]:
    if not (is_nested(left.type) and is_nested(right.type)):
        left, right = (call.cast(side, STRING) if side.type is MIXED else side for side in (left, right))
        left, right = _precise(call, left, right.type), _precise(call, right, left.type)
        return call.unify(*decimal_operands(call, left, right))
    right = _named_like(right, left.type)
    common = tightest_type(left.type, right.type, call.dialect.case_sensitive)
    if common is None:
        raise call.mismatch("needs the same type on both sides; cast one of them")
    return [call.cast(left, common), call.cast(right, common)]


def _precise(call: Call, code: Code, beside: DataType) -> Code:
    """A constant that meets a DOUBLE keeps the digits that a double cannot hold."""
    if beside is not DOUBLE or type(code.value) not in (int, Decimal) or not is_numeric(code.type):
        return code
    number = precise_double(code.value)
    call.program.needs_digits |= isinstance(number, PreciseDouble)
    return call.constant(DOUBLE, number)


def _named_like(code: Code, model: DataType) -> Code:
    """Structs of the same types are compared by position, whatever their fields are called."""
    return replace(code, type=model) if _unnamed(code.type) == _unnamed(model) else code


def _unnamed(kind: DataType) -> DataType:
    if isinstance(kind, StructType):
        return StructType(tuple(("", _unnamed(field)) for _, field in kind.fields))
    return ArrayType(_unnamed(kind.element)) if isinstance(kind, ArrayType) else kind


def _is_null(code: Code, source: str) -> str:
    return str(code.value is None) if code.is_constant else f"{source} is None"
