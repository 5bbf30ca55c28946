"""Java's sets of characters, each written as one set in the `regex` library's version 1 syntax.

The library folds case differently from Java, so its own flag is never used: a set lists every case.
"""

import enum
from collections.abc import Iterable
from functools import cache

import regex


class Flag(enum.Flag):
    NONE = 0
    UNIX_LINES = enum.auto()
    IGNORE_CASE = enum.auto()
    COMMENTS = enum.auto()
    MULTILINE = enum.auto()
    DOTALL = enum.auto()
    UNICODE_CASE = enum.auto()
    UNICODE_CLASSES = enum.auto()


ANY = r"[\x00-\U0010ffff]"
LINE_ENDS = r"\n\r\x85\u2028\u2029"
VERTICAL_SPACE = r"\n-\r\x85\u2028\u2029"
_HORIZONTAL_SPACE = r"\t\x20\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000"
_LAST_CASED = 0x1E943

_ASCII_POSIX = {
    "ASCII": r"\x00-\x7f",
    "Alnum": "0-9A-Za-z",
    "Alpha": "A-Za-z",
    "Blank": r"\t\x20",
    "Cntrl": r"\x00-\x1f\x7f",
    "Digit": "0-9",
    "Graph": r"\x21-\x7e",
    "Lower": "a-z",
    "Print": r"\x20-\x7e",
    "Punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
    "Space": r"\t-\r\x20",
    "Upper": "A-Z",
    "XDigit": "0-9A-Fa-f",
}
_UNICODE_POSIX = {
    "ALNUM": r"\p{Alphabetic}\p{Nd}",
    "ALPHA": r"\p{Alphabetic}",
    "BLANK": r"\p{Zs}\t",
    "CNTRL": r"\p{Cc}",
    "DIGIT": r"\p{Nd}",
    "GRAPH": r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}",
    "LOWER": r"\p{Lowercase}",
    "PRINT": r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\p{Zs}",
    "PUNCT": r"\p{P}",
    "SPACE": r"\p{Z}\t-\r\x85",
    "UPPER": r"\p{Uppercase}",
    "XDIGIT": r"\p{Nd}\p{Hex_Digit}",
}
_BINARY_PROPERTIES = {
    "ALPHABETIC": r"\p{Alphabetic}",
    "ASSIGNED": r"\P{Cn}",
    "CONTROL": r"\p{Cc}",
    "IDEOGRAPHIC": r"\p{Ideographic}",
    "LETTER": r"\p{L}",
    "LOWERCASE": r"\p{Lowercase}",
    "PUNCTUATION": r"\p{P}",
    "TITLECASE": r"\p{Lt}",
    "UPPERCASE": r"\p{Uppercase}",
    "WORD": r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d",
    **dict.fromkeys(("HEXDIGIT", "HEX_DIGIT"), _UNICODE_POSIX["XDIGIT"]),
    **dict.fromkeys(("JOINCONTROL", "JOIN_CONTROL"), r"\u200c\u200d"),
    **dict.fromkeys(("NONCHARACTERCODEPOINT", "NONCHARACTER_CODE_POINT"), r"\p{Noncharacter_Code_Point}"),
    **dict.fromkeys(("WHITESPACE", "WHITE_SPACE"), _UNICODE_POSIX["SPACE"]),
    **_UNICODE_POSIX,
}
_CATEGORIES = {"C": "cfnos", "L": "lmotu", "M": "cen", "N": "dlo", "P": "cdefios", "S": "ckmo", "Z": "lps"}
_NAMED = {
    **{
        major + minor: rf"\p{{gc={major}{minor}}}"
        for major, minors in _CATEGORIES.items()
        for minor in ("", *minors)
    },
    **_ASCII_POSIX,
    "LC": r"\p{Lu}\p{Ll}\p{Lt}",
    "LD": r"\p{L}\p{Nd}",
    "L1": r"\x00-\xff",
    "all": ANY,
    "javaAlphabetic": r"\p{Alphabetic}",
    "javaDefined": r"\P{Cn}",
    "javaDigit": r"\p{Nd}",
    "javaIdeographic": r"\p{Ideographic}",
    "javaISOControl": r"\p{Cc}",
    "javaLetter": r"\p{L}",
    "javaLetterOrDigit": r"\p{L}\p{Nd}",
    "javaLowerCase": r"\p{Lowercase}",
    "javaMirrored": r"\p{Bidi_Mirrored}",
    "javaSpaceChar": r"\p{Z}",
    "javaTitleCase": r"\p{Lt}",
    "javaUpperCase": r"\p{Uppercase}",
    "javaWhitespace": r"\t-\r\x1c-\x20\u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000",
}
_IGNORING_CASE = {
    **dict.fromkeys(("a-z", "A-Z"), "A-Za-z"),
    **dict.fromkeys((_NAMED["Lu"], _NAMED["Ll"], _NAMED["Lt"]), _NAMED["LC"]),
    **dict.fromkeys((r"\p{Lowercase}", r"\p{Uppercase}", r"\p{Lt}"), r"\p{Lowercase}\p{Uppercase}\p{Lt}"),
}


