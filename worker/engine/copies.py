"""Limits the number and the memory of the records that steps such as `explode` make of one message."""

from typing import Final, final

from worker.records.errors import RecordError
from worker.records.values import Record
from worker.sql.budget import Budget
from worker.sql.limits import size_of

# For each operation: the records, and their bytes if each had its own copy of what they share.
MAX_RECORDS: Final = 100_000
MAX_BYTES: Final = 128 << 20
# About the memory that a record takes on its way through the engine, and each of its fields.
_RECORD_BYTES: Final = 500
_FIELD_BYTES: Final = 40
_UNMEASURED_BYTES: Final = 1 << 20


@final
class Copies:
    """The counts that one message's records share. It refers to no record, so it makes no cycle."""

    def __init__(self, message_bytes: int, budget: Budget | None) -> None:
        self.budget = budget
        self.latest_bytes = 0  # The memory of the records that were counted last.
        self._message_bytes = message_bytes
        # The engine runs one operation over all of a message's records before the next.
        self._operation: object = None
        self._records = 0
        self._bytes = 0

    def count(self, operation: object, count: int, fields: int, shared: Record) -> None:
        if operation is not self._operation:
            self._operation, self._records, self._bytes = operation, 0, 0
        self._records += count
        if self._records > MAX_RECORDS:
            raise RecordError("LIMIT_EXCEEDED", f"the message would become more than {MAX_RECORDS:,} records")
        self.latest_bytes = count * (_RECORD_BYTES + fields * _FIELD_BYTES)
        self._bytes += self.latest_bytes
        # Every later step may work through what the records share, once for each of them.
        if self._records * self._message_bytes > _UNMEASURED_BYTES:
            self._bytes += count * size_of(shared)
        if self._bytes > MAX_BYTES:
            raise RecordError(
                "LIMIT_EXCEEDED",
                f"the message's records would take more than {MAX_BYTES >> 20} MiB, since each has all the "
                "fields beside the array; remove the large ones above this step",
            )
