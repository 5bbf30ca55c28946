"""A quick first try at a regular expression, for the common case of ASCII text that matches from its start.

Python's `re` is three times as quick as `regex`, but cannot be stopped at a time limit. So the pattern is cut
into stretches that are cheap alone, and the try never goes back into a stretch that has matched. Whatever it
finds is the first match that a full search would find. If it finds nothing, the full search decides.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from worker.sql.java import regex_pieces as pieces
from worker.sql.java.regex_pieces import Piece

_MOST_STEPS = 1_000_000
_ASCII = "".join(map(chr, range(128)))
# In a translation, every bracket belongs to a set.
_SET = regex.compile(r"\[(?:[^\[\]]|(?R))*\]")
# `re` has had faults in possessive repeats, and keeps other captures than Java in a repeated group.
_UNSAFE = re.compile(r"\}\+|\)\)\{(?!0,1\})")


class FirstTry(NamedTuple):
    match: Callable[[str], re.Match[str] | None]
    longest: int  # The longest text that it may be given.


def first_try(parts: Sequence[Piece]) -> FirstTry | None:
    """None if `re` cannot read the pattern that these parts make up."""
    stretches = list(_stretches(parts))
    text = "".join(f"(?>{stretch.text})" for stretch in stretches[:-1]) + stretches[-1].text
    steps = sum(stretch.ways * stretch.size for stretch in stretches)
    degree = max(1, *(stretch.degree for stretch in stretches))
    if _UNSAFE.search(text):
        return None
    try:
        compiled = re.compile(_SET.sub(lambda found: _ascii_set(found[0]), text))
    except re.error:
        return None
    return FirstTry(compiled.match, int((_MOST_STEPS / steps) ** (1 / degree)) - 1)


def _stretches(parts: Sequence[Piece]) -> Iterator[Piece]:
    """Each has one part without a fixed greatest length, and what follows it up to the next such part."""
    stretch: list[Piece] = []
    for part in parts:
        if part.degree and any(earlier.degree for earlier in stretch):
            yield pieces.sequence(stretch)
            stretch = []
        stretch.append(part)
    yield pieces.sequence(stretch)


def _ascii_set(members: str) -> str:
    """Written by the characters that it has or by those that it lacks, whichever are fewer."""
    inside = set(regex.findall(members, _ASCII, regex.VERSION1))
    outside = set(_ASCII) - inside
    if not (inside and outside):
        return "(?s:.)" if inside else r"[^\x00-\x7f]"
    negation, listed = ("^", outside) if len(outside) < len(inside) else ("", inside)
    return f"[{negation}{re.escape(''.join(sorted(listed)))}]"
