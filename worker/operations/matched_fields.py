"""Changes every field whose own name a pattern matches, at any depth. Written for mypyc."""

from collections.abc import Sequence
from typing import Any, final

from worker.operations.effects import NamePattern
from worker.operations.rule import Rule
from worker.operations.scope import Scope
from worker.records.editing import Edit, with_elements
from worker.records.names import EVERY_FIELD, NameTest, fold
from worker.records.paths import FieldPath, Part
from worker.records.values import Record, Value


@final
class MatchedFields:
    """A matched field is changed as a whole. Those at the `named` paths are left to their own rules."""

    def __init__(
        self,
        patterns: Sequence[tuple[NamePattern, Rule]],
        named: Sequence[FieldPath],
        change: Edit,
        case_sensitive: bool,
    ) -> None:
        self._patterns = patterns
        self._named = [path.folded(case_sensitive) for path in named]
        self._change = change
        self._case_sensitive = case_sensitive
        self._matched = NameTest(self._matches)
        self._has_regex = any(pattern.is_regex for pattern, _ in patterns)

    def edit(self, record: Record, scope: Scope, passed: Any) -> Value:
        """`passed` is for the change."""
        return self._edit(record, self._named, record, scope, passed)

    def _matches(self, name: str) -> bool:
        rules = [rule for pattern, rule in self._patterns if pattern.matches(name)]
        for rule in rules:
            rule.found()
        return bool(rules)

    def _edit(
        self, node: Value, named: list[tuple[Part, ...]], record: Record, scope: Scope, passed: Any
    ) -> Value:
        if isinstance(node, list):
            elements = [
                self._edit(element, _in_element(named, index) if named else named, record, scope, passed)
                for index, element in enumerate(node)
            ]
            return with_elements(node, elements)
        if not isinstance(node, dict) or (named and () in named):
            return node
        matched = (
            scope.within_limits(self._matched.among, node) if self._has_regex else self._matched.among(node)
        )
        edited = node
        for name, old in node.items():
            is_matched = name in matched or scope.is_matched(name)
            if not (is_matched or isinstance(old, dict | list)):
                continue
            inner = _in_field(named, fold(name, self._case_sensitive)) if named else named
            if () in inner:
                continue
            if is_matched:
                new = self._change.edit(old, node, record, passed)
            else:
                new = self._edit(old, inner, record, scope, passed)
            if new is not old:
                if edited is node:
                    edited = node.copy()
                edited[name] = new
        return edited


def _in_field(paths: list[tuple[Part, ...]], name: str) -> list[tuple[Part, ...]]:
    return [parts[1:] for parts in paths if parts[0] == name or parts[0] == EVERY_FIELD]


def _in_element(paths: list[tuple[Part, ...]], index: int) -> list[tuple[Part, ...]]:
    through = [parts for parts in paths if not parts or isinstance(parts[0], str)]
    return through + [parts[1:] for parts in paths if parts and parts[0] == index]
