"""Brings JSON, as producers write it, into the one spelling that layouts describe."""

import re
import secrets
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import msgspec

_BACKSLASH = ord("\\")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"{}[]\n"))
# A run is not cut between the two halves of a character.
_respell_escapes = re.compile(rb"\\(?:u....(?:\\u....){0,15}(?:\\u[dD][c-fC-F]..)?|.)").sub


def tidied(texts: Sequence[bytes | None], rows: Sequence[int]) -> tuple[list[bytes], dict[bytes, list[int]]]:
    """The rows' texts without white space or needless escapes, and the rows by their outlines.

    An outline is a text's brackets. It is quick to get, and tells most layouts apart.
    """
    tidy = [b""] * len(texts)
    compact = _compacted([texts[row] or b"0" for row in rows])
    outlines = b"\n".join(compact).translate(None, _ALL_BUT_BRACKETS).split(b"\n")
    by_outline = defaultdict(list)
    # A newline inside a string shifts the outlines. That is safe, since a shape checks all of a text.
    for row, text, outline in zip(rows, compact, outlines, strict=False):
        tidy[row] = _unescaped(text) if _BACKSLASH in text else text
        by_outline[outline].append(row)
    return tidy, by_outline


def _compacted(texts: list[bytes]) -> list[bytes]:
    """All in one call, which takes half the time, unless one of them is not JSON."""
    between = b',"x%b",' % secrets.token_hex(8).encode()
    parts = _compact(b"[%b]" % between.join(texts))[1:-1].split(between)
    return parts if len(parts) == len(texts) else [*map(_compact, texts)]


def _compact(text: bytes) -> bytes:
    try:
        return msgspec.json.format(text, indent=-1)
    except (ValueError, RecursionError):
        return b""  # It fits no layout.


def _unescaped(text: bytes) -> bytes:
    try:
        return _respell_escapes(_respelled_match, text)
    except ValueError:
        return b""


def _respelled_match(escapes: re.Match[bytes]) -> bytes:
    return _respelled(escapes[0])


@lru_cache(maxsize=4096)
def _respelled(escapes: bytes) -> bytes:
    return msgspec.json.encode(msgspec.json.decode(b'"%b"' % escapes))[1:-1]
