"""java.util.Formatter in the US locale, over the objects that Spark keeps values in."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

from worker.records.types import (
    BINARY,
    BOOLEAN,
    DATE,
    FLOATING,
    INTEGER_BITS,
    ArrayType,
    DataType,
    IntervalType,
    MapType,
    StructType,
    describe,
    is_temporal,
)
from worker.sql.errors import ExpressionError
from worker.sql.java import utf16
from worker.sql.java.numbers import double_text
from worker.sql.json_text import leaf_text
from worker.sql.limits import reserve_text
from worker.sql.text_builder import TextBuilder

_SPECIFIER = re.compile(r"%(?:([0-9]{1,9})\$)?([-#+ 0,(<]*+)([0-9]{1,9})?(?:\.([0-9]{1,9}))?([a-zA-Z%])?")
_ALLOWED_FLAGS = {
    **dict.fromkeys("bBsScC", "-<"),
    **dict.fromkeys("dgG", "-+ 0,(<"),
    **dict.fromkeys("oxX", "-#0<"),
    **dict.fromkeys("eE", "-#+ 0(<"),
    "f": "-#+ 0,(<",
    "%": "-",
    "n": "",
}
_HALF_UP = Context(rounding=ROUND_HALF_UP)


@dataclass(frozen=True, slots=True)
class _Specifier:
    argument: int
    flags: str
    width: int
    precision: int | None
    conversion: str


class FormatString:
    def __init__(self, pattern: str) -> None:
        self._parts: list[str | _Specifier] = []
        end, following, argument = 0, 0, -1
        for found in _SPECIFIER.finditer(pattern):
            self._parts.append(pattern[end : found.start()])
            end = found.end()
            index, flags, width, precision, conversion = found.groups("")
            _check(index, flags, width, precision, conversion)
            if conversion not in "%n" and "<" not in flags:
                argument = int(index) - 1 if index else following
                following += not index
            digits = int(precision) if precision else None
            self._parts.append(_Specifier(argument, flags, int(width or 0), digits, conversion))
        self._parts.append(pattern[end:])

    def apply(self, kinds: Sequence[DataType], values: Sequence[Any]) -> str:
        output = TextBuilder()
        for part in self._parts:
            output.add(part if isinstance(part, str) else _justified(part, _converted(part, kinds, values)))
        return utf16.well_formed(output.finish())


def _illegal(problem: str) -> ExpressionError:
    return ExpressionError("ILLEGAL_FORMAT", f"the format {problem}")


def _unsupported(what: str) -> ExpressionError:
    return ExpressionError("UNSUPPORTED_FEATURE.FORMAT", f"{what} is not supported in a format")


def _check(index: str, flags: str, width: str, precision: str, conversion: str) -> None:
    if conversion and conversion in "aAhHtT":
        raise _unsupported(f"%{conversion}")
    if conversion not in _ALLOWED_FLAGS:
        raise _illegal("has a % without a known conversion; %% is a percent sign")
    if index and not int(index):
        raise ExpressionError("INVALID_PARAMETER_VALUE.ZERO_INDEX", "a format counts its arguments from 1$")
    given = set(flags)
    if (
        len(given) < len(flags)
        or not given <= set(_ALLOWED_FLAGS[conversion])
        or given >= {"+", " "}
        or given >= {"-", "0"}
        or (given & {"-", "0"} and not width)
        or (precision and conversion in "cCdoxX%n")
        or (width and conversion == "n")
    ):
        raise _illegal(f"has flags, a width or a precision that %{conversion} does not take")


def _justified(specifier: _Specifier, text: str) -> str:
    if specifier.conversion.isupper():
        text = text.upper()
    reserve_text(specifier.width)
    padding = " " * (specifier.width - utf16.length(text))
    return text + padding if "-" in specifier.flags else padding + text


def _converted(specifier: _Specifier, kinds: Sequence[DataType], values: Sequence[Any]) -> str:
    conversion = specifier.conversion.lower()
    if conversion in "%n":
        return "%" if conversion == "%" else "\n"
    if not 0 <= specifier.argument < len(values):
        raise _illegal("needs more arguments")
    kind, value = kinds[specifier.argument], values[specifier.argument]
    if conversion in "bs" or value is None:
        text = _truth(kind, value) if conversion == "b" else stored_text(kind, value)
        return text if specifier.precision is None else utf16.cut(text, specifier.precision)[0]
    bits = _integer_bits(kind)
    if conversion in "dox" and bits:
        return _integer(specifier, value, bits)
    if conversion == "c" and 0 < bits < 64 and 0 <= value <= 0x10FFFF:
        return chr(value)
    if conversion in "efg" and kind in FLOATING:
        return _floating(specifier, value)
    advice = "; cast it to DOUBLE" if conversion in "efg" else ""
    raise _illegal(f"cannot write this {describe(kind)} with %{specifier.conversion}{advice}")


def _integer_bits(kind: DataType) -> int:
    """Spark hands dates, timestamps and intervals over as the numbers that it stores."""
    if not is_temporal(kind):
        return INTEGER_BITS.get(kind, 0)
    return 32 if kind is DATE or (isinstance(kind, IntervalType) and kind.counts_months) else 64


def _truth(kind: DataType, value: Any) -> str:
    return "true" if (value if kind is BOOLEAN else value is not None) else "false"


def stored_text(kind: DataType, value: Any) -> str:
    """`toString` of the object that Spark keeps a value in."""
    if value is None:
        return "null"
    if isinstance(kind, ArrayType):
        parts = [(kind.element, element) for element in value]
    elif isinstance(kind, StructType):
        parts = [(field, item) for (_, field), item in zip(kind.fields, value, strict=True)]
    elif kind is BINARY or isinstance(kind, MapType):
        message = f"{describe(kind)} has no text here; cast it to STRING"
        raise ExpressionError("UNSUPPORTED_FEATURE.FORMAT", message)
    else:
        return str(value) if is_temporal(kind) else leaf_text(kind, value)
    texts = [stored_text(*part) for part in parts]
    reserve_text(sum(map(len, texts)))
    return f"[{','.join(texts)}]"


def _integer(specifier: _Specifier, value: int, bits: int) -> str:
    if specifier.conversion == "d":
        return _signed(specifier, value < 0, format(abs(value), "," if "," in specifier.flags else ""))
    radix = specifier.conversion.lower()
    prefix = "" if "#" not in specifier.flags else "0" if radix == "o" else "0x"
    return _zero_padded(specifier, prefix, format(value % (1 << bits), radix), "")


def _floating(specifier: _Specifier, value: float) -> str:
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity".join(_signs(specifier.flags, value < 0))
    # Java rounds the digits that it would print, not the exact value: 2.675 becomes 2.68.
    number = Decimal(double_text(abs(value)))
    places = 6 if specifier.precision is None else specifier.precision
    reserve_text(places)
    conversion = specifier.conversion.lower()
    with localcontext(_HALF_UP):
        if conversion == "g":
            places = max(places, 1) - 1
            power = Decimal(f"{number:.{places}e}").adjusted() if number else 0
            conversion, places = ("f", places - power) if -4 <= power <= places else ("e", places)
        grouping = "," if "," in specifier.flags else ""
        digits = format(number if number else 0.0, f"{grouping}.{places}{conversion}")
    digits, e, exponent = digits.partition("e")
    point = "." if "#" in specifier.flags and not places else ""
    negative = math.copysign(1, value) < 0
    return _signed(specifier, negative, f"{digits}{point}e{int(exponent):+03}" if e else digits + point)


def _signs(flags: str, negative: bool) -> tuple[str, str]:
    if negative:
        return ("(", ")") if "(" in flags else ("-", "")
    return "+" if "+" in flags else " " if " " in flags else "", ""


def _signed(specifier: _Specifier, negative: bool, digits: str) -> str:
    before, after = _signs(specifier.flags, negative)
    return _zero_padded(specifier, before, digits, after)


def _zero_padded(specifier: _Specifier, before: str, digits: str, after: str) -> str:
    if "0" in specifier.flags:
        reserve_text(specifier.width)
        digits = digits.rjust(specifier.width - len(before) - len(after), "0")
    return before + digits + after
