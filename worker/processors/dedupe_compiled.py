"""What `dedupe` does for each record."""

from bisect import bisect_left, bisect_right
from typing import Any, final

from worker.operations.recall import Recall, Recalled
from worker.operations.scope import Scope
from worker.records.values import Record


@final
class PassedTimes(Recall):
    """An entry has the time of the latest record that passed, and holds those of the earlier ones in order.

    They matter to a record that comes out of order, or from a partition that is behind the others.
    """

    def __init__(self, within: int) -> None:
        self._within = within

    def first(self, record: Record, scope: Scope, time: int) -> Recalled:
        return record, time, ()

    def again(
        self, record: Record, scope: Scope, time: int, entry_time: int, contents: Any, expired_until: int
    ) -> Recalled:
        if abs(time - entry_time) < self._within:
            return None, time, None
        times: list[int] = [*contents[bisect_right(contents, expired_until) :], entry_time]
        place = bisect_left(times, time)
        for neighbour in times[max(0, place - 1) : place + 1]:
            if abs(time - neighbour) < self._within:
                return None, time, None
        times.insert(place, time)
        return record, times[-1], times[:-1]
