"""Splits a field's name into its words."""

import re
import unicodedata
from functools import lru_cache
from typing import TypeAlias

Words: TypeAlias = tuple[str, ...]

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@lru_cache(20_000)
def words_of(name: str) -> Words:
    """Splits a name into words: `devEUI`, `dev_eui` and `Dév-EUI 2` all give `dev` and `eui`."""
    return tuple(_WORD.findall(plain_letters(_CAMEL_HUMP.sub(" ", name))))


def plain_letters(text: str) -> str:
    """The text in lower case and without accents."""
    return re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
