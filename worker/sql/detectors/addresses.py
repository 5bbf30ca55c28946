"""Email and IP addresses."""

import re
import socket

import regex

from worker.sql.detectors.shape import Span

_AT = re.compile("@|%40")
# `@2x.png` is the name of an image.
_DOMAIN = regex.compile(r"(?!\dx\.)(?:[\w-]{1,63}+\.){1,20}(?:xn--[\w-]++|\p{L}[\p{L}\p{M}]++)")
_LOCAL_PART = regex.compile(r"""(?r)\w[\w.%+'&-]*|"[^"\n]{1,64}"|[+-]++""")

_DOTTED = re.compile(rb"\.0{1,3}+\.0{1,3}+\.0")
_OCTET = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_IPV4 = re.compile(rf"(?<![0-9vV])(?<![0-9]\.)(?:{_OCTET}\.){{3}}{_OCTET}(?![0-9A-Za-z]|\.[0-9])")
# What stands before a version that has four parts.
_VERSION = regex.compile(
    r"(?ri)(?:version|\b(?:ver|r?v|build|release|firmware|fw))[\"']?[ :=.]{1,3}[\"']?"
    r"|(?:version|chrome|chromium|crios|edg[ae]?|opr|firefox|safari|browser)/|=="
)
_IPV6 = re.compile(
    r"(?<![0-9A-Za-z])[0-9A-Fa-f]{0,4}+(?::[0-9A-Fa-f]{0,4}+){2,9}(?:(?:\.[0-9]{1,3}){3})?(?![0-9A-Za-z])"
)
_HEX_PAIRS = re.compile(r"\w\w(?::\w\w)+")


def emails(text: str, shape: bytes) -> list[Span]:
    if "@" not in text and "%40" not in text:
        return []
    spans, previous = [], 0
    for at in _AT.finditer(text):
        domain = _DOMAIN.match(text, at.end())
        if domain and (local := _LOCAL_PART.match(text, previous, at.start())):
            spans.append((local.start(), domain.end()))
        previous = at.end()
    return spans


def ip_addresses(text: str, shape: bytes) -> list[Span]:
    spans, position = [], 0
    while dots := _DOTTED.search(shape, position):
        first_dot, position = dots.span()
        found = _IPV4.search(text, max(first_dot - 3, 0), position + 4)
        if found and found.start() < first_dot:
            start = found.start()
            if not _VERSION.match(text, max(start - 16, 0), start):
                spans.append(found.span())
        else:
            position = first_dot + 1
    if "::" in text or text.count(":") > 5:
        spans += filter(None, map(_ipv6, _IPV6.finditer(text)))
    return spans


def _ipv6(found: re.Match[str]) -> Span | None:
    """A label before the address and a port after it are joined to it by a colon too."""
    text, (start, end) = found[0], found.span()
    if not any(map(str.isdigit, text)) or _HEX_PAIRS.fullmatch(text):
        return None  # As `Face::add` or a key's fingerprint.
    label, port = text.index(":") + 1, len(text) - text.rindex(":")
    for before, after in ((0, 0), (0, port), (label, 0), (label, port)):
        try:
            if not any(socket.inet_pton(socket.AF_INET6, text[before : len(text) - after])):
                continue
        except OSError:
            continue
        # Nine groups do not show which one is not the address's.
        is_ambiguous = text.count(":") > 7 and not text.startswith(":") and not text.endswith(":")
        return (start, end) if is_ambiguous else (start + before, end - after)
    return None
