"""Changing the value at a path. What changes is copied; what does not is returned as the same object."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, TypeAlias

from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, NameTest
from worker.records.paths import FieldPath, Part
from worker.records.values import Value

# From a value, the object that holds it and whatever the caller passes along, to the value in its place.
Edit: TypeAlias = Callable[[Value, Value, Any], Value]


class Creates(IntEnum):
    """What an edit makes where its path is not there."""

    NOTHING = 0
    MISSING = 1  # The field and its missing parents. A null parent stays null.
    MISSING_OR_NULL = 2  # For a value that is being moved, and would otherwise be lost.


def editor(
    parts: Sequence[Part], case_sensitive: bool, change: Edit, creates: Creates
) -> Callable[[Value, Any], Value]:
    """Applies `change` at a path: to every spelling of each name, and in every element of an array."""
    edit = change
    for part in reversed(parts):
        if isinstance(part, int) or part == EVERY_FIELD:
            creates = Creates.NOTHING  # Neither can be made up, so neither can anything above one.
        if isinstance(part, int):
            edit = _element_editor(part, edit)
        else:
            spellings = NameTest.equal_to(part, case_sensitive)
            edit = _field_editor(spellings, part, edit, creates, is_parent=edit is not change)
    return lambda record, passed: edit(record, None, passed)


def setter(parts: Sequence[Part], case_sensitive: bool) -> Callable[[Value, Value], Value]:
    """Puts a value at a path, creating whatever it takes."""
    return editor(parts, case_sensitive, lambda old, parent, value: value, Creates.MISSING_OR_NULL)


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
) -> Callable[[Value, Any], Value]:
    """Edits the innermost object that holds all the paths, once for each element if it lies in an array.

    `build` gets the paths as they read from that object.
    """
    depth = common_depth(paths, case_sensitive)
    edit = build([FieldPath(path.parts[depth:]) for path in paths])
    if not depth:
        return edit

    def edit_objects(node: Value, parent: Value, passed: Any) -> Value:
        if isinstance(node, list):
            return with_elements(node, [edit_objects(element, parent, passed) for element in node])
        return edit(node, passed) if isinstance(node, dict) else node

    return editor(paths[0].parts[:depth], case_sensitive, edit_objects, Creates.NOTHING)


def with_elements(array: list[Value], elements: list[Value]) -> list[Value]:
    """The array itself if these are its elements, else a copy that holds them."""
    if len(array) == len(elements) and all(old is new for old, new in zip(array, elements, strict=True)):
        return array
    array = array.copy()
    array[:] = elements
    return array


def _element_editor(index: int, inner: Edit) -> Edit:
    def edit(node: Value, parent: Value, passed: Any) -> Value:
        if not isinstance(node, list) or index >= len(node):
            return node
        return with_elements(node, [*node[:index], inner(node[index], parent, passed), *node[index + 1 :]])

    return edit


def _field_editor(spellings: NameTest, name: str, inner: Edit, creates: Creates, is_parent: bool) -> Edit:
    creating = creates is not Creates.NOTHING

    def edit(node: Value, parent: Value, passed: Any) -> Value:
        if isinstance(node, dict):
            edited = node
            found = spellings.among(node)
            for spelling in found:
                old = node[spelling]
                if (new := inner(old, node, passed)) is not old:
                    if edited is node:
                        edited = node.copy()
                    edited[spelling] = new
            if creating and not found:
                edited = node.copy()
                edited[name] = inner({} if is_parent else None, node, passed)
            return edited
        if isinstance(node, list):
            return with_elements(node, [edit(element, parent, passed) for element in node])
        if node is None:
            return edit({}, parent, passed) if creates is Creates.MISSING_OR_NULL else None
        if creating:
            raise RecordError("NOT_AN_OBJECT", f"{name!r} cannot be added to a value that is not an object")
        return node

    return edit
