"""Finds personal data in text by its form. `redact`, the audit and `init` all ask here."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from worker.sql.detectors.accounts import cards, ibans
from worker.sql.detectors.addresses import emails, ip_addresses
from worker.sql.detectors.national_ids import national_ids
from worker.sql.detectors.phones import phones
from worker.sql.detectors.secrets import secrets
from worker.sql.detectors.shape import SHAPES, Span
from worker.sql.detectors.streets import streets

# Each takes the text and its shape. Of two that find the same span, the earlier one names it.
_DETECTORS: dict[str, Callable[[str, bytes], list[Span]]] = {
    "email": emails,
    "card": cards,
    "iban": ibans,
    "ip": ip_addresses,
    "national_id": national_ids,
    "phone": phones,
    "secret": secrets,
    "address": streets,
}
KINDS = tuple(_DETECTORS)
DESCRIPTIONS = {
    "email": "an email address",
    "card": "a card number",
    "iban": "an IBAN",
    "ip": "an IP address",
    "national_id": "a national identity number",
    "phone": "a phone number",
    "secret": "a token, key or password",
    "address": "a postal address",
}

# The digits of other scripts, and the spaces, dashes and full-width signs that editors and keyboards put in.
_LOOK_ALIKE = re.compile(r"(?![\x00-\x7f])[\d\s\u2010-\u2015\u2212\uff01-\uff5e]")


def detect(text: str, kinds: Iterable[str] = KINDS) -> list[tuple[int, int, str]]:
    """The start, end and kind of each finding, in order. Findings that overlap become one."""
    if not text.isascii():
        text = _LOOK_ALIKE.sub(_plain, text)
    shape = text.encode("ascii", "replace").translate(SHAPES)
    found = []
    for kind in kinds:
        for start, end in _DETECTORS[kind](text, shape):
            found.append((start, end, kind))
    return _merged(found) if len(found) > 1 else found


def kinds_in(text: str) -> set[str]:
    return {kind for _, _, kind in detect(text)}


def _plain(found: re.Match[str]) -> str:
    character = found[0]
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return " "
    return unicodedata.normalize("NFKC", character) if character > "\uff00" else "-"


def _merged(found: list[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    merged: list[tuple[int, int, str]] = []
    for start, end, kind in sorted(found, key=lambda finding: (finding[0], -finding[1])):
        if not merged or start >= merged[-1][1]:
            merged.append((start, end, kind))
        elif end > merged[-1][1]:
            merged[-1] = (merged[-1][0], end, merged[-1][2])
    return merged
