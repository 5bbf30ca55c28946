"""Strings: their lengths, letter case, and what is done character by character."""

import unicodedata
from functools import lru_cache
from typing import Annotated, Any

from worker.records.types import BINARY, NULL, STRING
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, EXACT, Boolean, Family, Int, Long, OrNull, String
from worker.sql.limits import limit_exceeded, reserve_elements, reserve_text
from worker.sql.treatment import COMPUTED, MASKED, Treatment

family = Family("Strings")

MAX_COMPARISONS = 100_000_000

Measurable = Annotated[str | bytes, STRING, BINARY]
Mask = Annotated[Code, CONSTANT]

_SOUNDS = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123012-02245501262301-202", strict=True))
_SOUNDS |= {letter.lower(): sound for letter, sound in _SOUNDS.items()}
_DOUBLED_DIGITS = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)


@family.function("len", "char_length", "character_length", inline="len({0})")
def length(text: Measurable) -> Int:
    """The number of characters in a string, or of bytes in a binary.

    length('Zoë') => 3
    """
    return len(text)


@family.function()
def octet_length(text: Measurable) -> Int:
    """The number of bytes in a binary, or in a string as UTF-8.

    octet_length('Zoë') => 4
    """
    return len(text.encode() if isinstance(text, str) else text)


@family.function()
def bit_length(text: Measurable) -> Int:
    """The number of bits in a binary, or in a string as UTF-8.

    bit_length('Zoë') => 32
    """
    return 8 * octet_length(text)


@family.function("ucase", inline="{0}.upper()")
def upper(text: String) -> String:
    """In upper case.

    upper('Straße') => "STRASSE"
    """
    return text.upper()


@family.function("lcase", inline="{0}.lower()")
def lower(text: String) -> String:
    """In lower case.

    lower('Pump-A') => "pump-a"
    """
    return text.lower()


@family.function()
def initcap(text: String) -> String:
    """In lower case, but for a capital at the start and after each space.

    initcap('north-east PLANT') => "North-east Plant"
    """
    return " ".join(map(str.capitalize, text.split(" ")))


@family.function()
def ascii_(text: String) -> Int:
    """The code point of the first character, or 0 if there is none.

    ascii('A') => 65
    """
    return ord(text[0]) if text else 0


@family.function("char")
def chr_(code: Long) -> String:
    """The character with this code, modulo 256. Empty if it is negative.

    chr(65) => "A"
    """
    return chr(code % 256) if code >= 0 else ""


