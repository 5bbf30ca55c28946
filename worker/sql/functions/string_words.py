"""Strings: their words, their quoted form, and how alike two of them are."""

from typing import Annotated

import regex

from worker.records.types import STRING, ArrayType
from worker.sql.declare import Double, Family, OrNull, String
from worker.sql.limits import limit_exceeded, reserve_elements

family = Family("Strings")

_LONGEST_COMPARED = 10_000
_SENTENCE_END = regex.compile(r"""[!?][!?.)\]"']*\s*|\.[.)\]"']*\s+(?=[("'\[]*[\p{Lu}\p{Lo}])|\u2029""")
_WORD = regex.compile(
    r"""(?:[\p{L}\p{M}]+(?:[-_'".][\p{L}\p{M}]+)*|(?<![\p{Sc}#][\p{N}.,]*)\p{N}+(?:[.,'"]\p{N}+)*)+(?:(?<=\p{N})[%&¢‰])?"""
)


@family.function()
def jaro_winkler_similarity(first: String, second: String) -> Double:
    """How alike two texts are, from 0 to 1. A shared beginning counts for more.

    round(jaro_winkler_similarity('MARTHA', 'MARHTA'), 2) => 0.96
    """
    if max(len(first), len(second)) > _LONGEST_COMPARED:
        raise limit_exceeded(f"'jaro_winkler_similarity' takes at most {_LONGEST_COMPARED:,} characters")
    if first == second:
        return 1.0
    shorter, longer = sorted((first, second), key=len)
    reach = max(len(longer) // 2 - 1, 0)
    next_free: dict[str, int] = {}
    places = []
    for index, character in enumerate(shorter):
        place = longer.find(character, max(index - reach, next_free.get(character, 0)), index + reach + 1)
        if place >= 0:
            places.append(place)
            next_free[character] = place + 1
    if not (matches := len(places)):
        return 0.0
    swaps = sum(longer[one] != longer[other] for one, other in zip(places, sorted(places), strict=True))
    jaro = (matches / len(first) + matches / len(second) + (matches - swaps / 2) / matches) / 3
    prefix = sum(first[:length] == second[:length] for length in range(1, min(len(shorter), 4) + 1))
    return jaro if jaro < 0.7 else jaro + 0.1 * prefix * (1 - jaro)


@family.function(spends=True)
def sentences(
    text: String, language: OrNull[String] = "", country: OrNull[String] = ""
) -> Annotated[list[list[str]], ArrayType(ArrayType(STRING))]:
    """The words of each sentence, by the rules for English whatever the language.

    sentences('Hi there! Good morning.') => [["Hi","there"],["Good","morning"]]
    """
    reserve_elements(len(text) // 2)
    parts = _SENTENCE_END.split(text)
    return [_WORD.findall(part) for part in (parts if parts[-1] else parts[:-1])]


@family.function()
def quote(text: String) -> String:
    """The text in single quotes, with a backslash before each one in it.

    quote('a') => "'a'"
    """
    return "'" + text.replace("'", "\\'") + "'"
