"""Card numbers and IBANs, which both have check digits."""

import re
from string import ascii_uppercase

from worker.sql.detectors.shape import Span
from worker.sql.functions.string_characters import luhn_check

# The prefixes and lengths that are issued. A tenth of all other numbers pass the Luhn check too.
_ISSUED = re.compile(
    r"""
      4\d{12}(?:\d{3}){0,2}                         # Visa
    | (?:5[1-5]|2[2-7])\d{14} | 220[0-4]\d{13,15}   # Mastercard, Mir
    | 3[47]\d{13}                                   # American Express
    | 3[0689]\d{12,17}                              # Diners Club
    | 35\d{14,17} | (?:2131|1800)\d{11}             # JCB
    | (?:5[06-8]\d\d|6[37]\d\d|0604)\d{8,15}        # Maestro
    | (?:6\d|8[12])\d{14,17} | 9792\d{12}           # Discover, UnionPay, RuPay, Troy
    """,
    re.VERBOSE,
)
# Digits in one piece or in groups, and not the start of a word or part of a fraction. Matches may overlap.
_CARD_START = re.compile(
    rb"0000(?<!00000)(?<!0\.0000)(?=(0{8,15}+|([ .-])0{4,6}+\2(?:0{3,6}+\2){0,2}0{1,7}+)(?!a))"
)
_HEX = re.compile("[0-9A-Fa-f]+")
_IN_UUID = re.compile(rb"[0a]{8}(?:-[0a]{4}){3}-[0a]{12}")
_WITHOUT_SEPARATORS = str.maketrans("", "", " .-")

_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD AX",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA GG IM JE",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR IR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_REST = {
    country: re.compile(rf"(?:[ -]?[0-9A-Za-z]){{{length - 4}}}(?![0-9A-Za-z])")
    for length, countries in _COUNTRIES.items()
    for country in countries.split()
}
_IBAN_START = re.compile(rb"aa00(?<!0aa00)(?=(?:[ -]?[0a]){11})")
_AS_DIGITS = _WITHOUT_SEPARATORS | {ord(letter): str(int(letter, 36)) for letter in ascii_uppercase}


def cards(text: str, shape: bytes) -> list[Span]:
    spans = []
    for found in _CARD_START.finditer(shape):
        start, end = found.start(), found.end(1)
        # An expiry date or a security code may follow, so the last groups are left off in turn.
        while end - start >= 12:
            digits = text[start:end].translate(_WITHOUT_SEPARATORS)
            if _ISSUED.fullmatch(digits) and luhn_check(digits):
                if not _in_identifier(text, shape, start):
                    spans.append((start, end))
                break
            end = shape.rfind(found[2], start, end) if found[2] else start
    return spans


def _in_identifier(text: str, shape: bytes, start: int) -> bool:
    """Whether the digits are the end of a hash, or lie in a UUID."""
    after_hex = start > 2 and _HEX.fullmatch(text, start - 3, start)
    return bool(after_hex or _IN_UUID.search(shape, max(start - 24, 0), start + 27))


def ibans(text: str, shape: bytes) -> list[Span]:
    spans = []
    for found in _IBAN_START.finditer(shape):
        start, head_end = found.span()
        pattern = _IBAN_REST.get(text[start : start + 2].upper())
        rest = pattern and pattern.match(text, head_end)
        if rest and int((rest[0] + text[start:head_end]).upper().translate(_AS_DIGITS)) % 97 == 1:
            spans.append((start, rest.end()))
    return spans
