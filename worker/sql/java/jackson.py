"""JSON text as Spark's JSON functions read and write it, which is Jackson's way.

A parsed object is a tuple of (name, value) pairs, so that a repeated name keeps each of its values.
"""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from worker.sql.java import utf16
from worker.sql.java.numbers import double_text
from worker.sql.limits import limit_exceeded

MAX_DEPTH = 100

BLANKS = " \t\n\r"
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?)"""
    r"|(?P<comment>//[^\n\r]*+|/\*.*?(?:\*/|\Z))"
    r"|(?P<word>[-+\w$@#*.]++)(?P<colon>[ \t\n\r]*+:)?",
    re.DOTALL,
)
INFINITIES = {"+INF": "Infinity", "+Infinity": "Infinity", "-INF": "-Infinity"}
_ESCAPES = {
    **{code: f"\\u{code:04X}" for code in range(0x20)},
    **{ord(raw): f"\\{letter}" for raw, letter in zip('"\\\b\t\n\f\r', '"\\btnfr', strict=True)},
}


class JsonNumber(str):
    """A number that is no integer, as it is written."""

    __slots__ = ()


def _refuse_constant(_: str) -> None:
    raise ValueError


@dataclass(frozen=True)
class JacksonReader:
    """What is accepted beyond standard JSON."""

    single_quotes: bool = True
    control_characters: bool = False
    non_numeric_numbers: bool = False
    comments: bool = False
    unquoted_names: bool = False
    leading_zeros: bool = False
    any_escape: bool = False

    def read(self, text: str) -> Any:
        """The first value in the text, whatever follows it. Raises ValueError if there is none."""
        try:
            try:
                value = self._first_value(text)
            except ValueError:
                value = self._first_value(_TOKEN.sub(self._standard, text))
        except RecursionError:
            raise _too_deep() from None
        if len(text) > MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
            _check_depth(value)
        return value

    @cached_property
    def _decoder(self) -> json.JSONDecoder:
        return json.JSONDecoder(
            object_pairs_hook=tuple,
            parse_float=JsonNumber,
            parse_constant=JsonNumber if self.non_numeric_numbers else _refuse_constant,
            strict=not self.control_characters,
        )

    def _first_value(self, text: str) -> Any:
        text = text.lstrip(BLANKS)
        value, end = self._decoder.raw_decode(text)
        if end < len(text) and text[0] not in '{["':
            is_word = value is None or isinstance(value, bool)
            if text[end].isalnum() or not (is_word or text[end] in BLANKS):
                raise ValueError
        return value

    def _standard(self, token: re.Match[str]) -> str:
        if token["comment"]:
            return " " if self.comments else token[0]
        if word := token["word"]:
            if token["colon"]:
                return f'"{word}":' if self.unquoted_names and "." not in word else token[0]
            return (
                re.sub("^(-?)0+(?=[0-9])", r"\1", word) if self.leading_zeros else INFINITIES.get(word, word)
            )
        string = token[0]
        if string[0] == "'" and self.single_quotes and string[1:].endswith("'"):
            return '"' + re.sub(r'(?s)\\.|"', self._standard_escape, string[1:-1]) + '"'
        return re.sub(r"(?s)\\.", self._standard_escape, string)

    def _standard_escape(self, found: re.Match[str]) -> str:
        character = found[0][-1]
        if character == '"':
            return '\\"'
        is_plain = (self.any_escape and character not in "\\/bfnrtu") or (
            self.single_quotes and character == "'"
        )
        return character if is_plain else found[0]


def _too_deep() -> Exception:
    return limit_exceeded(f"a JSON text is nested more than {MAX_DEPTH} deep")


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [child for item in level for child in _children(item)]
    if any(isinstance(item, list | tuple) for item in level):
        raise _too_deep()


def _children(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple):
        return (child for _, child in value)
    return value if isinstance(value, list) else ()


def quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def rewritten(value: Any) -> str:
    """A parsed value as compact JSON. Jackson copies 1.50 as the double 1.5."""
    match value:
        case JsonNumber():
            number = float(value)
            return double_text(number) if math.isfinite(number) else f'"{double_text(number)}"'
        case str():
            return quoted(utf16.well_formed(value))
        case tuple():
            return f"{{{','.join(f'{rewritten(name)}:{rewritten(child)}' for name, child in value)}}}"
        case list():
            return f"[{','.join(map(rewritten, value))}]"
    return json.dumps(value)
