"""Matches the field names in a rule against those of a record, whatever their letter case."""

import unicodedata
from collections.abc import Callable
from typing import Final

from worker.records.errors import RecordError

# In place of a name: every field of an object. A path spells it `*`.
EVERY_FIELD: Final = "\0*"

# Records can bring ever-new names, so what is remembered of them is bounded, in characters.
_MEMORY: Final = 200_000
_OVERHEAD: Final = 20
_FEW: Final = 12


def fold(name: str, case_sensitive: bool) -> str:
    """The form in which two names are compared."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name)  # An accent may be a character of its own.
    return name if case_sensitive else name.lower()


def without_separators(name: str) -> str:
    """The form that `userId`, `user_id` and `User-ID` share."""
    return fold(name, False).replace("_", "").replace("-", "").replace(" ", "").replace(".", "")


def differ_in_separators(name: str, other: str) -> bool:
    """Whether two names are one but for their separators. Letter case alone makes no such difference."""
    return without_separators(name) == without_separators(other) and fold(name, False) != fold(other, False)


def exact_twin(name: str, twins: list[str]) -> str:
    """Picks the exact spelling from names that differ only in letter case. Raises RecordError if absent."""
    if name not in twins:
        raise RecordError(
            "AMBIGUOUS_REFERENCE",
            f"several fields differ from {name!r} only in letter case; spell one of them exactly",
        )
    return name


class NameTest:
    """Finds an object's field names that pass a test, and remembers each name's result to stay quick."""

    def __init__(self, test: Callable[[str], bool]) -> None:
        self._test = test
        self._seen: set[str] = set()
        self._hits: list[str] = []
        self._hit_set: set[str] = set()
        self._remembered = 0

    @classmethod
    def equal_to(cls, name: str, case_sensitive: bool) -> "NameTest":
        wanted = fold(name, case_sensitive)
        return cls(lambda candidate: name == EVERY_FIELD or fold(candidate, case_sensitive) == wanted)

    def among(self, fields: dict[str, object]) -> list[str]:
        if not self._seen.issuperset(fields):
            self._learn(fields)
        if len(self._hits) > _FEW:
            return [name for name in fields if name in self._hit_set]
        found = []
        for name in self._hits:  # A comprehension is a function call of its own.
            if name in fields:
                found.append(name)
        return found

    def passes(self, name: str) -> bool:
        if name not in self._seen:
            self._learn({name: None})
        return name in self._hit_set

    def _learn(self, fields: dict[str, object]) -> None:
        if self._remembered > _MEMORY:
            self._seen, self._hits, self._hit_set, self._remembered = set(), [], set(), 0
        for name in [name for name in fields if name not in self._seen]:
            if self._test(name):
                self._hits.append(name)
                self._hit_set.add(name)
            self._seen.add(name)
            self._remembered += len(name) + _OVERHEAD
