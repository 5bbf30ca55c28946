"""Strings: taking parts of them, and finding parts in them."""

from typing import Annotated, AnyStr

from worker.records.types import BINARY, BOOLEAN, INT, STRING
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family, Int, OrNull, String
from worker.sql.errors import ExpressionError
from worker.sql.texts import nth_index

family = Family("Strings")

TextOrBinary = Annotated[Code, STRING, BINARY]
Integer = Annotated[Code, INT]

TO_THE_END = 2**31 - 1


def alike(call: Call, *codes: Code) -> list[Code]:
    """Binaries if all of them are, and otherwise strings."""
    if all(code.type is BINARY for code in codes):
        return list(codes)
    return [call.implicit(code, STRING) for code in codes]


def part_of(text: AnyStr, start: int, length: int = TO_THE_END) -> AnyStr:
    first = start - 1 if start > 0 else len(text) + start if start else 0
    return text[max(first, 0) : max(first + length, 0)]


@family.rule("substr")
def substring(call: Call, text: TextOrBinary, start: Integer, length: Integer | None = None) -> Code:
    """The part that begins at `start`, which counts from 1, or from the end if it is negative.

    substring('kafka', 2, 3) => "afk"
    substring('kafka' FROM -2) => "ka"
    """
    length = length or call.constant(INT, TO_THE_END)
    if not text.is_constant and all(code.is_constant and (code.value or 0) > 0 for code in (start, length)):
        return call.apply(text.type, f"{{0}}[{start.value - 1:d}:{start.value - 1 + length.value:d}]", text)
    return call.apply(text.type, part_of, text, start, length)


@family.rule()
def left(call: Call, text: TextOrBinary, length: Integer) -> Code:
    """The first `length` characters or bytes.

    left('kafka', 3) => "kaf"
    """
    return substring(call, text, call.constant(INT, 1), length)


@family.function()
def right(text: String, length: Int) -> String:
    """The last `length` characters.

    right('kafka', 3) => "fka"
    """
    return text[-length:] if length > 0 else ""


@family.rule()
def overlay(
    call: Call, text: TextOrBinary, replacement: TextOrBinary, start: Integer, length: Integer | None = None
) -> Code:
    """Puts `replacement` in place of `length` characters from `start`; by default, as many as it has.

    overlay('4111-2222' PLACING '****' FROM 1) => "****-2222"
    overlay('kafka', '-', 2, 3) => "k-a"
    """
    kinds = {code.type for code in (text, replacement) if code.value is not None}
    if len(kinds) > 1:
        raise call.mismatch("cannot mix STRING and BINARY; cast one of them")
    kind = kinds.pop() if kinds else STRING
    return call.apply(kind, _overlaid, text, replacement, start, length or call.constant(INT, -1))


def _overlaid(text: AnyStr, replacement: AnyStr, start: int, length: int) -> AnyStr:
    after = start + (length if length >= 0 else len(replacement))
    return part_of(text, 1, start - 1) + replacement + part_of(text, after)


@family.function()
def substring_index(text: String, delimiter: String, count: Int) -> String:
    """All before the delimiter's `count`th occurrence or, counting from the end if negative, all after it.

    substring_index('eu.plant.7', '.', 2) => "eu.plant"
    substring_index('eu.plant.7', '.', -1) => "7"
    """
    if not delimiter or not count:
        return ""
    at = nth_index(text, delimiter, 1 if count > 0 else -1, abs(count))
    return text if at < 0 else text[:at] if count > 0 else text[at + len(delimiter) :]


@family.function()
def split_part(text: String, delimiter: String, number: Int) -> String:
    """One part of a delimited text, counted from 1 or, if negative, from the end. Empty if there is none.

    split_part('eu.plant.7', '.', 2) => "plant"
    """
    if not number:
        raise ExpressionError("INVALID_INDEX_OF_ZERO", "'split_part' counts parts from 1, or back from -1")
    parts = text.split(delimiter, max(number, -1)) if delimiter else [text]
    return parts[number - (number > 0)] if abs(number) <= len(parts) else ""


