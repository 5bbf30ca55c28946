"""What `dedupe` and `previous` do with one record and its entry. It is apart so that it can be compiled."""

from typing import Any, TypeAlias

from worker.operations.scope import Scope
from worker.records.values import Record

# The record, or None if it is dropped. Then the entry's new time and contents, or None to leave the entry.
Recalled: TypeAlias = tuple[Record | None, int, Any]


class Recall:
    """Times are in milliseconds, and an entry's contents are plain data that MessagePack stores."""

    def first(self, record: Record, scope: Scope, time: int) -> Recalled:
        """For a record whose `by` has no entry."""
        raise NotImplementedError

    def near(self, entry: Any, time: int) -> list[Any]:
        """The entries that a record of this time could meet, among a stored one and those that it holds."""
        return [entry]

    def again(self, record: Record, scope: Scope, time: int, entry_time: int, contents: Any) -> Recalled:
        """For a record that meets an entry which has neither expired nor been deleted."""
        raise NotImplementedError

    def joined(self, stored: Any, new: Any, expired_until: int) -> Any:
        """What to store, where a new entry's `by` has one already."""
        return new

    def passed_by(self, record: Record) -> Record:
        """The record, if it must pass and has nothing to do with the state."""
        return record
