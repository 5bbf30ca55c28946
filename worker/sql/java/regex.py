"""Java's regular expressions: how matches are found, split on and replaced, within a time limit."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from functools import lru_cache

import regex

from worker.sql.errors import ExpressionError
from worker.sql.java.regex_syntax import Translation, unsupported
from worker.sql.limits import MAX_ELEMENTS, reserve_elements, reserve_text
from worker.sql.text_builder import TextBuilder

# Seconds of processor time that one call may take over one text.
TIME_LIMIT = 1.0
# Reading the clock costs more than a typical match, so a search known to take fewer steps is not timed.
_UNTIMED_STEPS = 20_000_000
_SMALL_RESULT = 1_000_000
_REPLACEMENT_PART = re.compile(r"([^\\$]+)|\\(.)|\$\{([A-Za-z][A-Za-z0-9]*)\}|\$([0-9]+)|.", re.DOTALL)


class JavaPattern:
    def __init__(self, pattern: str) -> None:
        translation = Translation(pattern)
        piece = translation.piece
        self._compiled = regex.compile(piece.text, regex.VERSION1, cache_pattern=False)
        self._group_numbers = translation.group_numbers
        self._is_blank = not pattern
        self._may_be_empty = piece.shortest == 0
        self._untimed_length = (_UNTIMED_STEPS / (piece.ways * piece.size)) ** (1 / (piece.degree + 1)) - 1
        self._template = lru_cache(maxsize=8)(self._parse_replacement)
        self.group_count = translation.group_count

    def matches(self, text: str) -> bool:
        """Whether it matches the whole text."""
        try:
            return self._compiled.fullmatch(text, timeout=TIME_LIMIT) is not None
        except (TimeoutError, MemoryError):
            raise _too_slow() from None

    def find(self, text: str) -> regex.Match[str] | None:
        if len(text) < self._untimed_length:
            return self._compiled.search(text)
        return self._search(text, 0, TIME_LIMIT)

    def find_all(self, text: str) -> Iterator[regex.Match[str]]:
        if self._may_be_empty:
            return self._find_stepwise(text)
        if len(text) < self._untimed_length:
            return self._compiled.finditer(text)
        return self._find_stepwise(text)

    def _find_stepwise(self, text: str) -> Iterator[regex.Match[str]]:
        """After an empty match Java moves on by one; Python would first look for a longer one there."""
        deadline = time.process_time() + TIME_LIMIT
        start = 0
        while start <= len(text) and (found := self._search(text, start, deadline - time.process_time())):
            yield found
            start = found.end()
            if start == found.start():
                if text[start : start + 1] > "\uffff" and self._matches_inside_pair(text, start):
                    raise unsupported("an empty match inside a character beyond U+FFFF")
                start += 1

    def _matches_inside_pair(self, text: str, at: int) -> bool:
        """Java moves on by one UTF-16 unit, and so may cut an emoji in half."""
        halves = f"{text[:at]}\ud800\udc00{text[at + 1 :]}"
        found = self._search(halves, at + 1, TIME_LIMIT)
        return found is not None and found.start() == at + 1

    def _search(self, text: str, start: int, seconds: float) -> regex.Match[str] | None:
        if seconds <= 0:
            raise _too_slow()
        try:
            return self._compiled.search(text, start, timeout=seconds)
        except (TimeoutError, MemoryError):
            raise _too_slow() from None

    def split(self, text: str, limit: int = -1) -> list[str]:
        """At most `limit` parts, if that is positive. Empty parts at the end stay."""
        if self._is_blank and text:
            # Here alone Spark departs from Java: each character is a part, and no empty one follows.
            count = min(limit, len(text)) if limit > 0 else len(text)
            reserve_elements(count)
            return [*text[: count - 1], text[count - 1 :]]
        parts: list[str] = []
        start = 0
        for found in self.find_all(text):
            if len(parts) in (limit - 1, MAX_ELEMENTS):
                break
            if found.end():
                parts.append(text[start : found.start()])
                start = found.end()
        parts.append(text[start:])
        reserve_elements(len(parts))
        return parts

    def replace(self, text: str, replacement: str) -> str:
        """Replaces every match. As in Java, a faulty replacement is noticed only at a match."""
        is_literal = "$" not in replacement and "\\" not in replacement
        is_small = len(text) < self._untimed_length and len(text) * len(replacement) < _SMALL_RESULT
        if is_literal and is_small and not self._may_be_empty:
            result = self._compiled.sub(replacement, text)
            reserve_text(len(result))
            return result
        output, start = TextBuilder(), 0
        for found in self.find_all(text):
            output.add(text[start : found.start()])
            start = found.end()
            for part in self._template(replacement):
                output.add(part if isinstance(part, str) else found[part] or "")
        output.add(text[start:])
        return output.finish()

    def _parse_replacement(self, replacement: str) -> tuple[str | int, ...]:
        """A replacement as its literal texts and group numbers."""
        parts: list[str | int] = []
        for literal, escaped, name, digits in _REPLACEMENT_PART.findall(replacement):
            if literal or escaped:
                parts.append(literal or escaped)
            elif name in self._group_numbers:
                parts.append(self._group_numbers[name])
            elif digits and int(digits[0]) <= self.group_count:
                # Digits belong to the number for as long as there is such a group.
                number, used = int(digits[0]), 1
                while used < len(digits) and number * 10 + int(digits[used]) <= self.group_count:
                    number, used = number * 10 + int(digits[used]), used + 1
                parts += number, digits[used:]
            else:
                raise ExpressionError(
                    "INVALID_REGEXP_REPLACE",
                    r"the replacement has a $ that names no group, or ends in \; \$ is a dollar sign",
                )
        return tuple(part for part in parts if part != "")


def _too_slow() -> ExpressionError:
    return ExpressionError("REGEX_TIME_LIMIT", f"the regular expression ran for more than {TIME_LIMIT:g} s")


@lru_cache(maxsize=64)
def compile_java(pattern: str) -> JavaPattern:
    return JavaPattern(pattern)
