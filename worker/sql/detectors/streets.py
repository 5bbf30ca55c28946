"""Postal addresses: a number beside a word for a street, and the flat, town and postcode that follow.

Every pattern is tried only at a number and has a bounded length, so the time is linear.
"""

import re

import regex

from worker.sql.detectors.shape import Span

_NAME = r"\p{Lu}[\p{L}\p{M}'\u2019-]{0,30}\.?"
_PARTICLE = r"(?:d[aeiou]s?|de[lnr]|de[il]la|degli|l[aeo]s?|van|von|el|al|e|y)"
_NAMES = rf"(?:{_PARTICLE} ){{0,2}}(?:[dl]')?{_NAME}(?: (?:{_PARTICLE} ){{0,2}}(?:[dl]')?{_NAME}){{0,4}}"
_LOWER_WORD = (
    r"(?!(?:the|an?|of|on|in|to|at|by|for|and|or|from|per|is|down|up|minutes?|miles?|km)\b)\p{L}{2,20}"
)
_NUMBER = r"\d{1,5}[A-Za-z]?(?:[/-]\d{1,4}[A-Za-z]?)?(?!\w)"
_GAP = r"(?:,? |,?\r?\n[\s>,]{0,8})"

# As in `12 Mill Road`.
_AFTER_NAME = (
    "Street|St|Road|Rd|Avenue|Ave|Av|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Place|Pl|Square|Sq|Terrace|Way|"
    "Close|Crescent|Circle|Highway|Hwy|Parkway|Pkwy|Trail|Gardens|Grove|Row|Mews|Walk|Alley|Plaza|Loop|Pike|"
    "Parade|Quay|Heights|Hill|Ridge|Crossing|Broadway|Str"
)
# As in `12 rue Cler` and `Via Roma 12`.
_BEFORE_NAME = (
    r"(?:(?i:rue|avenue|avenida|avda\.?|av\.|boulevard|chemin|impasse|allée|quai|rua|travessa|praça|alameda|"
    r"calle|carrer|carrera|paseo|viale|piazza|vicolo|strada|ulica|ul\.|aleja|λεωφόρος|οδός|улица|ул\.|jalan)|"
    r"Via|Corso|Plaza|Camino|Largo|Av|C/)"
)
# As in `Hauptstraße 12` and `Váci utca 12`.
_ENDINGS = (
    r"stra(?:ss|ß)e|str\.?|gasse|weg|platz|allee|damm|ufer|straat|laan|plein|gracht|kade|dreef|gatan|vägen|"
    r"gränd|gade|vej|veien|vegen|gata|stien|katu|ntie|kuja|polku|braut|stræti|vegur"
)
_OWN_WORDS = (
    r"[Ss]tra(?:ss|ß)e|[Ss]tr\.?|Gasse|Weg|Platz|Allee|utca|útja|út|u\.|tér|körút|krt\.|rkp\.|vei|tee"
)
_UNIT_WORD = r"(?i:apt\.?|apartment|suite|ste\.|flat|unit|floor)"
_UNIT = rf"(?:{_UNIT_WORD} #?|#)(?:{_NUMBER}|[A-Z]\d{{0,3}}\b)"
_POSTCODE = (
    r"(?:\d{4} ?[A-Z]{2}|\d{4,6}(?:-\d{3,4})?|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]|\d\d-\d{3})(?![\w-])"
)
_PLACE = r"\p{Lu}[\p{L}\p{M}'-]{1,30}+(?!:)"

