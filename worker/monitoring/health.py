"""Tracks whether the worker is alive and whether it is ready, for the health probes."""

import math
import time
from collections.abc import Callable

# The loop turns several times a second. One that takes this long is waiting for Kafka.
SLOW_SECONDS = 8
# So many failed records, and none that has succeeded, mean that the pipeline is wrong.
HOPELESS_FAILURES = 100


class Health:
    """The worker's health, which the loop and the cluster's watcher write, and the probes read."""

    def __init__(self, stall_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._last_turn = self._last_excuse = clock()
        self._troubles: dict[str, tuple[str, float]] = {}
        self._failures = self._successes = 0

    def beat(self) -> None:
        self._last_turn = self._clock()

    def excuse(self) -> None:
        """Notes that the brokers are down, so a loop that stands still is not stuck and needs no restart."""
        self._last_excuse = self._clock()

    def report(self, subject: str, trouble: str, seconds: float = math.inf) -> None:
        """Makes the worker not ready until the subject is cleared, or the time has passed."""
        self._troubles[subject] = (trouble, self._clock() + seconds)

    def clear(self, subject: str) -> None:
        self._troubles.pop(subject, None)

    def count_records(self, *, failed: int, succeeded: int) -> None:
        """Counts records. A worker that fails them all is not ready, which stops a broken rollout."""
        self._failures += failed
        self._successes += succeeded
        if self._successes:
            self.clear("records")
        elif self._failures >= HOPELESS_FAILURES:
            self.report("records", f"{self._failures} records have failed, and none has succeeded")

    def why_not_alive(self) -> list[str]:
        return self._standstill(max(self._last_turn, self._last_excuse), self._stall_seconds)

    def why_not_ready(self) -> list[str]:
        now = self._clock()
        troubles = [trouble for trouble, until in self._troubles.copy().values() if now < until]
        return troubles or self._standstill(self._last_turn, min(SLOW_SECONDS, self._stall_seconds))

    def _standstill(self, since: float, limit: float) -> list[str]:
        seconds = self._clock() - since
        return [f"the loop has stood still for {seconds:.0f} s"] if seconds > limit else []
