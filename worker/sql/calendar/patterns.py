"""Splits a Spark datetime pattern into fields and text, refusing what Spark refuses."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from worker.sql.errors import ExpressionError

MAX_PATTERN_LENGTH = 1000
MAX_OPEN_SECTIONS = 20

MODIFIED_JULIAN_EPOCH = 40_587
ERA_NAMES = ("Before Christ", "Anno Domini")
SHORT_ERA_NAMES = ("BC", "AD")

# How often each letter may be repeated.
_WIDTHS = {
    letter: widths
    for letters, widths in {
        "Fa": (1,),
        "dHhKkms": (1, 2),
        "D": (1, 2, 3),
        "GMLEQqz": (1, 2, 3, 4),
        "XxZ": (1, 2, 3, 4, 5),
        "y": range(1, 7),
        "S": range(1, 10),
        "g": range(1, 20),
        "V": (2,),
        "O": (1, 4),
    }.items()
    for letter in letters
}
_PIECE = re.compile(r"(?P<letter>[A-Za-z])\1*|'(?P<quoted>(?:[^']|'')*+)'|.", re.DOTALL)


class PatternField(NamedTuple):
    """A run of one letter, or the bracket of an optional section. `u` is the year that needs no era."""

    letter: str
    width: int


def pieces(pattern: str) -> Iterator[PatternField | str]:
    """Messages never quote the pattern, since it may come from a record."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise invalid(f"a pattern is at most {MAX_PATTERN_LENGTH} characters long")
    matches = list(_PIECE.finditer(pattern))
    has_era = any(match["letter"] == "G" for match in matches)
    # In English, a month or quarter that stands alone (L, q) is spelled as one in a date.
    meanings = {"L": "M", "q": "Q", "y": "y" if has_era else "u"}
    open_sections = 0
    for match in matches:
        text, letter = match[0], match["letter"]
        if letter:
            _check(letter, len(text))
            yield PatternField(meanings.get(letter, letter), len(text))
        elif match["quoted"] is not None:
            yield match["quoted"].replace("''", "'") or "'"
        elif text in "[]":
            open_sections += 1 if text == "[" else -1
            if not 0 <= open_sections <= MAX_OPEN_SECTIONS:
                raise invalid(f"a ] closes nothing, or more than {MAX_OPEN_SECTIONS} sections are open")
            yield PatternField(text, 1)
        elif text in "'{}#":
            raise invalid("a quote is not closed, or one of { } # stands outside quotes")
        else:
            yield text
    yield from [PatternField("]", 1)] * open_sections


def invalid(reason: str) -> ExpressionError:
    return ExpressionError("INVALID_DATETIME_PATTERN", f"invalid datetime pattern: {reason}")


def unsupported(feature: str) -> ExpressionError:
    return ExpressionError("UNSUPPORTED_FEATURE", f"datetime patterns do not support {feature}")


def _check(letter: str, width: int) -> None:
    if letter == "v":
        raise unsupported("the letter v; use z, VV or XXX")
    if letter in "YWwuec":
        raise invalid("Spark has no week-based letters (Y W w u e c); the year is y and the weekday E")
    if letter not in _WIDTHS:
        raise invalid("a letter is no field; put text in single quotes, as in yyyy-MM-dd'T'HH:mm")
    if width not in _WIDTHS[letter]:
        raise invalid("a letter is repeated more or less often than its field allows")
