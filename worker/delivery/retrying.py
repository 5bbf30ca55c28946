"""Waits and retries through outages. Every wait shows that the process is alive, and ends on a stop."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from worker.delivery.interfaces import Clock
from worker.kafka.errors import StopRequested
from worker.monitoring.health import Health
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import ServiceUnavailable

Answer = TypeVar("Answer")


class Retrier:
    def __init__(self, health: Health, clock: Clock = time, guard: Callable[[], None] = lambda: None) -> None:
        """`guard` raises if waiting has become pointless, as with refused credentials."""
        self.clock = clock
        self.stopping = False
        self._health = health
        self._guard = guard

    def check(self) -> None:
        """Shows that the process is alive, and raises StopRequested on a stop.

        Long work calls it now and then.
        """
        self._health.beat()
        self._guard()
        if self.stopping:
            raise StopRequested

    def sleep(self, seconds: float) -> None:
        self.check()
        self.clock.sleep(seconds)

    def sleep_in_steps(self, seconds: float) -> None:
        """Sleeps in short steps, so that a signal ends a long wait at once."""
        for _ in range(round(seconds * 10)):
            self.sleep(0.1)

    def retry(self, ask: Callable[[], Answer], seconds: float = 10, *, interval: float = 0.2) -> Answer:
        """Asks again while `ask` raises ServiceUnavailable, and passes that on after `seconds`."""
        deadline = self.clock.monotonic() + seconds
        while True:
            try:
                return ask()
            except ServiceUnavailable:
                if self.clock.monotonic() >= deadline:
                    raise
            self.sleep(interval)

    def wait_for(self, ask: Callable[[], Answer], seconds: float = math.inf) -> Answer:
        """Retries through an outage. Meanwhile the worker is not ready, and its log says why."""
        lines, reason = RateLimit(1), ""

        def reported() -> Answer:
            nonlocal reason
            try:
                return ask()
            except ServiceUnavailable as outage:
                reason = str(outage)
                self._health.report("waiting", str(outage))
                if lines.take():
                    log.warning("waiting", reason=str(outage))
                raise

        try:
            answer = self.retry(reported, seconds)
        finally:
            self._health.clear("waiting")
        if reason:
            log.info("the service is back", was=reason)
        return answer