def escaped(code: int) -> str:
    character = chr(code)
    return character if character.isascii() and character.isalnum() else f"\\U{code:08x}"


def complement(members: str) -> str:
    # Not [^...]: the library's optimiser merges some negated sets wrongly.
    return f"[{ANY}--[{members}]]"


def shorthand(letter: str, flags: Flag) -> str | None:
    r"""The set of `\d`, `\W` and their like."""
    unicode = Flag.UNICODE_CLASSES in flags
    members = {
        "d": _UNICODE_POSIX["DIGIT"] if unicode else _ASCII_POSIX["Digit"],
        "s": _UNICODE_POSIX["SPACE"] if unicode else _ASCII_POSIX["Space"],
        "w": _BINARY_PROPERTIES["WORD"] if unicode else "0-9A-Z_a-z",
        "h": _HORIZONTAL_SPACE,
        "v": VERTICAL_SPACE,
    }.get(letter.lower())
    if members is None:
        return None
    return f"[{members}]" if letter.islower() else complement(members)


def named(name: str, flags: Flag) -> str | None:
    r"""The set of `\p{name}`, if there is one."""
    key, equals, value = name.partition("=")
    if equals:
        match key.lower():
            case "sc" | "script":
                members = _library_property("Script", value)
            case "blk" | "block":
                members = _library_property("Block", value)
            case "gc" | "general_category":
                members = _NAMED.get(value)
            case _:
                members = None
    elif name.startswith("In"):
        members = _library_property("Block", name[2:])
    elif name.startswith("Is"):
        rest = name[2:]
        members = (
            _BINARY_PROPERTIES.get(rest.upper()) or _NAMED.get(rest) or _library_property("Script", rest)
        )
    elif Flag.UNICODE_CLASSES in flags and name.upper() in _UNICODE_POSIX:
        members = _UNICODE_POSIX[name.upper()]
    else:
        members = _NAMED.get(name)
    if members is None:
        return None
    return f"[{_IGNORING_CASE.get(members, members) if Flag.IGNORE_CASE in flags else members}]"


def _library_property(kind: str, value: str) -> str | None:
    if not regex.fullmatch(r"[A-Za-z][A-Za-z0-9_ -]{1,60}", value):
        return None
    if kind == "Block" and value.upper() == "GREEK":
        value = "Greek_and_Coptic"
    members = rf"\p{{{kind}={value}}}"
    try:
        regex.compile(members)
    except regex.error:
        return None
    return members


def single(code: int, flags: Flag) -> str:
    """A literal character, in every case that it matches."""
    others: Iterable[int] = ()
    if Flag.IGNORE_CASE | Flag.UNICODE_CASE in flags:
        if (upper := _upper(code)) != (folded := _lower(upper)):
            others = (folded, *_folding_to()[folded])
    elif Flag.IGNORE_CASE in flags:
        others = _ascii_partners(code, code)
    listed = "".join(map(escaped, others))
    return f"[{escaped(code)}{listed}]" if listed else escaped(code)


def span(first: int, last: int, flags: Flag) -> str:
    """A range of characters, in every case that it matches."""
    others: Iterable[int] = ()
    if Flag.IGNORE_CASE | Flag.UNICODE_CASE in flags:
        others = (
            code
            for code, upper, folded in _cased()
            if not first <= code <= last and (first <= upper <= last or first <= folded <= last)
        )
    elif Flag.IGNORE_CASE in flags:
        others = _ascii_partners(first, last)
    return f"[{escaped(first)}-{escaped(last)}{''.join(map(escaped, others))}]"


def _ascii_partners(first: int, last: int) -> list[int]:
    return [code ^ 0x20 for code in range(first, min(last + 1, 0x80)) if chr(code).isalpha()]


def _upper(code: int) -> int:
    """Character.toUpperCase. Where the full mapping is longer, the simple one is the title case."""
    mappings = (chr(code).upper(), chr(code).title())
    return next((ord(mapped) for mapped in mappings if len(mapped) == 1), code)


def _lower(code: int) -> int:
    return ord(chr(code).lower()[0])


@cache
def _cased() -> list[tuple[int, int, int]]:
    """Each character that has another case, with its upper case and the lower case of that."""
    codes = (code for code in range(_LAST_CASED + 1) if chr(code).upper() != chr(code).lower())
    return [(code, _upper(code), _lower(_upper(code))) for code in codes]


@cache
def _folding_to() -> dict[int, list[int]]:
    classes: dict[int, list[int]] = {}
    for code, _, folded in _cased():
        classes.setdefault(folded, []).append(code)
    return classes