@family.function()
def instr(text: String, part: String, start: Int = 1, occurrence: Int = 1) -> Int:
    """Where `part` occurs, counted from 1, or 0. A negative `start` searches backwards from the end.

    instr('kafka', 'ka') => 1
    instr('kafka', 'ka', 1, 2) => 4
    """
    if occurrence < 1:
        raise ExpressionError("INVALID_PARAMETER_VALUE.OCCURRENCE", "'instr' needs a positive occurrence")
    if not part:
        return 1
    return nth_index(text, part, start, occurrence) + 1 if start else 0


@family.function("position")
def locate(part: OrNull[String], text: OrNull[String], start: OrNull[Int] = 1) -> Int | None:
    """Where `part` first occurs at or after `start`, counted from 1, or 0.

    locate('ka', 'kafka', 2) => 4
    position('f' IN 'kafka') => 3
    """
    if start is None:
        return 0
    if part is None or text is None:
        return None
    if start < 1:
        return 0
    return text.find(part, start - 1) + 1 if part else 1


@family.function()
def find_in_set(item: String, items: String) -> Int:
    """The place of an item in a comma-separated list, counted from 1, or 0.

    find_in_set('b', 'a,b,c') => 2
    """
    at = -1 if "," in item else f",{items},".find(f",{item},")
    return items.count(",", 0, at) + 1 if at >= 0 else 0


@family.rule()
def contains(call: Call, text: Code, part: Code) -> Code:
    """Whether a string or binary holds `part`.

    contains('kafka', 'af') => true
    """
    return call.apply(BOOLEAN, "{0}.__contains__({1})", *alike(call, text, part))


@family.rule()
def startswith(call: Call, text: Code, prefix: Code) -> Code:
    """Whether a string or binary begins with `prefix`.

    startswith('kafka', 'ka') => true
    """
    return call.apply(BOOLEAN, "{0}.startswith({1})", *alike(call, text, prefix))


@family.rule()
def endswith(call: Call, text: Code, suffix: Code) -> Code:
    """Whether a string or binary ends with `suffix`.

    endswith('kafka', 'af') => false
    """
    return call.apply(BOOLEAN, "{0}.endswith({1})", *alike(call, text, suffix))


def _stripped(call: Call, method: str, first: Code, second: Code | None) -> Code:
    if second is None:
        return call.apply(STRING, f"{{0}}.{method}(' ')", first)
    return call.apply(STRING, f"{{0}}.{method}({{1}})", second, first)


@family.rule()
def trim(call: Call, text: Annotated[Code, STRING], source: Annotated[Code, STRING] | None = None) -> Code:
    """Without the spaces at both ends. Given `source`, removes the characters of `text` from its ends.

    trim('  pump ') => "pump"
    trim(BOTH '-' FROM '--pump-') => "pump"
    """
    return _stripped(call, "strip", text, source)


@family.rule()
def ltrim(call: Call, text: Annotated[Code, STRING], source: Annotated[Code, STRING] | None = None) -> Code:
    """Without the spaces at the start. Given `source`, removes the characters of `text` from its start.

    ltrim('  pump ') => "pump "
    trim(LEADING '0' FROM '0070') => "70"
    """
    return _stripped(call, "lstrip", text, source)


@family.rule()
def rtrim(call: Call, text: Annotated[Code, STRING], source: Annotated[Code, STRING] | None = None) -> Code:
    """Without the spaces at the end. Given `source`, removes the characters of `text` from its end.

    rtrim('  pump ') => "  pump"
    trim(TRAILING '0' FROM '0070') => "007"
    """
    return _stripped(call, "rstrip", text, source)


@family.function()
def btrim(text: String, characters: String = " ") -> String:
    """Without these characters at both ends.

    btrim('[pump]', '[]') => "pump"
    """
    return text.strip(characters)
