"""Finds given values in a text, whole and word by word, whatever their letter case and accents."""

import unicodedata
from collections.abc import Iterable

import regex

from worker.sql.detectors.shape import Span

# These scripts put no space between words, so each character counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[{_UNSPACED}]\p{{M}}*+|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]++|\p{{N}}++")
_CHARACTER = regex.compile(rf"[{_UNSPACED}]")
_MARKS = regex.compile(r"\p{M}+")
_PLACEHOLDER = regex.compile(r"<(?:name|email|card|iban|ip|phone|secret|national_id|address)>")
_BETWEEN_WORDS = regex.compile(r" *|[-.'\u2019_@+]|(?<=\b\w)\. ")


def known_spans(text: str, values: Iterable[str], *, exactly: bool = False) -> list[Span]:
    """In order. Neighbouring words make one span. A lone letter counts only beside another of the words.

    With `exactly`, letter case and accents must agree.
    """
    fold = str if exactly else _folded
    known = {fold(word) for value in values for word in _WORD.findall(value)}
    runs: list[tuple[int, int, bool]] = []
    for word in _WORD.finditer(without_placeholders(text)) if known else ():
        if fold(word[0]) in known:
            start, end = word.span()
            if runs and _BETWEEN_WORDS.fullmatch(text, runs[-1][1], start):
                runs[-1] = runs[-1][0], end, True
            else:
                runs.append(
                    (start, end, end - start > 1 or len(known) == 1 or bool(_CHARACTER.match(word[0])))
                )
    return [(start, end) for start, end, counts in runs if counts]


def without_placeholders(text: str) -> str:
    """The text at the same length, with what an earlier redaction has put in it blanked out."""
    return _PLACEHOLDER.sub(lambda found: ";".ljust(len(found[0])), text) if "<" in text else text


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    # Marks go first, since normalizing a long run of them takes quadratic time.
    plain = unicodedata.normalize("NFKD", _MARKS.sub("", word))
    return _MARKS.sub("", plain.upper().casefold())
