"""What `previous` does for each record."""

from typing import Any, final

from worker.operations.evaluation import Evaluation
from worker.operations.recall import Recall, Recalled
from worker.operations.scope import Scope
from worker.records.editing import RecordFunction
from worker.records.getters import MISSING, Getter
from worker.records.values import Record, Value, Verbatim
from worker.sql.aggregates.packing import pack, unpack


@final
class EarlierFields(Recall):
    """An entry holds the values of the fields, in the order in which the step lists them."""

    def __init__(
        self,
        names: list[tuple[str, ...]],
        getters: list[Getter],
        put: RecordFunction,
        only_if: Evaluation | None,
        within: int,
        remembers_dropped: bool,
    ) -> None:
        self._names = names
        self._getters = getters
        self._put = put
        self._only_if = only_if
        self._within = within
        self._remembers_dropped = remembers_dropped

    def first(self, record: Record, scope: Scope, time: int) -> Recalled:
        return self._compared(record, scope, time, None)

    def again(self, record: Record, scope: Scope, time: int, entry_time: int, contents: Any) -> Recalled:
        is_recent = time - entry_time < self._within
        earlier = self.as_object([_unpacked(value) for value in contents]) if is_recent else None
        return self._compared(record, scope, time, earlier)

    def passed_by(self, record: Record) -> Record:
        return self.with_earlier(record, None)

    def with_earlier(self, record: Record, earlier: Record | None) -> Record:
        result: Record = self._put.apply(record, earlier)
        return result

    def values_of(self, record: Record) -> list[Value]:
        values = [getter.get(record) for getter in self._getters]
        return [None if value is MISSING else value for value in values]

    def as_object(self, values: list[Value]) -> Record:
        fields: Record = {}
        for index, names in enumerate(self._names):
            parent = fields
            for depth in range(len(names) - 1):
                parent = parent.setdefault(names[depth], {})
            parent[names[-1]] = values[index]
        return fields

    def _compared(self, record: Record, scope: Scope, time: int, earlier: Record | None) -> Recalled:
        result = self.with_earlier(record, earlier)
        passes = self._only_if is None or self._only_if.of(result, scope) is not False
        if not (passes or self._remembers_dropped):
            return None, time, None
        return result if passes else None, time, [_packed(value) for value in self.values_of(record)]


def _packed(value: Value) -> Any:
    """A JSON number is the commonest value, and is stored as the bytes that spell it."""
    return b"" + value if type(value) is Verbatim else pack(value)


def _unpacked(packed: Any) -> Value:
    return Verbatim(packed) if type(packed) is bytes else unpack(packed)
