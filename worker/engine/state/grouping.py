"""A record's time and the key of its entry. The keys are stored, so their layout must never change."""

from typing import Any, Final, final

import msgspec

from worker.engine.scope import MessageScope
from worker.engine.state.values import ValueReader
from worker.operations.evaluation import Evaluation
from worker.operations.stateful import StatefulOperation, is_message_key
from worker.records.errors import RecordError
from worker.records.types import BIGINT, INT, TIMESTAMP
from worker.records.values import Record, Typed, Value
from worker.sql.aggregates.sets import identity
from worker.sql.dialect import Dialect
from worker.sql.expression import Expression
from worker.state.pages import short_key

_MOST_AHEAD: Final = 3_600_000
_YEAR_9000: Final = 221_845_392_000_000

_encode: Final = msgspec.json.Encoder().encode


@final
class Grouping:
    def __init__(
        self, operation: StatefulOperation, *, key_is_text: bool, needs_key: bool, takes_results: bool
    ) -> None:
        # A key that is text or bytes need not be decoded to be compared.
        self._has_raw_key = key_is_text and operation.is_by_key
        self._by = [
            ValueReader(formula)
            for formula in operation.by
            if not (self._has_raw_key and is_message_key(formula))
        ]
        self._time: Evaluation | None = operation.time.evaluation if operation.time else None
        self._as_timestamp = Expression("try_cast(time AS TIMESTAMP)", Dialect(timezone=operation.timezone))
        self._needs_key = needs_key
        self._takes_results = takes_results
        self.has_null = False  # Whether any value was null in the last key that was made.

    def key_of(self, record: Record, scope: MessageScope) -> bytes:
        """JSON of the values of `by`, then a line break and the message's own key if that is among them."""
        message_key = scope.batch.keys[scope.row]
        self.has_null = False
        if message_key is None:
            if self._needs_key:
                raise RecordError(
                    "NULL_KEY",
                    "the key is null, and each partition keeps the state of its own keys; filter such "
                    "records out above this step, or add state: {partitioned: false}",
                )
            self.has_null = self._has_raw_key
        text: bytes = b""
        if self._by:
            text = _encode([self._comparable(reader.of(record, scope)) for reader in self._by])
        return short_key(
            text + b"\n" + message_key if self._has_raw_key and message_key is not None else text
        )

    def _comparable(self, value: Value) -> Any:
        if type(value) is str:
            return value
        if value is None:
            self.has_null = True
            return None
        same = identity(value)
        return [same] if isinstance(same, bytes) else same

    def time_of(self, record: Record, scope: MessageScope) -> int:
        stamped = scope.batch.timestamps[scope.row]
        time = stamped if self._time is None else self._milliseconds(self._time.of(record, scope))
        if not 0 <= time < _YEAR_9000:
            what = "the Kafka timestamp" if self._time is None else "`time`"
            raise RecordError(
                "INVALID_TIMESTAMP", f"{what} is missing, or is not between 1970 and the year 9000"
            )
        if time - stamped > _MOST_AHEAD and stamped >= 0 and not self._takes_results:
            raise RecordError("INVALID_TIMESTAMP", "`time` is more than an hour after the Kafka timestamp")
        return time

    def _milliseconds(self, time: Value) -> int:
        if isinstance(time, Typed) and (time.type is INT or time.type is BIGINT):
            time = time.value
        if type(time) is int:
            return time
        if isinstance(time, str) or (isinstance(time, Typed) and str(time.type) in ("date", "timestamp_ntz")):
            time = self._as_timestamp.evaluate(time)
        if not (isinstance(time, Typed) and time.type is TIMESTAMP):
            problem = "`time` must give a timestamp, its text, a date or whole milliseconds, and not null"
            raise RecordError("INVALID_TIMESTAMP", problem)
        microseconds: int = time.value
        return microseconds // 1000
