"""What `dedupe` does for each record."""

from bisect import bisect_left, bisect_right, insort
from operator import itemgetter
from typing import Any, Final, final

from worker.operations.recall import Recall, Recalled
from worker.operations.scope import Scope
from worker.records.values import Record

_time_of: Final = itemgetter(0)


@final
class PassedTimes(Recall):
    """The stored entry is the latest record's that passed. Its contents are the earlier ones', in order.

    They matter to a record that comes out of order, or from a partition that is behind the others.
    Each is a whole entry, so that a delete or an erasure voids its own and no other.
    """

    def __init__(self, within: int) -> None:
        self._within = within

    def first(self, record: Record, scope: Scope, time: int) -> Recalled:
        return record, time, ()

    def near(self, entry: Any, time: int) -> list[Any]:
        found: list[Any] = [entry] if abs(time - entry[0]) < self._within else []
        if earlier := entry[4]:
            start = bisect_right(earlier, time - self._within, key=_time_of)
            found.extend(earlier[start : bisect_left(earlier, time + self._within, key=_time_of)])
        return found

    def again(self, record: Record, scope: Scope, time: int, entry_time: int, contents: Any) -> Recalled:
        return None, time, None

    def joined(self, stored: Any, new: Any, expired_until: int) -> Any:
        entries: list[Any] = [*stored[4], [*stored[:4], ()]]
        del entries[: bisect_right(entries, expired_until, key=_time_of)]
        insort(entries, new, key=_time_of)
        return [*entries[-1][:4], entries[:-1]]
