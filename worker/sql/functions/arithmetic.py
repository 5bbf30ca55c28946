"""The arithmetic operators, and the functions that are other names for them."""

import math
from collections.abc import Callable
from decimal import Decimal
from operator import add
from typing import Any, NoReturn

from worker.records.types import (
    BIGINT,
    DOUBLE,
    FLOAT,
    FLOATING,
    INTEGER_BITS,
    NULL,
    STRING,
    TINYINT,
    DataType,
    DecimalType,
    IntervalType,
    as_decimal,
    describe,
    is_numeric,
    is_temporal,
)
from worker.sql.call import Call
from worker.sql.casts import null_on_error
from worker.sql.code import Code
from worker.sql.decimals import EXACT, fitter, result_type, type_of_literal
from worker.sql.declare import Family
from worker.sql.errors import ExpressionError, overflow
from worker.sql.functions.time_arithmetic import time_arithmetic
from worker.sql.java.numbers import to_float, wrap

operators = Family("Operators")
family = Family("Math")

Operation = Callable[[Any, Any], Any]

_EXACT: dict[str, Operation] = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply}


@operators.rule("-", "*", "/", "%", "div", name="+")
def arithmetic(call: Call, left: Code, right: Code) -> Code:
    """Arithmetic. `/` gives a DOUBLE or DECIMAL, `div` a BIGINT, and `%` takes the sign of its left side.
    Overflow and division by zero fail the record.

    7 / 2 => 3.5
    7 div 2 => 3
    -7 % 3 => -1
    0.1 + 0.2 => 0.3
    """
    return _operate(call, call.name, left, right)


@family.rule()
def mod(call: Call, dividend: Code, divisor: Code) -> Code:
    """The remainder, with the sign of the dividend.

    mod(-7, 3) => -1
    """
    return _operate(call, "%", dividend, divisor)


@family.rule()
def pmod(call: Call, dividend: Code, divisor: Code) -> Code:
    """The remainder, made positive.

    pmod(-7, 3) => 2
    """
    return _operate(call, "pmod", dividend, divisor)


@family.rule()
def try_add(call: Call, left: Code, right: Code) -> Code:
    """`left + right`, or null on overflow.

    try_add(2147483647, 1) => null
    """
    return _attempt(call, "+", left, right)


@family.rule()
def try_subtract(call: Call, left: Code, right: Code) -> Code:
    """`left - right`, or null on overflow.

    try_subtract(2, 1) => 1
    """
    return _attempt(call, "-", left, right)


@family.rule()
def try_multiply(call: Call, left: Code, right: Code) -> Code:
    """`left * right`, or null on overflow.

    try_multiply(-2147483648, 10) => null
    """
    return _attempt(call, "*", left, right)


@family.rule()
def try_divide(call: Call, dividend: Code, divisor: Code) -> Code:
    """`dividend / divisor`, or null if the divisor is zero.

    try_divide(1, 0) => null
    """
    return _attempt(call, "/", dividend, divisor)


@family.rule()
def try_mod(call: Call, dividend: Code, divisor: Code) -> Code:
    """`dividend % divisor`, or null if the divisor is zero.

    try_mod(3, 2) => 1
    """
    return _attempt(call, "%", dividend, divisor)


@family.rule()
def negative(call: Call, number: Code) -> Code:
    """`-number`.

    negative(1) => -1
    """
    return _unary(call, number, "-{0}", EXACT.minus)


@family.rule()
def positive(call: Call, number: Code) -> Code:
    """`+number`.

    positive('1.5') => 1.5
    """
    return _unary(call, number, "{0}", EXACT.plus)


@family.rule()
def abs_(call: Call, number: Code) -> Code:
    """The absolute value of a number or an interval.

    abs(-1) => 1
    """
    return _unary(call, number, "abs({0})", EXACT.abs)


def numeric(call: Call, code: Code) -> Code:
    """An argument that may be any number. Text is read as a DOUBLE."""
    if code.type in (STRING, NULL):
        return call.cast(code, DOUBLE)
    if not is_numeric(code.type):
        raise call.wrong_type(code, "a number")
    return code


def decimal_operands(call: Call, left: Code, right: Code) -> list[Code]:
    """Beside a DECIMAL an integer becomes one too, and a literal takes only the digits that it has."""

    def widened(code: Code, other: Code) -> Code:
        if code.type not in INTEGER_BITS or not isinstance(other.type, DecimalType):
            return code
        narrow = code.literal and code.type is not TINYINT
        return call.cast(code, type_of_literal(Decimal(code.value)) if narrow else as_decimal(code.type))

    return [widened(left, right), widened(right, left)]


def _unary(call: Call, number: Code, template: str, exact: Callable[[Decimal], Decimal]) -> Code:
    if isinstance(kind := number.type, IntervalType):
        return call.apply(kind, _in_range(call, template, 32 if kind.counts_months else 64), number)
    number = numeric(call, number)
    if number.type in INTEGER_BITS:
        template = _in_range(call, template, INTEGER_BITS[number.type])
    return call.apply(number.type, exact if isinstance(number.type, DecimalType) else template, number)


def _operate(call: Call, operator: str, left: Code, right: Code) -> Code:
    if is_temporal(left.type) or is_temporal(right.type):
        return time_arithmetic(call, operator, left, right)
    left, right = _operands(call, operator, left, right)
    kind, template = _formula(call, operator, left.type, right.type)
    if operator in _EXACT:
        return call.apply(kind, template, left, right)
    # Spark looks at a divisor first: if that is null, the dividend cannot fail.
    return call.apply(kind, template.format("{1}", "{0}"), right, left)


