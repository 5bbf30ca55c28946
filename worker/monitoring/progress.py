"""Logs the worker's throughput and lag every ten seconds."""

import time

from worker.monitoring.logs import log
from worker.monitoring.metrics import Metrics, total

INTERVAL_SECONDS = 10


def totals(metrics: Metrics) -> dict[str, int]:
    return {name: total(getattr(metrics, name)) for name in ("consumed", "produced", "deleted", "failed")}


class ProgressLog:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._since = time.monotonic()
        self._consumed = 0

    def log_if_due(self) -> None:
        seconds = time.monotonic() - self._since
        if seconds < INTERVAL_SECONDS:
            return
        counts = totals(self._metrics)
        rate = round((counts["consumed"] - self._consumed) / seconds)
        log.info("progress", records_per_second=rate, lag=total(self._metrics.lag), **counts)
        self._since += seconds
        self._consumed = counts["consumed"]
