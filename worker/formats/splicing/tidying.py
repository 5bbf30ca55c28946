"""Brings JSON, as producers write it, into the one spelling that layouts describe."""

from collections.abc import Iterable, Sequence

import msgspec

from worker.formats.json import decode_value, encode_value
from worker.records.errors import RecordError

_BACKSLASH = ord("\\")
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"{}[]"))


def tidied(texts: Sequence[bytes | None], rows: Iterable[int]) -> tuple[list[bytes], dict[bytes, list[int]]]:
    """The rows' texts without white space or needless escapes, and the rows by their outlines.

    An outline is a text's brackets. It is quick to get, and tells most layouts apart.
    """
    tidy = [b""] * len(texts)
    by_outline: dict[bytes, list[int]] = {}
    reformat = msgspec.json.format
    for row in rows:
        if text := texts[row]:
            try:
                text = encode_value(decode_value(text)) if _BACKSLASH in text else reformat(text, indent=-1)
                tidy[row] = text
            except (RecordError, ValueError, RecursionError):
                pass  # The empty text fits no layout.
        by_outline.setdefault(tidy[row].translate(None, _ALL_BUT_BRACKETS), []).append(row)
    return tidy, by_outline