def _operands(call: Call, operator: str, left: Code, right: Code) -> list[Code]:
    operands = decimal_operands(call, left, right)
    if all(isinstance(operand.type, DecimalType) for operand in operands):
        return operands
    types = {left.type, right.type}
    if types == {NULL} or (types == {NULL, STRING} and (left.absent or right.absent)):
        return [call.cast(operand, BIGINT if operator == "div" else DOUBLE) for operand in operands]
    if types <= {STRING, NULL} or not all(kind in (NULL, STRING) or is_numeric(kind) for kind in types):
        raise call.mismatch(f"needs numbers, not {describe(left.type)} and {describe(right.type)}")
    operands = call.unify(*operands)
    if operator == "div" and operands[0].type in FLOATING:
        raise call.wrong_type(operands[0], "integers or decimals")
    if operator == "/" and not isinstance(operands[0].type, DecimalType):
        return [call.cast(operand, DOUBLE) for operand in operands]
    return operands


def _formula(call: Call, operator: str, left: DataType, right: DataType) -> tuple[DataType, str]:
    """The type of the result, and its source in terms of two operands that are not null."""
    bind = call.program.bind
    if isinstance(left, DecimalType) and isinstance(right, DecimalType):
        if operator == "div":
            return BIGINT, _in_range(call, f"{bind(_decimal_quotient)}({{0}}, {{1}})", 64)
        kind = result_type(operator, left, right)
        exact = _EXACT.get(operator) or _DECIMAL_DIVISIONS[operator]
        return kind, f"{bind(fitter(kind))}({bind(exact)}({{0}}, {{1}}))"
    if operator == "div":
        return BIGINT, _in_range(call, f"{bind(_quotient)}({{0}}, {{1}})", 64)
    if operator == "/":
        return DOUBLE, f"{{0}} / ({{1}} or {bind(_divide_by_zero)}())"
    if operator in _EXACT:
        template = f"{{0}} {operator} {{1}}"
        if left in INTEGER_BITS:
            return left, _in_range(call, template, INTEGER_BITS[left])
    else:
        remainder: Operation = _float_remainder if left in FLOATING else _remainder
        if operator == "pmod":
            bits = max(32, INTEGER_BITS.get(left, 0))
            remainder = _made_positive(remainder, add if left in FLOATING else lambda a, b: wrap(a + b, bits))
        template = f"{bind(remainder)}({{0}}, {{1}})"
    return left, f"{bind(to_float)}({template})" if left is FLOAT else template


def _in_range(call: Call, template: str, bits: int) -> str:
    result, bound = call.program.variable(), 1 << (bits - 1)
    return f"{result} if {-bound} <= ({result} := {template}) < {bound} else {call.program.bind(overflow)}()"


def _attempt(call: Call, operator: str, left: Code, right: Code) -> Code:
    """Between numbers, only the operation's own failure gives null. Otherwise the operands' do too."""
    attempt = call.program.bind(null_on_error)
    if not (is_numeric(left.type) and is_numeric(right.type)):
        whole = _operate(call, operator, left, right)
        return Code(whole.type, f"{attempt}(lambda: {whole.source})()")
    left, right = _operands(call, operator, left, right)
    kind, template = _formula(call, operator, left.type, right.type)
    operation = f"{attempt}(lambda left, right: {template.format('left', 'right')})"
    if operator in _EXACT:
        return call.apply(kind, f"{operation}({{0}}, {{1}})", left, right, nullable=True)
    return call.apply(kind, f"{operation}({{1}}, {{0}})", right, left, nullable=True)


def _divide_by_zero() -> NoReturn:
    raise ExpressionError("DIVIDE_BY_ZERO", "division by zero; try_divide gives null")


def _remainder_by_zero() -> NoReturn:
    raise ExpressionError("REMAINDER_BY_ZERO", "remainder by zero; try_mod gives null")


def _quotient(dividend: int, divisor: int) -> int:
    size = abs(dividend) // abs(divisor or _divide_by_zero())
    return size if (dividend < 0) == (divisor < 0) else -size


def _remainder(dividend: int, divisor: int) -> int:
    size = abs(dividend) % abs(divisor or _remainder_by_zero())
    return -size if dividend < 0 else size


def _float_remainder(dividend: float, divisor: float) -> float:
    if not divisor:
        _remainder_by_zero()
    return math.nan if math.isinf(dividend) else math.fmod(dividend, divisor)


def _decimal_quotient(dividend: Decimal, divisor: Decimal) -> int:
    return int(EXACT.divide_int(dividend, divisor or _divide_by_zero()))


def _decimal_remainder(dividend: Decimal, divisor: Decimal) -> Decimal:
    return EXACT.remainder(dividend, divisor or _remainder_by_zero())


def _made_positive(remainder: Operation, plus: Operation) -> Operation:
    def positive_remainder(dividend: Any, divisor: Any) -> Any:
        rest = remainder(dividend, divisor)
        return remainder(plus(rest, divisor), divisor) if rest < 0 else rest

    return positive_remainder


_DECIMAL_DIVISIONS: dict[str, Operation] = {
    "/": lambda dividend, divisor: EXACT.divide(dividend, divisor or _divide_by_zero()),
    "%": _decimal_remainder,
    "pmod": _made_positive(_decimal_remainder, EXACT.add),
}
