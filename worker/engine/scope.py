"""Gives steps access to a record's Kafka message (key, headers, timestamp) and to its memory budget."""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from worker.engine.batch import Batch
from worker.engine.binding import Binding
from worker.engine.copies import Copies
from worker.formats.message_keys import utf8_text
from worker.operations.scope import Computation, Scope
from worker.records.projection import ALL_PENDING
from worker.records.types import INT, TIMESTAMP
from worker.records.values import MapValue, Record, Typed, Value
from worker.schemas.model import Schema
from worker.sql.budget import Budget, call
from worker.sql.limits import size_of

_LONG_TEXT: Final = 1_000


@final
class MessageScope(Scope):
    """The scope of one row of a batch or, once a step has made several records of it, of one of those."""

    def __init__(self, batch: Batch, row: int, binding: Binding, pending: i64 = ALL_PENDING) -> None:
        self.batch = batch
        self.row = row
        self.binding = binding
        self.only_evaluates = len(binding.functions) == 0
        self.typed_functions = binding.functions
        self.pending = pending  # A bit for each operation that can take no shortcut with the record.
        self.position: tuple[int, ...] = ()  # Among the row's records.
        # Made when first needed. All the records of one row share it.
        self.budget: Budget | None = None
        self.copies: Copies | None = None  # Once a step has made several records of the row.
        self._parts: list[MessageScope] | None = None

    def parts(self, count: int) -> "list[MessageScope]":
        """Returns the scopes of the records that a step makes of this one.

        They are the same however often the shared steps run, so `otherwise` sees what `when` took.
        """
        parts = self._parts = self._parts or []
        copies = self._all_copies()
        for index in range(len(parts), count):
            part = MessageScope(self.batch, self.row, self.binding, self.pending)
            part.position, part.copies = (*self.position, index), copies
            part.only_evaluates, part.typed_functions = False, None
            parts.append(part)
        return parts if len(parts) == count else parts[:count]

    def count_copies(self, operation: object, count: int, fields: int, shared: Record) -> None:
        self._all_copies().count(operation, count, fields, shared)

    def _all_copies(self) -> Copies:
        if self.copies is None:
            self.copies = Copies(len(self.batch.values[self.row] or b""), self.budget)
        return self.copies

    def compute(self, computation: Computation, *values: Value) -> Value:
        return self.compute_from(computation, list(values))

    def compute_from(self, computation: Computation, values: list[Value]) -> Value:
        typed = self.binding.functions
        function = typed[computation] if typed and computation in typed else computation.evaluate
        if computation.spends:
            result = self._budget().run_with(function, values)
        else:
            result = call(function, values)
            # Each of a row's records may have made its own copy of one large field.
            if not (self.position and isinstance(result, str) and len(result) > _LONG_TEXT):
                return result
        self._budget().keep(size_of(result))
        return result

    def retype(self, computation: Computation, schema: Schema) -> None:
        if self.binding.retyped is not None:
            self.binding = self.binding.retyped(computation, schema)
            self.only_evaluates, self.typed_functions = False, None

    def within_limits(self, function: Callable[..., Value], *values: Value) -> Value:
        return self._budget().run_with(function, list(values))

    def seconds_left(self, wait: float) -> float:
        batch, row = self.batch, self.row
        waited = batch.seconds_waited
        return 0.0 if waited is None else wait - waited(batch.origins[row], batch.timestamps[row])

    def _budget(self) -> Budget:
        if self.budget is None:
            self.budget = (self.copies.budget if self.copies else None) or Budget()
            if self.copies:
                self.copies.budget = self.budget
        return self.budget

    def header_names(self) -> list[str]:
        return [header[0] for header in self.batch.headers[self.row] or ()]

    def metadata(self, names: tuple[str, ...]) -> Value:
        batch, row = self.batch, self.row
        match names[0]:
            case "key":
                return self._key()
            case "input":
                data = batch.values[row]
                return None if data is None else self.binding.decode_input(data, batch.headers[row])
            case "topic":
                return batch.origins[row].topic()
            case "partition":
                return Typed(INT, batch.origins[row].partition())
            case "offset":
                return batch.origins[row].offset()
            case "timestamp":
                milliseconds = batch.timestamps[row]
                return None if milliseconds < 0 else Typed(TIMESTAMP, milliseconds * 1000)
        # Of repeated headers the last wins, as in Kafka's own clients.
        headers = dict(batch.headers[row] or ())
        if len(names) > 1:
            return _header_text(headers.get(names[1]))
        return MapValue({name: _header_text(value) for name, value in headers.items()})

    def _key(self) -> Value:
        if (key := self.batch.keys[self.row]) is None:
            return None
        if self.binding.has_text_keys:
            try:
                return key.decode()
            except UnicodeDecodeError:
                pass  # The key's reader words the failure.
        return self.binding.decode_key(key, self.batch.headers[self.row])


def _header_text(value: bytes | None) -> str | None:
    return None if value is None else utf8_text(value, "a header that an expression reads is not UTF-8")
