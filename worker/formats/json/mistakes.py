"""Names what is wrong with a message that is not JSON, without quoting it."""

import re
import unicodedata

# What a message may be instead, by its first bytes.
_OTHER_FORMATS = [
    (rb"\A\s*\Z", "it is empty"),
    (rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|[{\[]\0|\0(?:\0\0)?[{\[]", "it is UTF-16 or UTF-32; send UTF-8"),
    (rb"\0", "it starts with a zero byte, as a schema registry's messages do; check the input's format"),
    (rb"\x1f\x8b|\x28\xb5\x2f\xfd", "it is compressed; let the producer's compression.type do that instead"),
]
# What may stand where the parser stopped.
_OTHER_SYNTAX = [
    (rb"(?i)[-+]?(?:nan|inf|infinity)\b", "JSON has no NaN or Infinity; send null or text"),
    (
        rb"(?:True|False|None|TRUE|FALSE|NULL|undefined)\b",
        "JSON has only true, false and null, in lower case",
    ),
    (rb"'|\xe2\x80[\x98\x99\x9c\x9d]", "JSON takes only straight double quotes"),
    (rb"/[/*]|#", "JSON has no comments"),
    (rb"```", "a line of backticks belongs to Markdown; remove it"),
]
# Phrases in msgspec's errors, each with our own wording. msgspec's text is never passed on.
_PARSER_REASONS = {
    "trailing comma": "a comma stands before a closing bracket",
    "trailing characters": "more follows the first value",
    "truncated": "it is cut short",
    "surrogate": "a \\u escape is half of a surrogate pair",
    "escape": "a backslash starts no escape that JSON has",
    "keys must be strings": "a name is not in double quotes",
    "invalid number": "a number is not written as JSON writes them",
    "out of range": "an integer has too many digits",
}


def describe(data: bytes, parser_error: str) -> str:
    """Returns a dead letter's error text for data that the JSON parser refused."""
    place = re.search(r"\(byte (\d+)\)$", parser_error)
    cause = (
        _first_match(_OTHER_FORMATS, data, 0)
        or (place and _cause_at(data, int(place[1])))
        or next((cause for words, cause in _PARSER_REASONS.items() if words in parser_error), None)
    )
    where = f" (at byte {place[1]})" if place else ""
    return f"the value is not valid JSON{where}" + (f": {cause}" if cause else "")


def _cause_at(data: bytes, stop: int) -> str | None:
    if re.sub(rb"\\.", b"", data[:stop]).count(b'"') % 2:
        is_control = min(data[stop - 1 : stop + 1]) < 0x20
        return "a string holds a line break or another control character as it is" if is_control else None
    # The parser stops at the byte that it cannot take, or after a sign, or after what should be `null`.
    for at in (stop, stop - 1, stop - 4 if data.startswith(b"n", stop - 4) else stop):
        if cause := _first_match(_OTHER_SYNTAX, data, at):
            return cause
    return _invisible(data, stop) or _invisible(data, stop - 1)


def _first_match(causes: list[tuple[bytes, str]], data: bytes, at: int) -> str | None:
    return next((cause for pattern, cause in causes if re.compile(pattern).match(data, at)), None)


def _invisible(data: bytes, at: int) -> str | None:
    character = data[at : at + 4].decode(errors="replace")[:1]
    if character in " \t\r\n" or unicodedata.category(character) not in ("Zs", "Zl", "Zp", "Cf", "Cc"):
        return None
    name = unicodedata.name(character, "control character").lower()
    return f"a {name} (U+{ord(character):04X}) stands outside a string"
