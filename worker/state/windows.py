"""Which windows a time lies in. All times are milliseconds since 1970."""

from datetime import UTC, datetime
from typing import Final, TypeAlias, final

from worker.sql.calendar.zones import Zone

# Its end and its start, so that windows sort in the order in which they close.
Window: TypeAlias = tuple[int, int]

_HOUR: Final = 3_600_000
_LONGEST_SHIFT: Final = 2 * _HOUR  # By which daylight saving moves a clock.


def bounds_as_text(window: Window) -> tuple[str, str]:
    """A window's start and end, in ISO 8601."""
    end, start = [
        datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds") for time in window
    ]
    return start.replace("+00:00", "Z"), end.replace("+00:00", "Z")


@final
class Windows:
    """Windows that start at multiples of `every` on the zone's clock.

    Those that start at least once an hour have a fixed length, so an hour that the clock repeats has windows
    of its own. The others end by the clock too, so a day may have 23 or 25 hours.
    """

    def __init__(self, every: int, length: int, zone: Zone) -> None:
        self._every, self._length, self._zone = every, length, zone
        # The last answer, and the times for which it holds.
        self._known: list[Window] = []
        self._known_from = self._known_until = 0

    def around(self, time: int) -> list[Window]:
        """The windows that hold a time, the earliest first."""
        if not self._known_from <= time < self._known_until:
            near = self._near(time)
            self._known = [(end, start) for end, start in near if start <= time < end]
            edges = [edge for window in near for edge in window]
            self._known_from = max([edge for edge in edges if edge <= time])
            self._known_until = min([edge for edge in edges if edge > time])
            if self._offset_at(self._known_from) != self._offset_at(self._known_until - 1):
                self._known_until = self._known_from
        return self._known

    def _near(self, time: int) -> list[Window]:
        """The windows that hold a time, and at least one on each side of those."""
        every, length, offset = self._every, self._length, self._offset_at(time)
        margin = every if every <= _HOUR else every + _LONGEST_SHIFT
        first = (time + offset - length - margin) // every * every
        starts = range(first, time + offset + margin + 1, every)
        if every <= _HOUR:
            return [(start - offset + length, start - offset) for start in starts]
        return sorted({(self._instant(start + length), self._instant(start)) for start in starts})

    def _offset_at(self, time: int) -> int:
        return self._zone.offset_at(time * 1000) // 1000

    def _instant(self, local: int) -> int:
        return self._zone.to_instant(local * 1000) // 1000
