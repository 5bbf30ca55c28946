"""Reads the value at a field path, through a chain of getters with one for each part of the path."""

from collections.abc import Sequence
from sys import intern
from typing import Final

from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, NameTest, exact_twin
from worker.records.values import Value

# What stands for a field that is not there, where that differs from null.
MISSING: Final = object()


class Getter:
    """One link of a chain that reads a path. This base class is the last link, and returns its input."""

    def get(self, node: Value) -> Value:
        return node

    def is_absent(self, node: Value) -> bool:
        """Whether the field is absent, from even one element of an array. Inside a null it counts as null."""
        return False


def getter(parts: Sequence[str | int], case_sensitive: bool, *, strict: bool, twins: bool = False) -> Getter:
    """Builds the chain of getters for a path.

    If `strict`, a missing field is null and a field of a scalar is an error. Otherwise both are MISSING. With
    `twins`, fields whose names differ only in letter case give an array of all their values.
    """
    chain = Getter()
    missing = None if strict else MISSING
    for part in reversed(parts):
        if isinstance(part, int):
            chain = _ElementGetter(part, chain, missing)
        elif part == EVERY_FIELD:
            chain = _EveryFieldGetter(chain, missing)
        elif twins:
            chain = _TwinsGetter(part, case_sensitive, chain, missing)
        else:
            chain = _FieldGetter(part, case_sensitive, chain, missing)
    return chain


class _ElementGetter(Getter):
    def __init__(self, index: int, rest: Getter, missing: object) -> None:
        self._index = index
        self._rest = rest
        self._missing = missing

    def get(self, node: Value) -> Value:
        is_there = isinstance(node, list) and self._index < len(node)
        return self._rest.get(node[self._index]) if is_there else self._missing

    def is_absent(self, node: Value) -> bool:
        if isinstance(node, list) and self._index < len(node):
            return self._rest.is_absent(node[self._index])
        return node is not None


class _EveryFieldGetter(Getter):
    def __init__(self, rest: Getter, missing: object) -> None:
        self._rest = rest
        self._missing = missing

    def get(self, node: Value) -> Value:
        if isinstance(node, list):
            found = [self.get(element) for element in node]
        elif isinstance(node, dict):
            found = [self._rest.get(value) for value in node.values()]
        else:
            return self._missing
        return [value for value in found if value is not MISSING] or self._missing

    def is_absent(self, node: Value) -> bool:
        if isinstance(node, dict):
            return bool(node) and all(self._rest.is_absent(value) for value in node.values())
        return any(self.is_absent(item) for item in node) if isinstance(node, list) else node is not None


class _FieldGetter(Getter):
    def __init__(self, name: str, case_sensitive: bool, rest: Getter, missing: object) -> None:
        self._name = intern(str(name))
        self._spellings = NameTest.equal_to(name, case_sensitive)
        self._rest = None if type(rest) is Getter else rest
        self._missing = missing

    def get(self, node: Value) -> Value:
        if isinstance(node, dict):
            value = node.get(self._name, MISSING)
            if value is MISSING and (value := self._spelled_otherwise(node)) is MISSING:
                return self._missing
            return value if self._rest is None else self._rest.get(value)
        if isinstance(node, list):
            values = node.copy()
            values[:] = [None if (value := self.get(element)) is MISSING else value for element in node]
            return values
        if self._missing is None and node is not None:
            problem = f"{self._name!r} is read from a value that is not an object"
            raise RecordError("INVALID_EXTRACT_BASE_FIELD_TYPE", problem)
        return self._missing

    def is_absent(self, node: Value) -> bool:
        if isinstance(node, dict):
            rest = self._rest or Getter()
            return all(rest.is_absent(node[name]) for name in self._spellings.among(node))
        return any(self.is_absent(item) for item in node) if isinstance(node, list) else node is not None

    def _spelled_otherwise(self, fields: dict[str, Value]) -> Value:
        found = self._spellings.among(fields)
        if len(found) > 1:
            return fields[exact_twin(self._name, found)]
        return fields[found[0]] if found else MISSING


class _TwinsGetter(_FieldGetter):
    def get(self, node: Value) -> Value:
        if not isinstance(node, dict) or len(names := self._spellings.among(node)) < 2:
            return super().get(node)
        rest = self._rest or Getter()
        found = [rest.get(value) for name, value in node.items() if name in names]
        return [value for value in found if value is not MISSING] or self._missing
