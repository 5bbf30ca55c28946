"""Searches text that holds JSON for field names, which no rule reaches until `parse_json` has run."""

import json
from collections.abc import Callable
from typing import Final

from worker.operations.effects import FieldSelection
from worker.records.types import BINARY
from worker.records.values import Typed, Value

# What text may start with before the bracket of the JSON that it holds. JSON may be text within text.
JSON_PADDING: Final = ' \t\r\n\ufeff"'


def holds_match(node: Value, removal: FieldSelection) -> bool:
    """Whether a pattern matches a name in the value, or in JSON that its text holds."""
    if isinstance(node, dict):
        return any(removal.matches(name) or holds_match(value, removal) for name, value in node.items())
    if isinstance(node, list):
        return any(holds_match(element, removal) for element in node)
    text = json_text(node)
    return (
        text is not None
        and _may_spell_match(text, removal)
        and text_holds(
            text,
            lambda parsed: holds_match(parsed, removal),
            lambda broken: any(
                removal.matches(before_colon.rpartition('"')[2]) for before_colon in broken.split('":')[:-1]
            ),
        )
    )


def _may_spell_match(text: str, removal: FieldSelection) -> bool:
    """Whether a pattern could match a name in the text. This clears most text without parsing it."""
    if '"' not in text:
        return False
    if "\\u" in text or not text.isascii():
        return True
    lower = text.lower()
    return any(
        pattern.is_regex
        or not (pattern.example.isascii() and pattern.example.isidentifier())
        or pattern.example.lower() in lower
        for pattern in removal.patterns
    )


def json_text(value: Value) -> str | None:
    """The text or binary value, if it starts as a JSON object or array does."""
    if isinstance(value, str):
        return value if value.lstrip(JSON_PADDING).startswith(("{", "[")) else None
    is_binary = isinstance(value, Typed) and value.type is BINARY
    return json_text(value.value.decode(errors="replace")) if is_binary else None


def text_holds(text: str, test: Callable[[Value], bool], test_broken: Callable[[str], bool]) -> bool:
    """Applies `test` to the parsed text, or `test_broken` to malformed JSON, which still shows fields."""
    try:
        return test(json.loads(text.lstrip("\ufeff")))
    except (ValueError, RecursionError):
        return "{" in text and test_broken(text)
