"""Java's regular expressions: how matches are found, split on and replaced, within a time limit."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Final, final

import regex

from worker.sql.budget import MAX_REGEX_SECONDS, UNTIMED_STEPS, Budget, active_budget
from worker.sql.errors import ExpressionError
from worker.sql.java.regex_syntax import Translation, unsupported
from worker.sql.limits import MAX_ELEMENTS, reserve_elements, reserve_text
from worker.sql.text_builder import TextBuilder

_SMALL_RESULT: Final = 1_000_000
# Letting go of the GIL would add a third to a quick search. This goes by position, since a keyword adds more.
_CONCURRENT: Final = False
_SURROGATE_PAIR: Final = "".join(map(chr, (0xD800, 0xDC00)))  # mypyc takes no surrogate in a literal.
# One character as a translation spells it, bare or as a set of its own.
_ONE_CHARACTER = re.compile(r"(\[\[)?(?:([0-9A-Za-z])|\\U([0-9a-f]{8}))(?(1)\]\])")
_REPLACEMENT_PART = re.compile(r"([^\\$]+)|\\(.)|\$\{([A-Za-z][A-Za-z0-9]*)\}|\$([0-9]+)|.", re.DOTALL)


@final
class JavaPattern:
    def __init__(self, pattern: str, free_names: bool = False) -> None:
        translation = Translation(pattern, free_names)
        piece = translation.piece
        self._compiled = regex.compile(piece.text, regex.VERSION1, cache_pattern=False)
        self._search = self._compiled.search
        self._group_numbers = translation.group_numbers
        self._is_blank = not pattern
        self._literal = _literal(piece.text)
        self._may_be_empty = piece.shortest == 0
        # The steps grow as a power of the length, so up to the longest untimed text they stay below a line.
        longest = (UNTIMED_STEPS / (piece.ways * piece.size)) ** (1 / (piece.degree + 1))
        self._steps_per_character = UNTIMED_STEPS / max(longest, 1)
        self._template = lru_cache(maxsize=8)(self._parse_replacement)
        self.group_count = translation.group_count

    def matches(self, text: str) -> bool:
        """Whether it matches the whole text."""
        budget = active_budget() or Budget()
        if self._is_quick(text, budget):
            return self._compiled.fullmatch(text, None, None, _CONCURRENT) is not None
        return _timed(self._compiled.fullmatch, text, 0, budget) is not None

    @property
    def group_names(self) -> list[str]:
        return list(self._group_numbers)

    def named_groups(self, text: str) -> dict[str, str] | None:
        """None unless it matches the whole text. A group that takes no part is empty."""
        if not (found := _timed(self._compiled.fullmatch, text, 0, Budget())):
            return None
        return {name: found[number] or "" for name, number in self._group_numbers.items()}

    def find(self, text: str) -> regex.Match[str] | None:
        budget = active_budget() or Budget()
        if self._is_quick(text, budget):
            return self._search(text, None, None, _CONCURRENT)
        return _timed(self._search, text, 0, budget)

    def find_all(self, text: str) -> Iterator[regex.Match[str]]:
        budget = active_budget() or Budget()
        if not self._may_be_empty and self._is_quick(text, budget):
            return self._compiled.finditer(text, None, None, False, _CONCURRENT)
        return self._find_stepwise(text, budget)

    def _is_quick(self, text: str, budget: Budget) -> bool:
        """Whether the most steps that a search can take fit what the record may take without a clock."""
        steps = (len(text) + 1) * self._steps_per_character
        if budget.untimed_steps + steps >= UNTIMED_STEPS:
            return False
        budget.untimed_steps += steps
        return True

    def _find_stepwise(self, text: str, budget: Budget) -> Iterator[regex.Match[str]]:
        """After an empty match Java moves on by one; Python would first look for a longer one there."""
        start = 0
        while start <= len(text) and (found := _timed(self._search, text, start, budget)):
            yield found
            start = found.end()
            if start == found.start():
                if text[start : start + 1] > "\uffff" and self._matches_inside_pair(text, start, budget):
                    raise unsupported("an empty match inside a character beyond U+FFFF")
                start += 1

    def _matches_inside_pair(self, text: str, at: int, budget: Budget) -> bool:
        """Java moves on by one UTF-16 unit, and so may cut an emoji in half."""
        budget.spend(len(text))
        halves = f"{text[:at]}{_SURROGATE_PAIR}{text[at + 1 :]}"
        found = _timed(self._search, halves, at + 1, budget)
        return found is not None and found.start() == at + 1

    def split(self, text: str, limit: int = -1) -> list[str]:
        """At most `limit` parts, if that is positive. Empty parts at the end stay."""
        if self._is_blank and text:
            # Here alone Spark departs from Java: each character is a part, and no empty one follows.
            count = min(limit, len(text)) if limit > 0 else len(text)
            reserve_elements(count)
            return [*text[: count - 1], text[count - 1 :]]
        most = limit - 1 if 0 < limit <= MAX_ELEMENTS else MAX_ELEMENTS
        parts = text.split(self._literal, most) if self._literal else self._split_at_matches(text, most)
        reserve_elements(len(parts))
        return parts

    def _split_at_matches(self, text: str, most: int) -> list[str]:
        parts: list[str] = []
        start = 0
        for found in self.find_all(text):
            if len(parts) == most:
                break
            first, end = found.span()
            if end:
                parts.append(text[start:first])
                start = end
        parts.append(text[start:])
        return parts

    def replace(self, text: str, replacement: str) -> str:
        """Replaces every match. As in Java, a faulty replacement is noticed only at a match."""
        is_literal = "$" not in replacement and "\\" not in replacement
        is_small = len(text) * len(replacement) < _SMALL_RESULT and not self._may_be_empty
        if is_literal and is_small and self._is_quick(text, active_budget() or Budget()):
            result = self._compiled.sub(replacement, text, 0, None, None, _CONCURRENT)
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


def _literal(translation: str) -> str:
    """The only text that it matches, if it is plainly spelled out. Otherwise nothing."""
    if _ONE_CHARACTER.sub("", translation):
        return ""
    return "".join(plain or chr(int(code, 16)) for _, plain, code in _ONE_CHARACTER.findall(translation))


def _timed(
    search: Callable[..., regex.Match[str] | None], text: str, start: int, budget: Budget
) -> regex.Match[str] | None:
    began = time.thread_time()
    try:
        if budget.regex_seconds < MAX_REGEX_SECONDS:
            return search(text, start, timeout=MAX_REGEX_SECONDS - budget.regex_seconds)
    except (TimeoutError, MemoryError):
        pass
    finally:
        budget.regex_seconds += time.thread_time() - began
    message = f"regular expressions ran for more than {MAX_REGEX_SECONDS:g} s on one record"
    raise ExpressionError("REGEX_TIME_LIMIT", message)


@lru_cache(maxsize=64)
def compile_java(pattern: str) -> JavaPattern:
    return JavaPattern(pattern)
