"""The compiled half of the `explode` step, which splits one record into one for each array element."""

from typing import final

from worker.operations.effects import FieldSelection, Verdict
from worker.operations.moving import Mover
from worker.operations.operation import Operation
from worker.operations.scope import Scope
from worker.operations.shape_errors import way_out
from worker.records.editing import Assumes, Creates, Put, RecordFunction, Remove, edit_at
from worker.records.errors import RecordError
from worker.records.getters import MISSING, getter
from worker.records.paths import FieldPath
from worker.records.values import Record, Value


@final
class Splitter(RecordFunction):
    """Moves the array to where its elements go, and then puts each of them in a copy of the record."""

    def __init__(
        self,
        operation: Operation,
        field: FieldPath,
        into: FieldPath,
        guarded: FieldSelection | str | None,
        case_sensitive: bool,
        assumes: Assumes,
    ) -> None:
        self._operation = operation
        self._guarded = guarded  # If it takes no object, None or the miss of a rule above.
        self._rule = operation.rules[0]
        self._field, self._into = field, into
        self._case_sensitive = case_sensitive
        self._steps_down = [getter((name,), case_sensitive, strict=False) for name in field.names]
        self._parents = [getter((name,), case_sensitive, strict=False) for name in into.parent.names]
        self._moves = field != into
        self._is_spelled_alike = assumes is not Assumes.NOTHING
        self._mover: Mover | None = None
        if self._moves and len(field.parts) == len(into.parts) == 1:
            self._mover = Mover(field, into, self._rule, case_sensitive, assumes)
        self._remove = edit_at(field.parts, case_sensitive, Remove(), Creates.NOTHING, assumes)
        self._make_room = edit_at(into.parts, case_sensitive, Put(), Creates.MISSING_OR_NULL, assumes)
        self._put = edit_at(
            into.parts, case_sensitive, Put(), Creates.NOTHING, min(assumes, Assumes.SPELLING)
        )

    def apply(self, record: Record, scope: Scope) -> list[Record] | Verdict:
        array = self._array(record)
        if array is None:
            return Verdict.SKIPPED
        elements = scope.elements(array)
        if elements is None:
            elements = self._entries(array, record)
        if not elements:
            return Verdict.SKIPPED
        shared = self._make_room.apply(self._without_array(record, scope), None)
        scope.count_copies(self._operation, len(elements), self._copied_fields(shared), shared)
        return [self._put.apply(shared, element) for element in elements]

    def _entries(self, value: Value, record: Record) -> list[Value]:
        if not isinstance(value, dict):
            advice = way_out(record, self._field, self._case_sensitive)
            raise RecordError("NOT_AN_ARRAY", f"{self._field} is neither an array nor an object{advice}")
        guarded = self._guarded
        if isinstance(guarded, str):
            raise RecordError("RULE_WOULD_MISS", guarded)
        if guarded is None:
            message = (
                f"{self._field} is an object, but the steps below look in {self._into} for the fields of "
                f"an array's element; for entries, name only {self._into}.key and {self._into}.value, "
                "and remove fields by pattern above this step"
            )
            raise RecordError("NOT_AN_ARRAY", message)
        for name in value if guarded.names or guarded.patterns else ():
            if guarded.lists(FieldPath((name,)), self._case_sensitive):
                message = (
                    f"a rule below would miss a field of {self._field} once that is an entry; move it above"
                )
                raise RecordError("RULE_WOULD_MISS", message)
        return [{"key": name, "value": field} for name, field in value.items()]

    def _without_array(self, record: Record, scope: Scope) -> Value:
        if self._mover is None:
            return self._remove.apply(record, None) if self._moves else record
        if self._is_spelled_alike:
            return self._mover.shortcut(record, scope)
        return self._mover.apply(record, scope)

    def _array(self, record: Record) -> Value:
        node: Value = record
        for depth, step_down in enumerate(self._steps_down):
            if not isinstance(node, dict):
                parent = FieldPath(self._field.parts[:depth])
                advice = way_out(record, parent, self._case_sensitive)
                if isinstance(node, list):
                    advice = f"; it is an array, so explode {parent} first"
                raise RecordError("NOT_AN_OBJECT", f"{parent} is not an object{advice}")
            node = step_down.get(node)
            if node is MISSING:
                if "payload" in record and (advice := way_out(record, self._field, self._case_sensitive)):
                    raise RecordError("NOT_AN_ARRAY", f"{self._field} is not where the step looks{advice}")
                return None
            if node is None:
                return None
        self._rule.matched = True
        return node

    def _copied_fields(self, record: Record) -> int:
        """Counts the fields that each result copies: those of the objects on the way to the element."""
        node: Value = record
        count = len(record)
        for step_down in self._parents:
            node = step_down.get(node)
            if not isinstance(node, dict):
                raise RecordError("NOT_AN_OBJECT", f"{self._into.parent} is not an object; change `into`")
            count += len(node)
        return count
