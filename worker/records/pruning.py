"""Removes from a record the fields that a list of paths or a pattern selects, or all the other fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Final, Self

from worker.records.editing import RecordFunction, emptied, with_elements
from worker.records.names import EVERY_FIELD, NameTest, fold
from worker.records.paths import Part
from worker.records.values import Packed, Value

_NOTHING_KEPT: Final = object()


@dataclass(frozen=True, slots=True)
class Listed:
    """The rest of a listed path at some depth, and the function to call when the path finds its field."""

    parts: tuple[Part, ...]
    found: Callable[[], None]


class _Level:
    """A selection as it applies to one object or array of a record."""

    _children: dict[Part, Self]
    _any_element: Self
    _any_child: Self | None

    def __init__(
        self: Self,
        paths: Sequence[Listed],
        pattern: Callable[[str], bool] | None,
        nested: bool,
        case_sensitive: bool,
    ) -> None:
        self._paths = paths
        self._pattern = pattern
        self._nested = nested and pattern is not None
        self._case_sensitive = case_sensitive
        self._listed = NameTest(self._is_listed)
        self._last_parts = {path.parts[0] for path in paths if len(path.parts) == 1}

        by_name = [path for path in paths if isinstance(path.parts[0], str)]
        self._children = {
            head: self._below(self._after(head) + (by_name if isinstance(head, int) else []))
            for head in {path.parts[0] for path in paths if len(path.parts) > 1}
        }
        self._any_element = self if len(by_name) == len(paths) else self._below(by_name)
        self._any_child = self._children.get(EVERY_FIELD)
        if self._nested and not self._any_child:
            self._any_child = self._below([]) if paths else self

    def _after(self, head: Part) -> list[Listed]:
        return [
            Listed(path.parts[1:], path.found) for path in self._starting_with(head) if len(path.parts) > 1
        ]

    def _starting_with(self, head: Part) -> list[Listed]:
        heads = (head, EVERY_FIELD) if isinstance(head, str) else (head,)
        return [path for path in self._paths if path.parts[0] in heads]

    def _below(self, paths: list[Listed]) -> Self:
        return type(self)(paths, self._pattern if self._nested else None, self._nested, self._case_sensitive)

    def _ends_at(self, part: Part) -> bool:
        ending = [path for path in self._starting_with(part) if len(path.parts) == 1]
        for path in ending:
            path.found()
        return bool(ending)

    def _is_listed(self, name: str) -> bool:
        # Both are asked, so that each learns that it has matched.
        by_path = self._ends_at(fold(name, self._case_sensitive))
        return (self._pattern is not None and self._pattern(name)) or by_path

    def _child(self, name: str) -> Self | None:
        return self._children.get(fold(name, self._case_sensitive))


class Removal(_Level):
    """Removes the listed fields."""

    def apply(self, node: Value) -> Value:
        return self._apply_to_array(node) if isinstance(node, list) else self._apply_to_object(node)

    def _apply_to_object(self, node: dict[str, Value]) -> dict[str, Value]:
        pruned = node
        if listed := self._listed.among(node):
            pruned = node.copy()
            for name in listed:
                del pruned[name]
        if self._children or self._nested:
            for name, old in pruned.items():
                if isinstance(old, (dict, list)):
                    level = (self._children and self._child(name)) or self._any_child
                    if level and (new := level.apply(old)) is not old:
                        if pruned is node:
                            pruned = node.copy()
                        pruned[name] = new
        return pruned

    def _apply_to_array(self, array: list[Value]) -> list[Value]:
        if self._any_element is self:
            for element in array:
                if isinstance(element, (dict, list)):
                    break
            else:
                return array
        elements = [
            self._children.get(index, self._any_element).apply(element)
            if isinstance(element, (dict, list))
            else element
            for index, element in enumerate(array)
            if self._any_element is self or not self._ends_at(index)
        ]
        return with_elements(array, elements)


class Retention(_Level):
    """Removes all but the listed fields."""

    def apply(self, record: Value) -> Value:
        kept = self._keep(record)
        return {} if kept is _NOTHING_KEPT else kept

    def _keep(self, node: Value) -> Value:
        """Returns what is kept of a value, or _NOTHING_KEPT.

        A parent that a path names stays, even if empty or null. Any other parent needs a kept field in it.
        """
        if isinstance(node, dict):
            kept: Value = self._keep_fields(node)
        elif isinstance(node, list):
            kept = self._keep_elements(node)
        else:
            return None if node is None and self._paths else _NOTHING_KEPT
        return kept if kept or self._paths else _NOTHING_KEPT

    def _keep_fields(self, node: dict[str, Value]) -> dict[str, Value]:
        listed = self._listed.among(node)
        if len(listed) == len(node):
            return node
        kept = emptied(node)
        for name, value in node.items():
            if name in listed:
                kept[name] = value
            elif value is None or isinstance(value, (dict, list)):
                level = (self._children and self._child(name)) or self._any_child
                if level and (rest := level._keep(value)) is not _NOTHING_KEPT:
                    kept[name] = rest
        return kept

    def _keep_elements(self, array: list[Value]) -> list[Value]:
        elements = [
            element if self._ends_at(index) else self._children.get(index, self._any_element)._keep(element)
            for index, element in enumerate(array)
        ]
        return with_elements(array, [element for element in elements if element is not _NOTHING_KEPT])


class Pruning(RecordFunction):
    """Either of those two, in the form that the engine calls directly."""

    def __init__(self, side: Removal | Retention) -> None:
        self._side = side

    def apply(self, record: Value, passed: Any) -> Value:
        return self._side.apply(record)


class ObjectSearch(_Level):
    """Calls `found` for each listed path that leads to an object, or to an array with one in it."""

    def search(self, node: Value) -> None:
        if isinstance(node, dict):
            for name, value in node.items():
                if isinstance(value, (dict, list, Packed)):
                    head = fold(name, self._case_sensitive)
                    self._search_at(head, value, self._children.get(head) or self._any_child)
        elif isinstance(node, list):
            for index, element in enumerate(node):
                if isinstance(element, (dict, list, Packed)):
                    self._search_at(index, element, self._children.get(index, self._any_element))

    def _search_at(self, part: Part, value: Value, below: "ObjectSearch | None") -> None:
        if (part in self._last_parts or EVERY_FIELD in self._last_parts) and _holds_object(value):
            self._ends_at(part)
        if below is not None:
            below.search(value)


def _holds_object(value: Value) -> bool:
    if isinstance(value, list):
        return any(_holds_object(element) for element in value)
    return isinstance(value, (dict, Packed))
