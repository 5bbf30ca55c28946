"""Finds where JSON's tokens end, and checks them on the way. Written for mypyc.

Every function takes the text and a position in it. The text must end in PADDING, so that eight bytes can be
read at any position of the message. No token may hold a zero byte, so the padding also stops every loop.
"""

from typing import Final

from librt.strings import read_u64_le
from mypy_extensions import i64, u64

PADDING: Final = bytes(16)

TAB: Final = 0x09
LINE_FEED: Final = 0x0A
RETURN: Final = 0x0D
SPACE: Final = 0x20
QUOTE: Final = 0x22
PLUS: Final = 0x2B
COMMA: Final = 0x2C
MINUS: Final = 0x2D
DOT: Final = 0x2E
SLASH: Final = 0x2F
ZERO: Final = 0x30
NINE: Final = 0x39
COLON: Final = 0x3A
OPEN_ARRAY: Final = 0x5B
BACKSLASH: Final = 0x5C
CLOSE_ARRAY: Final = 0x5D
OPEN_OBJECT: Final = 0x7B
CLOSE_OBJECT: Final = 0x7D
LOWER_CASE: Final = 0x20  # The bit that tells a letter's case.

# Words as they read from the text: their first byte is the lowest.
NULL: Final = 0x6C6C756E
TRUE: Final = 0x65757274
FALSE: Final = 0x65736C6166

_EACH_BYTE: Final[u64] = 0x0101010101010101
_TOP_BITS: Final[u64] = 0x8080808080808080
_LONGEST_NUMBER: Final = 1000  # Python refuses integers of some thousand digits.


class Unusual(Exception):
    """The message is invalid, or of a kind too rare to handle here. The whole-record decoder takes it."""


def blanks_end(text: bytes, at: i64) -> i64:
    while (byte := i64(text[at])) <= SPACE and byte in (SPACE, LINE_FEED, RETURN, TAB):
        at += 1
    return at


def after(text: bytes, at: i64, expected: i64) -> i64:
    """The position after a byte that must stand here."""
    if i64(text[at]) != expected:
        raise Unusual
    return at + 1


def colon_end(text: bytes, at: i64) -> i64:
    """Returns where a field's value starts, given where its name ends."""
    return blanks_end(text, after(text, blanks_end(text, at), COLON))


def plain_end(text: bytes, at: i64) -> i64:
    """Finds the first quote, backslash, control character or non-ASCII byte, eight bytes at a time."""
    while True:
        word = read_u64_le(text, at)
        quotes, backslashes = word ^ _EACH_BYTE * QUOTE, word ^ _EACH_BYTE * BACKSLASH
        # A byte that is smaller than what is taken from it gets its top bit set.
        marks = word | word - _EACH_BYTE * SPACE | quotes - _EACH_BYTE | backslashes - _EACH_BYTE
        if marks & _TOP_BITS:
            return at + _first_marked(marks & _TOP_BITS)
        at += 8


def digits_end(text: bytes, start: i64) -> i64:
    """Returns the end of a run of digits, which must not be empty."""
    at = start
    while True:
        word = read_u64_le(text, at)
        marks = (word | word - _EACH_BYTE * ZERO | word + _EACH_BYTE * (0x7F - NINE)) & _TOP_BITS
        if marks:
            at += _first_marked(marks)
            if at == start or at - start > _LONGEST_NUMBER:
                raise Unusual
            return at
        at += 8


def _first_marked(marks: u64) -> i64:
    """Which of the eight bytes is the first with its top bit set. The product counts without a branch."""
    lowest = marks & (~marks + 1)
    return i64((lowest >> 7) * 0x0001020304050607 >> 56 & 7)


def integer_end(text: bytes, at: i64) -> i64:
    if i64(text[at]) == MINUS:
        at += 1
    return at + 1 if i64(text[at]) == ZERO else digits_end(text, at)


def fraction_end(text: bytes, at: i64) -> i64:
    """The end of the decimals and the exponent that may follow an integer."""
    if i64(text[at]) == DOT:
        at = digits_end(text, at + 1)
    if i64(text[at]) | LOWER_CASE == ord("e"):
        sign = i64(text[at + 1])
        at = digits_end(text, at + 2 if sign in (PLUS, MINUS) else at + 1)
    return at


def word_end(text: bytes, at: i64) -> i64:
    """The end of `null`, `true` or `false`."""
    word = read_u64_le(text, at)
    if word & 0xFFFFFFFF == NULL or word & 0xFFFFFFFF == TRUE:
        return at + 4
    if word & 0xFFFFFFFFFF == FALSE:
        return at + 5
    raise Unusual


def multibyte_end(text: bytes, at: i64) -> i64:
    """Returns the end of a run of non-ASCII characters, which must be valid UTF-8."""
    while True:
        word = read_u64_le(text, at)
        first, second = word & 0xFF, word >> 8 & 0xFF
        if word & 0xC0E0 == 0x80C0 and first >= 0xC2:
            at += 2
        elif word & 0xC0C0F0 == 0x8080E0 and first != (0xE0 if second < 0xA0 else 0xED):
            at += 3
        elif word & 0xC0C0C0F8 == 0x808080F0 and 0xF090 <= first << 8 | second < 0xF490:
            at += 4
        else:
            raise Unusual
        if i64(text[at]) < 0x80:
            return at


def escaped_unit(text: bytes, at: i64) -> i64:
    """The UTF-16 code unit of the `\\u` escape that starts here."""
    if i64(text[at]) != BACKSLASH or i64(text[at + 1]) != ord("u"):
        raise Unusual
    unit: i64 = 0
    for position in range(at + 2, at + 6):
        digit = i64(text[position])
        if ZERO <= digit <= NINE:
            unit = unit * 16 + digit - ZERO
        elif ord("a") <= digit | LOWER_CASE <= ord("f"):
            unit = unit * 16 + (digit | LOWER_CASE) - ord("a") + 10
        else:
            raise Unusual
    return unit


def may_hold_json(text: bytes, at: i64) -> bool:
    """Whether the string here may start with a bracket, a quote, a blank or a byte order mark."""
    first = i64(text[at + 1])
    if first != BACKSLASH:
        return first in (OPEN_OBJECT, OPEN_ARRAY, SPACE, 0xEF)
    if i64(text[at + 2]) != ord("u"):
        return i64(text[at + 2]) != SLASH
    unit = escaped_unit(text, at + 1)
    return unit < 0x80 or unit == 0xFEFF


def first_bytes(text: bytes, at: i64, count: i64) -> u64:
    """Up to eight bytes, as one number."""
    word = read_u64_le(text, at)
    return word if count >= 8 else word & (u64(1) << u64(count * 8)) - 1
