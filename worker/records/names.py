"""Which of an object's field names a rule means."""

import unicodedata
from collections.abc import Callable, Collection
from typing import Final

# In place of a name: every field of an object. A path spells it `*`.
EVERY_FIELD: Final = "\0*"

# Records can bring ever-new names, so what is remembered of them is bounded, in characters.
_MEMORY = 200_000
_OVERHEAD = 20


def fold(name: str, case_sensitive: bool) -> str:
    """The form in which two names are compared."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name)  # An accent may be a character of its own.
    return name if case_sensitive else name.lower()


class NameTest:
    """Tests each name once. After that, an object costs two set operations however wide it is."""

    __slots__ = ("_hits", "_remembered", "_seen", "_test")

    def __init__(self, test: Callable[[str], bool]) -> None:
        self._test = test
        self._seen: set[str] = set()
        self._hits: set[str] = set()
        self._remembered = 0

    @classmethod
    def equal_to(cls, name: str, case_sensitive: bool) -> "NameTest":
        wanted = fold(name, case_sensitive)
        return cls(lambda candidate: name == EVERY_FIELD or fold(candidate, case_sensitive) == wanted)

    def among(self, fields: dict[str, object]) -> Collection[str]:
        if not self._seen.issuperset(fields):
            self._learn(fields)
        if len(hits := self._hits) == 1:
            for name in hits:
                return hits if name in fields else ()
        return fields.keys() & hits if hits else ()

    def _learn(self, fields: dict[str, object]) -> None:
        if self._remembered > _MEMORY:
            self._seen, self._hits, self._remembered = set(), set(), 0
        for name in fields.keys() - self._seen:
            if self._test(name):
                self._hits.add(name)
            self._seen.add(name)
            self._remembered += len(name) + _OVERHEAD