@family.function(spends=True)
def replace(text: String, old: String, new: String = "") -> String:
    """Replaces every occurrence of `old`.

    replace('a.b.c', '.', '/') => "a/b/c"
    """
    if not old:
        return text
    if len(new) > len(old):
        reserve_text(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@family.function()
def translate(text: String, old: String, new: String) -> String:
    """Replaces each character of `old` with the one at its place in `new`, or removes it if there is none.

    translate('1.234,5', ',.', '.') => "1234.5"
    """
    return text.translate(_translation(old, new))


@lru_cache(maxsize=64)
def _translation(old: str, new: str) -> dict[int, str]:
    return {ord(old[at]): new[at : at + 1] for at in reversed(range(len(old)))}


class _Masks(dict[int, str]):
    """A table for `str.translate`. Only ASCII is stored, so that records cannot make it grow."""

    def __init__(self, upper: str | None, lower: str | None, digit: str | None, other: str | None) -> None:
        self._by_category = {"Lu": upper, "Lt": upper or other, "Ll": lower, "Nd": digit}
        # Letters without case, and the marks that many scripts write their vowels with.
        self._by_category |= dict.fromkeys(("Lo", "Lm", "Mn", "Mc"), lower or other)
        self._other = other
        self.update({code: self[code] for code in range(128)})

    def __missing__(self, code: int) -> str:
        return self._by_category.get(unicodedata.category(chr(code)), self._other) or chr(code)


def _masking(_: Any, upper: Any = "X", lower: Any = "x", digit: Any = "n", other: Any = None) -> Treatment:
    masks = {"capitals": upper, "small letters": lower, "digits": digit}
    kept = [kind for kind, mask in masks.items() if not isinstance(mask, str)]
    if len(kept) == len(masks):
        return COMPUTED
    if kept:
        return MASKED.to(-len(kept), f"masked but for its {' and '.join(kept)}")
    return MASKED.to(isinstance(other, str), "masked")


@family.rule(hides=_masking)
def mask(
    call: Call,
    text: Code,
    upper: Mask | None = None,
    lower: Mask | None = None,
    digit: Mask | None = None,
    other: Mask | None = None,
) -> Code:
    """Hides capitals as `X`, small letters as `x` and digits as `n`, or as given; null keeps that kind.

    Letters without case, as in Chinese or Arabic, count as small ones. By default all else stays.

    mask('Ab-12') => "Xx-nn"
    mask('Ab-12', null, '*', '#', '_') => "A*_##"
    """
    given = (upper, lower, digit, other)
    for argument in (text, *given):
        if argument and argument.type not in (STRING, NULL):
            raise call.wrong_type(argument, "STRING")
    masks = [
        code.value if code else default for code, default in zip(given, ("X", "x", "n", None), strict=True)
    ]
    if any(character is not None and len(character) != 1 for character in masks):
        raise call.mismatch("needs masks of one character each")
    return call.apply(STRING, f"{{0}}.translate({call.program.bind(_Masks(*masks))})", text)


@family.function()
def soundex(text: Annotated[String, EXACT]) -> String:
    """The Soundex code. A text that does not begin with a letter from A to Z stays as it is.

    soundex('Robert') => "R163"
    """
    previous = _SOUNDS.get(text[:1])
    if previous is None:
        return text
    code = text[0].upper()
    for character in text[1:]:
        sound = _SOUNDS.get(character, "0")
        if sound == "-":
            continue
        if sound not in ("0", previous):
            code += sound
            if len(code) == 4:
                break
        previous = sound
    return code.ljust(4, "0")


@family.function()
def luhn_check(digits: String) -> Boolean:
    """Whether a string of digits passes the Luhn checksum, as card numbers do.

    luhn_check('4111111111111111') => true
    """
    if not digits.isdecimal() or max(digits) > "\uffff":
        return False
    doubled = sum(_DOUBLED_DIGITS[int(digit)] for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0


@family.function()
def levenshtein(first: String, second: String, threshold: OrNull[Int] = 2**31 - 1) -> Int:
    """How many characters must be added, removed or changed to get the other; -1 if more than `threshold`.

    levenshtein('pump', 'pulp') => 1
    levenshtein('pump', 'valve', 2) => -1
    """
    distance = _edit_distance(first, second)
    return distance if distance <= (threshold or 0) else -1


def _edit_distance(first: str, second: str) -> int:
    """Myers' algorithm: a column of the usual table is two sets of bits, for where it rises and falls."""
    shorter, longer = sorted((first, second), key=len)
    if len(shorter) * len(longer) > MAX_COMPARISONS:
        raise limit_exceeded(f"'levenshtein' would compare more than {MAX_COMPARISONS:,} pairs of characters")
    reserve_elements(len(longer))
    places: dict[str, int] = {}
    for at, character in enumerate(shorter):
        places[character] = places.get(character, 0) | 1 << at
    column = (1 << len(shorter)) - 1
    rises, falls = column, 0
    for character in longer:
        equal = places.get(character, 0) | falls
        diagonal = (((equal & rises) + rises) ^ rises) | equal
        rises_across = (falls | ~(diagonal | rises)) << 1 | 1
        falls_across = (rises & diagonal) << 1
        rises = (falls_across | ~(diagonal | rises_across)) & column
        falls = rises_across & diagonal & column
    return len(longer) + rises.bit_count() - falls.bit_count()
