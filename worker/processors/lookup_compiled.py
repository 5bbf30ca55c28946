"""The compiled half of the `lookup` step, which fetches a batch's rows and puts them into its records."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias, final

from worker.operations.effects import Verdict
from worker.operations.evaluation import Evaluation
from worker.operations.scope import Calculation, Scope, TypedFunction
from worker.records.editing import Edit, RecordFunction
from worker.records.errors import RecordError, RecordHeld, Wait
from worker.records.types import ArrayType, DataType
from worker.records.values import Record, Value
from worker.tables.matching import Key, alias_keys, as_key
from worker.tables.row_types import fitted, require_known_fields
from worker.tables.table import Table

_KEY_IS_ARRAY = (
    "`match` gives an array, and not one key; to look up each element, put `into` inside the array and "
    "read the key from _parent, as in `match: _parent.sku, into: lines.item`"
)

# What the expressions of `match` give: a value for each column of the key.
KeyValues: TypeAlias = tuple[Value, ...]
# A row, which may be any value; or the RecordError that fails its records; or None for no row.
Answer: TypeAlias = Value


def _key(values: KeyValues) -> Key | None:
    """Makes a table's key from the values of `match`, or returns None if no row can have it."""
    value = values[0]
    if len(values) == 1 and (type(value) is str or type(value) is int):
        return value
    if any(column is None or isinstance(column, list) for column in values):
        return None
    return as_key(value if len(values) == 1 else values)


@final
class Fetch:
    """The computation from a key to its row, or to None. It answers from what the batch has asked for."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.spends = False
        self.text = f"row of {table.name}"
        self._answers: dict[Key | None, Answer] = {}
        self._missed: KeyValues = ()  # The latest key values that had no row.

    def ask(self, batch: list[KeyValues]) -> list[Answer]:
        """Asks the table for a batch's keys at once, and returns the answers in the same order."""
        asked = [_key(key_values) for key_values in batch]
        self._answers = answers = dict.fromkeys(asked)
        if keys := [key for key in answers if key is not None]:
            answers.update(self.table.get_many(keys).items())
        return [answers[key] for key in asked]

    def has_found_rows(self) -> bool:
        """Whether any key of the last batch has a row."""
        return any(row is not None and not isinstance(row, RecordError) for row in self._answers.values())

    def evaluate(self, *values: Value) -> Value:
        if (key := _key(values)) is None:
            if any(isinstance(column, list) for column in values):
                raise RecordError("LOOKUP_KEY", _KEY_IS_ARRAY)
            row = None
        else:
            row = self._answers[key] if key in self._answers else self.table.get_many([key]).get(key)
        if row is None and key is not None:
            row = self._by_alias(values)
        if row is None:
            self.table.misses += 1
            self._missed = values
        elif isinstance(row, RecordError):
            raise RecordError(row.code, row.message)  # A cached error would collect tracebacks.
        else:
            self.table.hits += 1
        return row

    def hold(self, seconds: float) -> None:
        """Raises RecordHeld for the record that has just missed, unless its key can have no row."""
        values = self._missed
        if (key := _key(values)) is not None:
            self.table.misses -= 1  # A miss counts only once the wait is over.
            keys = [key, *alias_keys(values[0] if len(values) == 1 else values)]
            raise RecordHeld(Wait(seconds, partial(self.table.has_answer, keys)))

    def _by_alias(self, values: KeyValues) -> Answer:
        """The row that a table has under another name of an enum's value."""
        for key in alias_keys(values[0] if len(values) == 1 else values):
            if (row := self.table.get_many([key]).get(key)) is not None:
                return row
        return None

    def result_type(self, types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
        if any(isinstance(kind, ArrayType) for kind in types):
            raise RecordError("LOOKUP_KEY", _KEY_IS_ARRAY)
        return self.table.row_type, False

    def specialise(self, types: tuple[DataType, ...]) -> TypedFunction:
        kind, layout = self.table.row_type, self.table.layout
        # A server's row has the type that the step states. That of a file or a topic comes from its rows.
        is_inferred = self.table.is_in_memory and layout.row_type is None
        stated = [path for path, _ in layout.types]

        def typed_row(*values: Value) -> Value:
            row = self.evaluate(*values)
            if is_inferred:
                require_known_fields(row, kind, stated)
            return fitted(row, kind)

        return Calculation(self.text, kind, typed_row)


@final
class RowFinder:
    """Asks for the rows of a batch's records at once, and then hands them out."""

    def __init__(self, fetch: Fetch, matches: list[Evaluation], last_part: Calculation | None) -> None:
        """`last_part` turns the value of the last expression into its part of the key."""
        self._fetch = fetch
        self._matches = matches
        self._last_part = last_part
        self._places: dict[Scope, int] = {}
        self._keys: list[KeyValues] = []  # So that each is computed once.
        self._rows: list[Answer] = []

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        self._places, self._keys = {}, []
        for index, scope in enumerate(list(scopes)):
            try:
                self._keys.append(self.key_values(records[index], scope))
            except Exception:
                continue  # It is raised again in `row`, where it fails this record alone.
            self._places[scope] = len(self._keys) - 1
        self._rows = self._fetch.ask(self._keys)

    def row(self, record: Record, scope: Scope) -> Value:
        place = self._places.pop(scope, -1)
        if place < 0:
            return scope.compute(self._fetch, *self.key_values(record, scope))
        if scope.only_evaluates and isinstance(row := self._rows[place], dict):
            self._fetch.table.hits += 1
            return row
        return scope.compute(self._fetch, *self._keys[place])

    def key_values(
        self, record: Record, scope: Scope, current: Value = None, parent: Value = None
    ) -> KeyValues:
        values = [match.of(record, scope, current, parent) for match in self._matches]
        if self._last_part is not None:
            values[-1] = scope.compute(self._last_part, values[-1])
        return tuple(values)


@final
class Enricher(RecordFunction):
    """Puts a record's row into it, or handles the miss."""

    def __init__(
        self, finder: RowFinder, put: Edit, after_miss: Callable[[Record, Scope], Record | Verdict]
    ) -> None:
        self._finder = finder
        self._put = put
        self._after_miss = after_miss

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        row = self._finder.row(record, scope)
        return self._put.apply(record, row) if scope.exists(row) else self._after_miss(record, scope)