_FROM_NUMBER = regex.compile(
    rf"""{_NUMBER},?[ ](?:
      (?:(?:{_NAME}|\d{{1,3}}(?:st|nd|rd|th))[ ]){{1,4}}(?:{_AFTER_NAME}|{_AFTER_NAME.upper()})\b
        (?:[ ][NS]?[EW]?\b(?<![ ]))?
    | (?:{_LOWER_WORD}[ ]){{1,2}}(?:street|road|avenue|boulevard|st|rd|ave|blvd)\b
    | {_BEFORE_NAME}[ ]{_NAMES.replace(" ", "[ ]")}(?<!\.)(?:[ ]{_NUMBER})?
    | (?:rue|avenue|boulevard|chemin)[ ](?:{_PARTICLE}[ ]){{0,2}}{_LOWER_WORD}
    )""",
    regex.VERBOSE,
)
# These two read backwards from a number.
_UP_TO_NUMBER = regex.compile(
    rf"(?r)(?<!\w)(?:[\p{{L}}-]{{3,30}}(?:{_ENDINGS})|(?:{_NAME} ){{1,2}}(?:{_OWN_WORDS})"
    rf"|{_BEFORE_NAME} {_NAMES},?"
    r"|(?i:p\.? ?o\.? box|postfach|postbus|apt\.)|Suite) "
)
_INTRODUCTION = regex.compile(
    r"(?ri)(?:\baddress(?: is| to)?|\b(?:live[sd]?|living|located|resides?) (?:at|on)):?\s{1,8}"
)
# A street without a word that shows it, as in `Kaevu 94`. It counts only where more points to an address.
_ANY_STREET = regex.compile(
    rf"(?:{_NUMBER} ){{1,2}}{_NAMES}(?<!\.)(?: \p{{Ll}}{{2,10}}\.?(?= \d))?(?: {_NUMBER})?"
)
_MORE_ADDRESS = regex.compile(
    rf"\.?{_GAP}{_UNIT_WORD} \d"
    rf"|(?<=\d)(?:\n[\s>,]{{0,8}}{_PLACE}(?: {_PLACE})?){{1,3}}\s{{1,3}}\d{{5}}\b"
)
_NUMBER_BEFORE = regex.compile(r"(?r)(?<![\w.:/-])\d{1,5} ")
_REST = regex.compile(
    rf"(?:\.?{_GAP}{_UNIT})?"
    rf"(?:(?:\.(?=,))?(?:{_GAP}{_PLACE}){{1,7}}{_GAP}{_POSTCODE}"
    rf"|{_GAP}{_POSTCODE} {_PLACE}|(?:(?:, |,?\n[ >]{{0,4}}){_PLACE}(?: {_PLACE})?){{1,2}})?"
)
_MILITARY = re.compile(
    r"(?i)\b(?:(?:psc|unit) \d{1,5},? box \d{1,5}|us(?:s|ns|nv|cgc) \w{1,30})[\s,]{1,4}[adf]po a[aep] \d{5}"
)
_WORD_ENDS = (b"a ", b"? ", b". ", b", ")
_NUMBER_SHAPE = re.compile(rb"0(?<![0a.:/=+-]0)0{0,4}+a?(?:[/-]0{1,4}+a?)?(?![0a:/%]|[.-]0)")


def streets(text: str, shape: bytes) -> list[Span]:
    spans = [found.span() for found in _MILITARY.finditer(text)] if b"aaa aa 00000" in shape else []
    position = 0
    while number := _NUMBER_SHAPE.search(shape, position):
        if street := _street(text, shape, *number.span()):
            start, end = street
            before, rest = _NUMBER_BEFORE.match(text, 0, start), _REST.match(text, end)
            position = rest.end() if rest else end
            spans.append((before.start() if before else start, position))
        else:
            position = number.end()
    return spans


def _street(text: str, shape: bytes, start: int, end: int) -> Span | None:
    """The street to which the number between these positions belongs."""
    if shape.endswith(_WORD_ENDS, 0, start) and (found := _UP_TO_NUMBER.match(text, 0, start)):
        return found.start(), end
    if not shape.startswith((b" ", b", "), end):
        return None
    if found := _FROM_NUMBER.match(text, start):
        return found.span()
    found = _ANY_STREET.match(text, start)
    if found and (_MORE_ADDRESS.match(text, found.end()) or _INTRODUCTION.match(text, 0, start)):
        return found.span()
    return None
