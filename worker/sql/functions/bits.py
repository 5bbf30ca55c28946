"""Integers as bits and as digits in other bases."""

import re
import string
from typing import Annotated

from worker.records.types import BIGINT, BINARY, BOOLEAN, INT, INTEGER_BITS, NULL, STRING, TINYINT
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Binary, Family, Int, Long, String
from worker.sql.errors import ExpressionError, overflow
from worker.sql.java.numbers import wrap
from worker.sql.limits import reserve_text

operators = Family("Operators")
family = Family("Math")

_UNSIGNED = 2**64
_DIGITS = string.digits + string.ascii_uppercase

Shifted = Annotated[Code, INT, BIGINT]
Distance = Annotated[Code, INT]


@operators.rule("|", "^", name="&")
def bitwise(call: Call, left: Code, right: Code) -> Code:
    """Bitwise AND, OR and exclusive OR.

    6 & 3 => 2
    """
    if {left.type, right.type} == {STRING, NULL} and (left.absent or right.absent):
        left, right = call.cast(left, BIGINT), call.cast(right, BIGINT)
    left, right = (_integer(call, operand) for operand in call.unify(left, right))
    return call.apply(left.type, f"{{0}} {call.name} {{1}}", left, right)


@operators.rule(name="~")
def complement(call: Call, integer: Code) -> Code:
    """Bitwise NOT.

    ~0 => -1
    """
    integer = _integer(call, integer)
    return call.apply(integer.type, "~{0}", integer)


@family.rule("<<")
def shiftleft(call: Call, integer: Shifted, distance: Distance) -> Code:
    """Shifts the bits to the left.

    shiftleft(2, 1) => 4
    """
    bits = INTEGER_BITS[integer.type]
    return call.apply(integer.type, lambda value, by: wrap(value << by % bits, bits), integer, distance)


@family.rule(">>")
def shiftright(call: Call, integer: Shifted, distance: Distance) -> Code:
    """Shifts the bits to the right, keeping the sign.

    shiftright(-4, 1) => -2
    """
    return call.apply(integer.type, f"{{0}} >> {{1}} % {INTEGER_BITS[integer.type]}", integer, distance)


@family.rule(">>>")
def shiftrightunsigned(call: Call, integer: Shifted, distance: Distance) -> Code:
    """Shifts the bits to the right, filling with zeros.

    shiftrightunsigned(-1, 28) => 15
    """
    bits = INTEGER_BITS[integer.type]
    return call.apply(
        integer.type, lambda value, by: wrap(value % 2**bits >> by % bits, bits), integer, distance
    )


@family.rule()
def bit_count(call: Call, integer: Code) -> Code:
    """How many bits are set, of 64.

    bit_count(7) => 3
    """
    integer = call.cast(integer, INT) if integer.type is BOOLEAN else _integer(call, integer)
    return call.apply(INT, f"({{0}} % {_UNSIGNED}).bit_count()", integer)


@family.rule("getbit")
def bit_get(call: Call, integer: Code, position: Distance) -> Code:
    """The bit at a position, counted from 0 at the right.

    bit_get(11, 2) => 0
    """
    integer = _integer(call, integer)
    bits = INTEGER_BITS[integer.type]

    def bit(value: int, at: int) -> int:
        if not 0 <= at < bits:
            raise ExpressionError("INVALID_PARAMETER_VALUE", f"a bit's position is from 0 to {bits - 1}")
        return value >> at & 1

    return call.apply(TINYINT, bit, integer, position)


@family.function()
def bin_(integer: Long) -> String:
    """The integer in base 2.

    bin(13) => "1101"
    """
    return f"{integer % _UNSIGNED:b}"


@family.function()
def hex_(value: Annotated[int | bytes | str, BIGINT, BINARY, STRING]) -> String:
    """An integer, or the bytes of a string or binary, in base 16.

    hex(17) => "11"
    hex('Kafka') => "4B61666B61"
    """
    if isinstance(value, int):
        return f"{value % _UNSIGNED:X}"
    data = value.encode() if isinstance(value, str) else value
    reserve_text(2 * len(data))
    return data.hex().upper()


@family.function()
def unhex(digits: String) -> Binary | None:
    """The bytes that hex digits stand for, or null if there is any other character.

    string(unhex('4B61666B61')) => "Kafka"
    """
    return bytes.fromhex("0" * (len(digits) % 2) + digits) if re.fullmatch("[0-9a-fA-F]*", digits) else None


@family.function()
def conv(digits: String, from_base: Int, to_base: Int) -> String | None:
    """A 64-bit number in another base, from 2 to 36. It is unsigned unless `to_base` is negative.

    conv('100', 2, 10) => "4"
    conv(-10, 16, -10) => "-16"
    """
    digits = digits.strip(" ")
    if not (digits and 2 <= from_base <= 36 and 2 <= abs(to_base) <= 36):
        return None
    negative, number = digits.startswith("-"), 0
    for character in digits[negative:].lstrip("0"):
        digit = _DIGITS.find(character.upper(), 0, from_base) if character.isascii() else -1
        if digit < 0:
            break
        if (number := number * from_base + digit) >= _UNSIGNED:
            overflow()
    top_bit = number >= _UNSIGNED // 2
    if negative and to_base > 0:
        number = (-1 if top_bit else -number) % _UNSIGNED
    if to_base < 0 and top_bit:
        number, negative = _UNSIGNED - number, True
    text = ""
    while number or not text:
        number, digit = divmod(number, abs(to_base))
        text = _DIGITS[digit] + text
    return "-" * (negative and to_base < 0) + text


def _integer(call: Call, code: Code) -> Code:
    if code.type is NULL:
        return call.cast(code, INT)
    if code.type not in INTEGER_BITS:
        raise call.wrong_type(code, "an integer")
    return code
