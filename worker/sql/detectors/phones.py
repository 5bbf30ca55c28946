"""Phone numbers. They have no check digit, so only their punctuation or a word before them shows them."""

import re

import regex

from worker.sql.detectors.shape import Span

_EXTENSION = r"(?: ?(?:x|ext\.? ?)[0-9]{1,6})?"
_END = rf"{_EXTENSION}(?![0-9A-Za-z]|[.:-][0-9])"

# A signed number with a fraction, such as a latitude, is none.
_INTERNATIONAL = re.compile(
    rf"\+(?<![0-9]\+)(?![0-9]{{1,3}}\.[0-9]{{1,8}}(?![0-9.]))(?!1[0-4]00 )"
    rf"[1-9](?:[ ./()-]{{0,3}}[0-9]){{7,14}}{_END}"
)
_LAST_SEVEN = re.compile(rb"000[ .-]0000(?!0)")
_NORTH_AMERICAN = re.compile(
    rf"(?<![0-9A-Za-z.-])(?:(?:00)?1[ .-])?(?:\([0-9]{{3}}\) ?|[2-9][0-9]{{2}}[ .-])"
    rf"[0-9]{{3}}[ .-][0-9]{{4}}{_END}"
)
# With a trunk prefix of 0 and in groups, unless it starts as a date does.
_NATIONAL = re.compile(
    r"0(?<![0-9A-Za-z./+-]0)(?<![0-9]:0)"
    r"(?![0-9][./ -][0-9]{1,2}[./ -](?:19|20)[0-9]{2}\b|[0-9][./-][0-9]{2}[./-][0-9]{2} )"
    rf"0?[1-9][0-9]{{0,3}}+(?:(?:[ .-]|\) ?| ?/ ?)[0-9]{{2,8}}+){{1,5}}{_END}"
)
_NATIONAL_DIGITS = range(9, 15)
_LABELS = ("phone", "tel", "mobil", "cell", "fax", "call", "office")
_LABELLED = regex.compile(
    r"(?i)(?<![a-z])(?:(?:tele|cell)?phone|tel|telefon|mobile?|cell|fax|call(?: (?:me|us))?(?: (?:at|on))?)"
    r"(?:[ _]?(?:number|no))?[\"']?(?: is)?[\s:=.#]{1,4}[\"']?(?![0-9]{4}-[0-9]{2}-[0-9]{2}\b)"
    rf"\K\(?[0-9](?:[ .()-]{{0,2}}[0-9]){{6,14}}{_END}"
)
# As in a signature: `555 0123 (mobile)`.
_LABEL_AFTER = re.compile(
    r"(?<![\w.:/-])(?!\d{4}-\d\d-\d\d\b)\(?\d(?:[ .()-]{0,2}\d){6,14}"
    r"(?=[ -]\(?(?i:office|mobile|cell|fax)\b(?! [a-z]))"
)
_ANY_LABEL = re.compile("|".join(_LABELS))


def phones(text: str, shape: bytes) -> list[Span]:
    spans = [found.span() for found in _INTERNATIONAL.finditer(text)] if "+" in text else []
    if _LAST_SEVEN.search(shape):
        spans += [found.span() for found in _NORTH_AMERICAN.finditer(text)]
    for found in _NATIONAL.finditer(text):
        start, end = found.span()
        if shape.count(b"0", start, end) in _NATIONAL_DIGITS and found[0].count(".") != 1:
            spans.append((start - (text[start - 1 : start] == "(" and ")" in found[0]), end))
    if _ANY_LABEL.search(text.lower()):
        spans += [found.span() for found in (*_LABELLED.finditer(text), *_LABEL_AFTER.finditer(text))]
    return spans
