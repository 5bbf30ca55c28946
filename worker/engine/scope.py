"""The scope of a real record: the message that it came in."""

from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from worker.engine.batch import Batch
from worker.engine.codecs import Binding
from worker.formats.keys import utf8_text
from worker.processors.operation import Computation, Operation, Scope
from worker.records.errors import RecordError
from worker.records.projection import ALL_PENDING
from worker.records.types import INT, TIMESTAMP
from worker.records.values import MapValue, Record, Typed, Value
from worker.sql.budget import Budget
from worker.sql.limits import size_of

_LONG_TEXT: Final = 1_000

# What one operation may make of one message: its records, and their bytes if each were written as it is.
MAX_RECORDS: Final = 100_000
MAX_COPIED_BYTES: Final = 128 << 20
# About what a record takes on its way through the engine, and each of its fields.
_RECORD_BYTES: Final = 500
_FIELD_BYTES: Final = 40
_UNMEASURED_BYTES: Final = 1 << 20


@final
class MessageScope(Scope):
    """One row of a batch or, once a step has made several records of that, one of those."""

    def __init__(self, batch: Batch, row: int, binding: Binding, pending: i64 = ALL_PENDING) -> None:
        self.batch = batch
        self.row = row
        self.binding = binding
        self.only_evaluates = not binding.functions
        self.pending = pending  # The operations that can take no shortcut with it.
        self.position: tuple[int, ...] = ()  # Among the row's records.
        # Made when first needed. All the records of one row share it.
        self.budget: Budget | None = None
        self.copied = 0  # The memory of the records that were last made of this one.
        self._copies: dict[Operation, tuple[int, int]] | None = None
        self._whole: MessageScope | None = None
        self._parts: dict[int, MessageScope] | None = None

    def part(self, index: int) -> "MessageScope":
        """It is the same one however often the shared steps run, so `otherwise` sees what `when` took."""
        parts = self._parts = self._parts or {}
        if index not in parts:
            part = parts[index] = MessageScope(self.batch, self.row, self.binding, self.pending)
            part.position, part._whole = (*self.position, index), self._whole or self
            part.only_evaluates = False
        return parts[index]

    def count_copies(self, operation: Operation, count: int, fields: int, shared: Record) -> None:
        whole = self._whole or self
        copies = whole._copies = whole._copies or {}
        records, size = copies.get(operation, (0, 0))
        records += count
        if records > MAX_RECORDS:
            raise RecordError("LIMIT_EXCEEDED", f"the message would become more than {MAX_RECORDS:,} records")
        self.copied = count * (_RECORD_BYTES + fields * _FIELD_BYTES)
        size += self.copied
        # Every later step may work through what the records share, once for each of them.
        if records * len(self.batch.values[self.row] or b"") > _UNMEASURED_BYTES:
            size += count * size_of(shared)
        if size > MAX_COPIED_BYTES:
            raise RecordError(
                "LIMIT_EXCEEDED",
                f"the message's records would take more than {MAX_COPIED_BYTES >> 20} MiB, since each has "
                "all the fields beside the array; remove the large ones above this step",
            )
        copies[operation] = (records, size)

    def compute(self, computation: Computation, *values: Value) -> Value:
        typed = self.binding.functions
        function = typed[computation] if typed and computation in typed else computation.evaluate
        if computation.spends:
            result = self._budget().run(function, *values)
        else:
            result = function(*values)
            # Each of a row's records may have made its own copy of one large field.
            if not (self._whole is not None and isinstance(result, str) and len(result) > _LONG_TEXT):
                return result
        self._budget().keep(size_of(result))
        return result

    def within_limits(self, function: Callable[..., Value], *values: Value) -> Value:
        return self._budget().run(function, *values)

    def _budget(self) -> Budget:
        if self.budget is None:
            self.budget = self._whole._budget() if self._whole else Budget()
        return self.budget

    def metadata(self, names: tuple[str, ...]) -> Value:
        batch, row = self.batch, self.row
        match names:
            case ("key",):
                key = batch.keys[row]
                return None if key is None else self.binding.decode_key(key, batch.headers[row])
            case ("topic",):
                return batch.origins[row].topic()
            case ("partition",):
                return Typed(INT, batch.origins[row].partition())
            case ("offset",):
                return batch.origins[row].offset()
            case ("timestamp",):
                milliseconds = batch.timestamps[row]
                return None if milliseconds < 0 else Typed(TIMESTAMP, milliseconds * 1000)
        # Of repeated headers the last wins, as in Kafka's own clients.
        headers = dict(batch.headers[row] or ())
        if len(names) > 1:
            return _header_text(headers.get(names[1]))
        return MapValue({name: _header_text(value) for name, value in headers.items()})


def _header_text(value: bytes | None) -> str | None:
    return None if value is None else utf8_text(value, "a header that an expression reads is not UTF-8")
