"""java.net.URI's grammar, which is RFC 2396 with IPv6 and letters of any script."""

import ipaddress
import re
from typing import NamedTuple


def _run_of(punctuation: str) -> str:
    other = r"[^\x00-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
    return rf"(?:[-A-Za-z0-9_!.~'()*;:&=+$,{punctuation}]++|%[0-9A-Fa-f]{{2}}|{other})*+"


_ANY = _run_of(r"/?@\[\]")
_SCHEME = "([A-Za-z][-A-Za-z0-9+.]*+):"
_OPAQUE = re.compile(rf"{_SCHEME}(?=[^/#]){_ANY}(?:#({_ANY}))?")
_HIERARCHICAL = re.compile(
    rf"(?:{_SCHEME}(?=/)|(?![^/?#:]*+:))(?://(?=.)([^/?#]*+)|(?!//))({_run_of('@/')})(?:\?({_ANY}))?(?:#({_ANY}))?"
)
_LABEL = "[A-Za-z0-9]++(?:-++[A-Za-z0-9]++)*+"
_BYTE = "0*(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})"
_HOST = rf"\[[^\]]*+\]|{_BYTE}(?:\.{_BYTE}){{3}}|(?:(?:{_LABEL}\.)+(?=[A-Za-z]))?{_LABEL}\.?"
_SERVER = re.compile(rf"(?:({_run_of('')})@)?({_HOST})(?::0*+([0-9]{{0,10}}))?")
_REGISTRY = re.compile(_run_of("@"))


class Uri(NamedTuple):
    """The parts as they are written, with their escapes."""

    scheme: str | None = None
    authority: str | None = None
    user: str | None = None
    host: str | None = None
    path: str | None = None
    query: str | None = None
    fragment: str | None = None


def parse_uri(text: str) -> Uri | None:
    if found := _OPAQUE.fullmatch(text):
        return Uri(scheme=found[1], fragment=found[2])
    found = _HIERARCHICAL.fullmatch(text)
    if not found:
        return None
    scheme, authority, path, query, fragment = found.groups()
    user = host = None
    if authority:
        server = _SERVER.fullmatch(authority)
        if server and int(server[3] or 0) < 2**31 and (server[2][0] != "[" or _is_ipv6(server[2][1:-1])):
            user, host = server[1], server[2]
        elif not _REGISTRY.fullmatch(authority):
            return None
    return Uri(scheme, authority or None, user, host, path, query, fragment)


def _is_ipv6(text: str) -> bool:
    try:
        scope = ipaddress.IPv6Address(text).scope_id
    except ValueError:
        return False
    return re.fullmatch("[A-Za-z0-9_.]*", scope or "") is not None
