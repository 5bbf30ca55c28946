"""What the parts of one running worker share."""

import time
from collections.abc import Callable
from typing import TypeVar

from worker.config.settings import Settings
from worker.kafka.clients import Clients
from worker.kafka.errors import StopRequested
from worker.monitoring.health import Health
from worker.monitoring.logs import RateLimit, log
from worker.monitoring.metrics import Metrics
from worker.records.errors import ServiceUnavailable

Answer = TypeVar("Answer")


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.clients = Clients(settings)
        self.metrics = Metrics()
        self.health = Health(settings.stall_seconds)
        self.stopping = False

    def pause(self, seconds: float) -> None:
        """Waits on purpose, and so alive. Raises StopRequested, or ServiceRefused for bad credentials."""
        self.health.beat()
        self.clients.raise_if_rejected()
        if seconds and not self.stopping:
            time.sleep(seconds)
        if self.stopping:
            raise StopRequested

    def patiently(self, ask: Callable[[], Answer]) -> Answer:
        """Asks until the service answers, and is not ready meanwhile."""
        lines = RateLimit(1)
        while True:
            try:
                answer = ask()
            except ServiceUnavailable as outage:
                self.health.report("waiting", str(outage))
                if lines.take():
                    log.warning("waiting", reason=str(outage))
                self.pause(0.25)
            else:
                self.health.clear("waiting")
                return answer
