"""The compiled half of the `field_mapper` step, which replaces a record's fields with their digest."""

from collections.abc import Sequence
from typing import final

from worker.operations.evaluation import ComputationCall
from worker.operations.rule import Rule
from worker.operations.scope import Computation, Scope
from worker.records.editing import Assumes, Creates, Put, Remove, edit_at
from worker.records.getters import MISSING, getter
from worker.records.paths import FieldPath
from worker.records.pruning import Listed, Removal
from worker.records.values import Record, Value


@final
class Hasher:
    """Replaces some fields of an object with their digest or, if nothing needs that, with null."""

    def __init__(
        self,
        fields: Sequence[FieldPath],
        into: FieldPath,
        rules: Sequence[Rule],
        digest: Computation | None,
        missing_is_null: bool,
        case_sensitive: bool,
        assumes: Assumes,
    ) -> None:
        self._digest = None if digest is None else ComputationCall(digest)
        self._missing_is_null = missing_is_null
        self._getters = [getter(path.parts, case_sensitive, strict=False) for path in fields]
        listed = [
            Listed(path.folded(case_sensitive), rule.found) for path, rule in zip(fields, rules, strict=True)
        ]
        # A field that is hashed into itself keeps its place.
        target = into.folded(case_sensitive)
        others = [path for path in listed if path.parts != target]
        self._all = Removal(listed, None, False, case_sensitive)
        self._others = Removal(others, None, False, case_sensitive) if len(others) < len(listed) else None
        self._put = edit_at(into.parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, Assumes.NOTHING)
        self._quick_put = edit_at(into.parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, assumes)
        self._quick_removals = [
            edit_at(path.parts, case_sensitive, Remove(), Creates.NOTHING, assumes)
            for path in fields
            if path.folded(case_sensitive) != target
        ]

    def apply(self, node: Record, scope: Scope) -> Value:
        rest = self._all.apply(node)
        if rest is node:
            return node
        digest = None if self._digest is None else self._digest.of(scope, self._values(node))
        return self._put.apply(rest if self._others is None else self._others.apply(node), digest)

    def shortcut(self, node: Record, scope: Scope) -> Value:
        values = self._values(node)
        is_found = False
        for value in values:
            if isinstance(value, list):  # A path that is in none of an array's elements gives a list too.
                return self.apply(node, scope)
            is_found = is_found or value is not None
        if self._digest is None or not is_found:
            return self.apply(node, scope)
        digest = self._digest.of(scope, values)
        rest: Value = node
        for removal in self._quick_removals:
            rest = removal.apply(rest, None)
        return self._quick_put.apply(rest, digest)

    def _values(self, node: Record) -> list[Value]:
        values = []
        for field_getter in self._getters:
            value = field_getter.get(node)
            if value is not MISSING:
                values.append(value)
            elif self._missing_is_null:
                values.append(None)
        return values
