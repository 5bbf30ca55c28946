"""Rewrites a JSON Schema for the validator, which is stricter than the programs that write schemas."""

import re
from typing import Any

import jsonschema_rs

from worker.formats.json_schema.keywords import decimal_scale

_BASE64 = "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)$"
_VALUES = ("const", "enum", "default", "examples")
_NAMED = ("properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas")
# A quotation, a class of characters, an escape, a repetition, or a brace that is none.
_TOKEN = re.compile(r"\\Q.*?(?:\\E|$)|\[(?:\\.|[^\]\\])*\]|\\[pPux]\{.*?\}|\\.|\{\d+(?:,\d*)?\}|[{}]", re.S)
_CLASS = r"\\(?:[dDsSwW]|[pP]\{.*?\})"
_HYPHEN_BY_CLASS = re.compile(rf"({_CLASS})-|-(?={_CLASS})|\\.", re.S)


def lenient(schema: Any) -> Any:
    """Returns a schema that allows JavaScript's and Java's patterns, and Connect's decimals in base64."""
    if isinstance(schema, list):
        return [*map(lenient, schema)]
    if not isinstance(schema, dict):
        return schema
    keywords = {word: _keyword(word, value) for word, value in schema.items()}
    if decimal_scale(schema) is not None:
        kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        keywords |= {"type": list(dict.fromkeys([*kinds, "string"])), "pattern": _BASE64}
    return keywords


def _keyword(word: str, value: Any) -> Any:
    if word == "pattern" and isinstance(value, str):
        return _pattern(value)
    if word in _NAMED and isinstance(value, dict):
        spelled = _pattern if word == "patternProperties" else str
        return {spelled(name): lenient(inner) for name, inner in value.items()}
    return value if word in _VALUES else lenient(value)


def _pattern(pattern: str) -> str:
    try:
        jsonschema_rs.Draft7Validator({"pattern": pattern})
    except ValueError:
        return _TOKEN.sub(lambda token: _escaped(token[0]), pattern)
    return pattern


def _escaped(token: str) -> str:
    r"""Escapes what stands for itself: a hyphen beside a class, as in `[\w-.]`, or a stray brace."""
    if token.startswith("["):
        return _HYPHEN_BY_CLASS.sub(
            lambda found: f"{found[1] or ''}\\-" if found[1] or found[0] == "-" else found[0], token
        )
    if token.startswith("\\Q"):
        return re.escape(token[2:].removesuffix("\\E"))
    return f"\\{token}" if token in "{}" else token
