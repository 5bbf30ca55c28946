"""Reading and escaping URLs."""

import re
from collections.abc import Callable
from operator import attrgetter
from urllib.parse import quote_plus

from worker.sql.declare import Family, String
from worker.sql.errors import ExpressionError
from worker.sql.java.regex import compile_java
from worker.sql.java.uri import Uri, parse_uri
from worker.sql.limits import reserve_text

family = Family("JSON and URLs")

_PARTS: dict[str, Callable[[Uri], str | None]] = {
    "PROTOCOL": attrgetter("scheme"),
    "AUTHORITY": attrgetter("authority"),
    "USERINFO": attrgetter("user"),
    "HOST": attrgetter("host"),
    "PATH": attrgetter("path"),
    "QUERY": attrgetter("query"),
    "FILE": lambda uri: uri.path if uri.query is None else f"{uri.path}?{uri.query}",
    "REF": attrgetter("fragment"),
}
# Java reads the two characters as a number, so a sign passes.
_ESCAPE = r"%(?:[+0-9A-Fa-f][0-9A-Fa-f]|-0)"
_ESCAPES = re.compile(f"(?:{_ESCAPE})++")
_STRAY_PERCENT = re.compile(f"(?!{_ESCAPE})%")
# Java makes one replacement character of an encoded surrogate, and Python three.
_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]?")


def _url_part(url: str, part: str, key: str | None, *, strict: bool) -> str | None:
    if key is not None and part != "QUERY":
        return None
    uri = parse_uri(url)
    if uri is None and strict:
        raise ExpressionError(
            "INVALID_URL", "'parse_url' was given an invalid URL; 'try_parse_url' gives null"
        )
    text = _PARTS[part](uri) if uri and part in _PARTS else None
    if key is None or text is None:
        return text
    # Spark takes the key for a regular expression.
    found = compile_java(f"(&|^){key}=([^&]*)").find(text)
    return found[2] if found else None


@family.function(spends=True)
def parse_url(url: String, part: String, key: String | None = None) -> String | None:
    """A URL's PROTOCOL, AUTHORITY, USERINFO, HOST, PATH, QUERY, FILE or REF, or the value of a QUERY's key.

    parse_url('https://example.com/a?id=7', 'HOST') => "example.com"
    parse_url('https://example.com/a?id=7', 'QUERY', 'id') => "7"
    """
    return _url_part(url, part, key, strict=True)


@family.function(spends=True)
def try_parse_url(url: String, part: String, key: String | None = None) -> String | None:
    """As `parse_url`, but null for an invalid URL.

    try_parse_url('not a url', 'HOST') => null
    """
    return _url_part(url, part, key, strict=False)


@family.function()
def url_encode(text: String) -> String:
    """Escaped as a value of an HTML form.

    url_encode('a b&c') => "a+b%26c"
    """
    reserve_text(3 * len(text.encode()))
    return quote_plus(text, safe="*").replace("~", "%7E")


@family.function()
def url_decode(text: String) -> String:
    """The reverse of `url_encode`.

    url_decode('a+b%26c') => "a b&c"
    """
    decoded = try_url_decode(text)
    if decoded is None:
        raise ExpressionError("CANNOT_DECODE_URL", "'url_decode' met a % without two hex digits after it")
    return decoded


@family.function()
def try_url_decode(text: String) -> String | None:
    """As `url_decode`, but null for a faulty escape.

    try_url_decode('100%') => null
    """
    if _STRAY_PERCENT.search(text):
        return None
    return _ESCAPES.sub(_unescaped, text.replace("%+", "%0").replace("%-", "%0").replace("+", " "))


def _unescaped(escapes: re.Match[str]) -> str:
    return _SURROGATE.sub(b"\xff", bytes.fromhex(escapes[0].replace("%", ""))).decode(errors="replace")
