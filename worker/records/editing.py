"""Sets, changes or removes the value at a field path in a record.

An object that changes is copied first, unless the caller owns it (`Assumes.OWNERSHIP`). What does not change
is returned as the same object.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from sys import intern
from typing import Any, Final

from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, NameTest, exact_twin
from worker.records.paths import FieldPath, Part
from worker.records.values import Record, Value

_REMOVED: Final = object()  # Returned in place of a field's new value, to remove the field.


class Creates(IntEnum):
    """What an edit makes where its path is not there."""

    NOTHING = 0
    MISSING = 1  # The field and its missing parents. A null parent stays null.
    MISSING_OR_NULL = 2  # For a value that is being moved, and would otherwise be lost.


class Assumes(IntEnum):
    """What an edit may take for granted, to save work."""

    NOTHING = 0
    SPELLING = 1  # The record spells the path's names as the path does.
    OWNERSHIP = 2  # As SPELLING, and nothing else holds the objects on the path, so they change in place.


class RecordFunction:
    """A function of a record. Compiled code calls it directly, which it cannot do with a `Callable`."""

    def apply(self, record: Value, passed: Any, /) -> Value:
        raise NotImplementedError


class Calling(RecordFunction):
    """Wraps any `Callable` as a record function."""

    def __init__(self, function: Callable[[Value, Any], Value]) -> None:
        self._function = function

    def apply(self, record: Value, passed: Any) -> Value:
        return self._function(record, passed)


class Edit(RecordFunction):
    """One link of a chain that follows a path. The last link gives the new value."""

    # Whether the edit reads the record, where it must not see its own changes to other elements of an array.
    reads_record = False

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        """Returns the new value for `node`, which lies in `parent`. `passed` comes from `apply`'s caller."""
        raise NotImplementedError

    def apply(self, record: Value, passed: Any) -> Value:
        return self.edit(record, None, record, passed)


def edit_at(
    parts: Sequence[Part],
    case_sensitive: bool,
    change: Edit,
    creates: Creates,
    assumes: Assumes,
    twins: bool = False,
) -> Edit:
    """Applies `change` at a path, in every element of an array.

    Of fields whose names differ only in letter case, it takes the one that is spelled exactly or, with
    `twins`, all of them.
    """
    chain = copying = change
    for part in reversed(parts):
        if isinstance(part, int) or part == EVERY_FIELD:
            creates = Creates.NOTHING  # Neither can be made up, so neither can anything above one.
        if isinstance(part, int):
            chain = copying = _ElementEdit(part, copying)
            continue
        spellings = None if assumes else NameTest.equal_to(part, case_sensitive)
        is_parent = chain is not change
        takes_all = twins or part == EVERY_FIELD
        copying = _FieldEdit(part, spellings, takes_all, copying, creates, is_parent, in_place=False)
        in_place = _FieldEdit(part, spellings, takes_all, chain, creates, is_parent, in_place=True)
        if change.reads_record:
            in_place.in_arrays = copying
        chain = in_place if assumes is Assumes.OWNERSHIP else copying
    return chain


def editor(
    parts: Sequence[Part],
    case_sensitive: bool,
    change: Callable[[Value, Value, Any], Value],
    creates: Creates,
    assumes: Assumes = Assumes.NOTHING,
    twins: bool = False,
) -> Callable[[Value, Any], Value]:
    """Like `edit_at`, for a function of the value, its parent object and what the caller passes along."""
    return edit_at(parts, case_sensitive, Call(change), creates, assumes, twins).apply


def setter(parts: Sequence[Part], case_sensitive: bool) -> Callable[[Value, Value], Value]:
    """Returns a function that puts a value at a path, and creates any parents that are missing or null."""
    return edit_at(parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, Assumes.NOTHING).apply


def common_depth(paths: Sequence[FieldPath], case_sensitive: bool) -> int:
    """How many parts lead to the innermost object that holds all the paths."""
    folded = [path.folded(case_sensitive) for path in paths]
    return max(
        depth
        for depth in range(min(map(len, folded)))
        if all(parts[:depth] == folded[0][:depth] and isinstance(parts[depth], str) for parts in folded)
    )


