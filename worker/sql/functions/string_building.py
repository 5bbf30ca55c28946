"""Strings: joining, padding, repeating and formatting."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, AnyStr

from worker.records.types import BINARY, INT, NULL, STRING, ArrayType, is_numeric
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family, Int, Prepared, String
from worker.sql.errors import ExpressionError
from worker.sql.functions.string_parts import Integer, TextOrBinary, alike
from worker.sql.java.decimal_format import DecimalFormat
from worker.sql.java.formatter import FormatString
from worker.sql.limits import reserve_elements, reserve_text
from worker.sql.texts import joined_texts

family = Family("Strings")

_TEXTS = ArrayType(STRING)


@family.rule()
def concat(call: Call, *values: Code) -> Code:
    """Joins strings, binaries or arrays, as `||` does. Null if any of them is null.

    concat('pump', '-', 7) => "pump-7"
    concat(array(1), array(2, 3)) => [1,2,3]
    """
    if not values:
        return call.constant(STRING, "")
    if any(isinstance(value.type, ArrayType) for value in values):
        for value in values:
            if not isinstance(value.type, ArrayType) and (value.type is not NULL or value.literal):
                raise call.wrong_type(value, "only arrays, or none")
        arrays = call.unify(*values)
        return call.apply(arrays[0].type, _joined_arrays, *arrays)
    texts = alike(call, *values)
    return call.apply(texts[0].type, joined_texts if texts[0].type is STRING else _joined_binaries, *texts)


def _joined_binaries(*binaries: bytes) -> bytes:
    reserve_text(sum(map(len, binaries)))
    return b"".join(binaries)


def _joined_arrays(*arrays: list[Any]) -> list[Any]:
    reserve_elements(sum(map(len, arrays)))
    return [element for array in arrays for element in array]


@family.rule(spends=True)
def concat_ws(
    call: Call, separator: Annotated[Code, STRING], *values: Annotated[Code, STRING, _TEXTS]
) -> Code:
    """Joins strings and arrays of strings with a separator, leaving out nulls.

    concat_ws('/', 'eu', null, array('plant', '7')) => "eu/plant/7"
    """
    return call.apply_to_nulls(STRING, _separated, separator, *values, nullable=separator.nullable)


def _separated(separator: str | None, *values: str | list[str | None] | None) -> str | None:
    if separator is None:
        return None
    texts: list[str] = []
    for value in values:
        if isinstance(value, str):
            texts.append(value)
        elif value:
            reserve_elements(len(value))
            texts += [element for element in value if element is not None]
    reserve_text(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


@family.rule()
def elt(call: Call, number: Integer, first: Code, *others: Code) -> Code:
    """The input with this number, counted from 1.

    elt(2, 'low', 'high') => "high"
    """
    inputs = alike(call, first, *others)
    # Only the chosen input is evaluated.
    branches = [Code(choice.type, f"(lambda: {choice.source})", nullable=False) for choice in inputs]
    return call.apply(inputs[0].type, _chosen, number, *branches, nullable=True)


def _chosen(number: int, *inputs: Callable[[], Any]) -> Any:
    if not 1 <= number <= len(inputs):
        raise ExpressionError("INVALID_ARRAY_INDEX", f"'elt' needs a number from 1 to {len(inputs)}")
    return inputs[number - 1]()


@family.rule()
def reverse(call: Call, value: Code) -> Code:
    """A string, binary or array backwards.

    reverse('abc') => "cba"
    reverse(array(1, 2)) => [2,1]
    """
    if not isinstance(value.type, ArrayType):
        value = call.implicit(value, STRING, BINARY)
    return call.apply(value.type, lambda sequence: sequence[::-1], value)


@family.function(spends=True)
def repeat(text: String, times: Int) -> String:
    """The text this many times over.

    repeat('ab', 3) => "ababab"
    """
    reserve_text(len(text) * times)
    return text * times


@family.function(spends=True)
def space(length: Int) -> String:
    """This many spaces.

    space(2) => "  "
    """
    return repeat(" ", length)


@family.rule(spends=True)
def lpad(call: Call, text: TextOrBinary, length: Integer, padding: TextOrBinary | None = None) -> Code:
    """Padded on the left to this length, or cut to it. The default padding is a space, or a zero byte.

    lpad('42', 5, '0') => "00042"
    """
    return _padded(call, _pad_left, text, length, padding)


@family.rule(spends=True)
def rpad(call: Call, text: TextOrBinary, length: Integer, padding: TextOrBinary | None = None) -> Code:
    """Padded on the right to this length, or cut to it. The default padding is a space, or a zero byte.

    rpad('42', 5, '.-') => "42.-."
    """
    return _padded(call, _pad_right, text, length, padding)


def _padded(call: Call, pad: Callable[..., Any], text: Code, length: Code, padding: Code | None) -> Code:
    text, padding = alike(
        call, text, padding or call.constant(text.type, b"\0" if text.type is BINARY else " ")
    )
    return call.apply(text.type, pad, text, length, padding)


def _pad_left(text: AnyStr, length: int, padding: AnyStr) -> AnyStr:
    return _filling(padding, length - len(text)) + text[: max(length, 0)]


def _pad_right(text: AnyStr, length: int, padding: AnyStr) -> AnyStr:
    return text[: max(length, 0)] + _filling(padding, length - len(text))


def _filling(padding: AnyStr, length: int) -> AnyStr:
    if length <= 0 or not padding:
        return padding[:0]
    reserve_text(length)
    return (padding * (length // len(padding) + 1))[:length]


@family.rule("printf", spends=True)
def format_string(
    call: Call, format_: Annotated[Code, STRING, Prepared(FormatString)], *values: Code
) -> Code:
    """Fills a format as Java's `String.format` does. `%f` needs a DOUBLE, and `%d` an integer.

    format_string('%s-%04d', 'pump', 7) => "pump-0007"
    format_string('%,.2f', 1234.5D) => "1,234.50"
    """
    kinds = [value.type for value in values]

    def formatted(pattern: FormatString | None, *arguments: Any) -> str | None:
        return pattern.apply(kinds, arguments) if pattern else None

    return call.apply_to_nulls(STRING, formatted, format_, *values, nullable=format_.nullable)


@family.rule()
def format_number(call: Call, number: Code, places_or_format: Code) -> Code:
    """A number with thousands separators and so many decimal places, or as a Java `DecimalFormat` says.

    format_number(1234567.891, 2) => "1,234,567.89"
    format_number(0.256, '0.0%') => "25.6%"
    """
    if not (is_numeric(number.type) or number.type is NULL):
        raise call.wrong_type(number, "a number")
    if places_or_format.type not in (INT, STRING, NULL):
        raise call.wrong_type(places_or_format, "INT or STRING")
    if places_or_format.is_constant and places_or_format.value is not None:
        _number_format(places_or_format.value)
    return call.apply(STRING, _formatted_number, number, places_or_format, nullable=True)


@lru_cache(maxsize=64)
def _number_format(places_or_format: int | str) -> DecimalFormat | None:
    if isinstance(places_or_format, str):
        return DecimalFormat(places_or_format or "#,##0")
    if places_or_format < 0:
        return None
    return DecimalFormat(f"#,##0.{repeat('0', places_or_format)}".rstrip("."))


def _formatted_number(number: Any, places_or_format: int | str) -> str | None:
    number_format = _number_format(places_or_format)
    return number_format.format(number) if number_format else None
