"""Parses field paths, and refuses JSONPath, globs and other notations that would match nothing here."""

import re
from collections.abc import Sequence

from worker.records.editing import common_depth
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath

_BACKTICKED = re.compile(r"`(?:[^`]|``)*`")
# Each of these leads from another notation towards ours.
_TRANSLATIONS = (
    (r"^/(.+)", lambda found: found[1].replace("/", ".")),  # JSON Pointer
    (r"""\[(['"])([\w -]+)\1\]""", r".\2"),
    (r"^(\$|@)?\.(?=[^.])", ""),  # JSONPath and jq
    (r"\[\*?\]", ""),
    (r"\s*(->>?|\.)\s*", "."),
    (r"""(?<![^.])(['"])([^.]+)\1(?![^.])""", r"\2"),
    (r"^\s+|\s+$", ""),
)
_PATTERN_KEYS = (
    (r"\^?([^*]+?)\.?\*", "prefixes"),
    (r"\.?\*([^*]+?)\$?", "suffixes"),
    (r"\.?\*([^*]+?)\.?\*", "contains"),
)
_MISTAKEN_REGEXES = (
    (r"\^?([\w-]+[_-])\*", "prefixes"),
    (r"\^([\w-]+[_-])", "prefixes"),
    (r"([_-][\w-]+)\$", "suffixes"),
)


def record_path(text: str) -> FieldPath:
    """The path of a field in a record. Raises ValueError with the spelling that works."""
    bare = _BACKTICKED.sub("name", text)
    literally = "for a field of just that name, put it in backticks"
    if re.match(r"(?i)_kafka\b", bare):
        raise ValueError(
            f"{text} is a part of the message, not a field; set it with `key:`, `headers:` or `timestamp:` "
            "on the output, and read it in an expression or a `condition`"
        )
    if _translated(bare) != bare:
        raise ValueError(f"{text!r} would match nothing; write {_translated(text)}, or, {literally}")
    if re.search(r"[^.]\*|\*[^.\[]|[_-]\.\*$|^\^", bare):
        raise ValueError(
            f"{text!r} would match nothing, since * stands only for a whole name, as in users.*.pin; "
            f"write {pattern_for(text)} in a field_remover, or, {literally}"
        )
    if "," in bare:
        raise ValueError(f"{text!r} would be one name; write a list, [{text}], or, {literally}")
    return FieldPath.parse(text)


def whole_name_regex(text: str) -> str:
    """Raises ValueError for a glob, or for a regex that was written to search within a name."""
    for mistaken, option in _MISTAKEN_REGEXES:
        if found := re.fullmatch(mistaken, text):
            raise ValueError(
                f"a regex must match the whole name, so {text!r} would miss; write {option}: [{found[1]}]"
            )
    return text


def pattern_for(text: str) -> str:
    """How a remover spells what a glob means."""
    own_name = re.split(r"\.(?!\*$)", text)[-1]
    for glob, option in _PATTERN_KEYS:
        if found := re.fullmatch(glob, own_name):
            return f"{option}: [{found[1]}]"
    return "regexes: ['{}']".format(re.sub(r"\.?\*+", ".*", own_name))


def check_destination(sources: Sequence[FieldPath], destination: FieldPath) -> None:
    """Refuses a destination with a `*` of its own, since one value must not go to every field."""
    if EVERY_FIELD in destination.parts[common_depth([*sources, destination], False) :]:
        raise ValueError(
            f"{destination} is no single field; name one beside the others, as in users.*.pin_hash, "
            "or change each field with a field_replacer"
        )


def _translated(text: str) -> str:
    for pattern, replacement in _TRANSLATIONS:
        text = re.sub(pattern, replacement, text)
    return text