def in_common_parent(
    paths: Sequence[FieldPath],
    case_sensitive: bool,
    build: Callable[[list[FieldPath]], Callable[[Value, Any], Value]],
    assumes: Assumes = Assumes.NOTHING,
    twins: bool = False,
) -> RecordFunction:
    """Edits the innermost object that holds all the paths, once for each element if it lies in an array.

    `build` gets the paths as they read from that object.
    """
    depth = common_depth(paths, case_sensitive)
    edit = build([FieldPath(path.parts[depth:]) for path in paths])
    if not depth:
        return Calling(edit)
    return edit_at(paths[0].parts[:depth], case_sensitive, _EachObject(edit), Creates.NOTHING, assumes, twins)


def emptied(fields: Record) -> Record:
    """An object without fields, which remembers what this one does for its format."""
    if type(fields) is dict:
        return {}
    empty = fields.copy()
    empty.clear()
    return empty


def with_elements(array: list[Value], elements: list[Value]) -> list[Value]:
    """Returns `array` itself if it holds just these elements, or else a copy that holds them."""
    if len(array) == len(elements):
        for index in range(len(array)):
            if array[index] is not elements[index]:
                break
        else:
            return array
    if type(array) is list:
        return elements
    array = array.copy()
    array[:] = elements
    return array


class Put(Edit):
    """Replaces a value with the one that the caller passes along."""

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        return passed


class Remove(Edit):
    """Takes the field out of its object, or the element out of its array."""

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        return _REMOVED


class Call(Edit):
    """Gives what a function makes of the value, the object that holds it and what the caller passes along."""

    def __init__(self, change: Callable[[Value, Value, Any], Value]) -> None:
        self._change = change

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        return self._change(node, parent, passed)


class _EachObject(Edit):
    def __init__(self, change: Callable[[Value, Any], Value]) -> None:
        self._change = change

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        if isinstance(node, list):
            return with_elements(node, [self.edit(element, parent, record, passed) for element in node])
        return self._change(node, passed) if isinstance(node, dict) else node


class _ElementEdit(Edit):
    def __init__(self, index: int, inner: Edit) -> None:
        self._index = index
        self._inner = inner

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        if not isinstance(node, list) or self._index >= len(node):
            return node
        elements = list(node)
        elements[self._index] = self._inner.edit(node[self._index], parent, record, passed)
        if elements[self._index] is _REMOVED:
            del elements[self._index]
        return with_elements(node, elements)


class _FieldEdit(Edit):
    def __init__(
        self,
        name: str,
        spellings: NameTest | None,
        takes_all: bool,
        inner: Edit,
        creates: Creates,
        is_parent: bool,
        in_place: bool,
    ) -> None:
        self._name = intern(str(name))
        self._spellings = spellings
        self._takes_all = takes_all
        self._inner = inner
        self._creates = creates is not Creates.NOTHING
        self._replaces_null = creates is Creates.MISSING_OR_NULL
        self._is_parent = is_parent
        self._in_place = in_place
        self.in_arrays: Edit | None = None  # The edit for an array's elements, if that is not this edit.

    def edit(self, node: Value, parent: Value, record: Value, passed: Any) -> Value:
        if isinstance(node, dict):
            if self._spellings is None:
                if (old := node.get(self._name, _REMOVED)) is not _REMOVED:
                    return self._edit_field(node, node, self._name, old, record, passed)
            elif found := self._spellings.among(node):
                if len(found) > 1 and not self._takes_all:
                    found = [exact_twin(self._name, found)]
                edited = node
                for name in found:
                    edited = self._edit_field(node, edited, name, node[name], record, passed)
                return edited
            if not self._creates:
                return node
            value = self._inner.edit({} if self._is_parent else None, node, record, passed)
            edited = node if self._in_place else node.copy()
            edited[self._name] = value
            return edited
        if isinstance(node, list):
            element_edit = self.in_arrays or self
            return with_elements(
                node, [element_edit.edit(element, parent, record, passed) for element in node]
            )
        if node is None:
            return self.edit({}, parent, record, passed) if self._replaces_null else None
        if self._creates:
            problem = f"{self._name!r} cannot be added to a value that is not an object"
            raise RecordError("NOT_AN_OBJECT", problem)
        return node

    def _edit_field(
        self,
        fields: dict[str, Value],
        edited: dict[str, Value],
        name: str,
        old: Value,
        record: Value,
        passed: Any,
    ) -> dict[str, Value]:
        new = self._inner.edit(old, fields, record, passed)
        if new is not old:
            if edited is fields and not self._in_place:
                edited = fields.copy()
            if new is _REMOVED:
                del edited[name]
            else:
                edited[name] = new
        return edited
