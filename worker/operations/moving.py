"""The compiled code that moves a field within its record, for the steps that rename or split."""

from typing import final

from worker.operations.rule import Rule
from worker.operations.scope import Scope
from worker.records.editing import Assumes, Creates, Put, Remove, edit_at
from worker.records.getters import MISSING, getter
from worker.records.names import NameTest, exact_twin
from worker.records.paths import FieldPath
from worker.records.values import Record, Value


@final
class Mover:
    """Gives a field of an object another name or place in it."""

    def __init__(
        self, old: FieldPath, new: FieldPath, rule: Rule, case_sensitive: bool, assumes: Assumes
    ) -> None:
        self._rule = rule
        self._old_name, self._new_name = old.names[0], new.names[0]
        self._stays_in_place = len(old.parts) == len(new.parts) == 1
        self._getter = getter(old.parts, case_sensitive, strict=False)
        self._removal = edit_at(old.parts, case_sensitive, Remove(), Creates.NOTHING, Assumes.NOTHING)
        self._overwritten = NameTest.equal_to(self._new_name, case_sensitive)
        self._put = edit_at(new.parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, Assumes.NOTHING)
        self._quick_put = edit_at(new.parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, assumes)
        self._quick_removal = edit_at(old.parts, case_sensitive, Remove(), Creates.NOTHING, assumes)

    def apply(self, node: Record, scope: Scope) -> Value:
        rest = self._removal.apply(node, None)
        if rest is node:
            return node
        self._rule.matched = True
        value = self._getter.get(node)
        if not self._stays_in_place:
            return self._put.apply(rest, value)
        if len(overwritten := self._overwritten.among(rest)) > 1:
            overwritten = [exact_twin(self._new_name, overwritten)]
        return self._renamed(node, [name for name in node if name not in rest], overwritten, value)

    def shortcut(self, node: Record, scope: Scope) -> Value:
        value = self._getter.get(node)
        if value is MISSING:
            return node
        if not self._stays_in_place and isinstance(value, list):
            return self.apply(
                node, scope
            )  # It may be what a path gives that is in none of an array's elements.
        self._rule.matched = True
        if self._stays_in_place:
            return self._renamed(node, [self._old_name], [self._new_name], value)
        return self._quick_put.apply(self._quick_removal.apply(node, None), value)

    def _renamed(self, node: Record, old: list[str], overwritten: list[str], value: Value) -> Record:
        renamed = node.copy()
        renamed.clear()
        for name, field_value in node.items():
            if _is_among(name, old):
                renamed[self._new_name] = value
            elif not _is_among(name, overwritten):
                renamed[name] = field_value
        return renamed


def _is_among(name: str, names: list[str]) -> bool:
    return name == names[0] if len(names) == 1 else name in names
