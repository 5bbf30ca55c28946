"""Decides whether an HTTP server's errors are the fault of single lookup keys, or mean an outage."""

import time
from collections import deque
from dataclasses import dataclass
from itertools import islice

from worker.tables.remote import Parts

# A key's records fail after so many errors, over at least so long.
STRIKES = 5
STRIKE_SECONDS = 30
FORGET_SECONDS = 300
RECENT_KEYS = 200  # Besides the keys of the batch that is being fetched.
SEVERAL = 3
GOOD_KEYS_KEPT = 20


@dataclass
class Strikes:
    """One key's errors, each of which came while the server answered a good request."""

    first_at: float
    last_at: float
    count: int = 0


class BadKeys:
    """Remembers which recent lookup keys got an error from one server, and which got an answer."""

    def __init__(self) -> None:
        self._recent: dict[Parts, bool] = {}  # True if the key's last request got an error.
        self._strikes: dict[Parts, Strikes] = {}
        self._with_row: deque[Parts] = deque(maxlen=GOOD_KEYS_KEPT)
        self._without_row: deque[Parts] = deque(maxlen=GOOD_KEYS_KEPT)

    def begin(self, keys: list[Parts]) -> list[Parts]:
        """Counts the keys as recent, and orders them so that a slow server gets to each in turn."""
        self._recent = {key: False for key in keys if key not in self._recent} | self._recent
        oldest = time.monotonic() - FORGET_SECONDS
        strikes = self._strikes = {key: kept for key, kept in self._strikes.items() if kept.last_at > oldest}
        return (
            sorted(keys, key=lambda key: strikes[key].last_at if key in strikes else 0) if strikes else keys
        )

    def end(self) -> None:
        """Forgets all but the latest keys, once a batch has all its answers."""
        self._recent = dict(islice(self._recent.items(), RECENT_KEYS))

    def note_answer(self, key: Parts, *, has_row: bool) -> None:
        self._recent[key] = False
        self._strikes.pop(key, None)
        (self._with_row if has_row else self._without_row).appendleft(key)

    def note_error(self, key: Parts) -> None:
        self._recent[key] = True

    def note_outage(self) -> None:
        """Forgets all strikes, since errors during an outage say nothing about their keys."""
        self._strikes.clear()

    def good_keys(self) -> list[Parts]:
        """A few keys that the server has answered. They take turns, since any may have gone bad since."""
        # A proxy may answer 404 for a service that is away, so a row is the better evidence.
        for answered in (self._with_row, self._without_row):
            if good := [key for key in dict.fromkeys(answered) if not self._recent.get(key)]:
                answered.rotate(-SEVERAL)
                return good[:SEVERAL]
        return []

    def is_outage(self, errors: int | None = None) -> bool:
        """Whether so many keys with errors, by default all the recent ones, are several and a tenth."""
        errors = sum(self._recent.values()) if errors is None else errors
        return errors >= SEVERAL and errors * 10 >= len(self._recent)

    def strike(self, key: Parts) -> bool:
        """Counts an error against the key. True once its records should fail."""
        now = time.monotonic()
        strikes = self._strikes.setdefault(key, Strikes(now, now))
        strikes.count, strikes.last_at = strikes.count + 1, now
        return strikes.count >= STRIKES and now - strikes.first_at >= STRIKE_SECONDS
