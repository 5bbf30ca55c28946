"""Looks at the cluster from beside the loop, which hears nothing of an outage while it is idle or blocked."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from worker.delivery.runtime import Runtime
from worker.delivery.source import Source
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Offsets
from worker.monitoring.logs import RateLimit, log
from worker.monitoring.metrics import Series
from worker.monitoring.progress import Progress
from worker.records.errors import ServiceRefused, ServiceUnavailable

INTERVAL_SECONDS = 2
# A broker that has just started may not know every topic yet.
LOOKS_BEFORE_A_TOPIC_IS_GONE = 3


class Watch:
    """Keeps readiness and lag up to date. It stops the worker if a topic or a permission is taken away."""

    def __init__(self, runtime: Runtime, cluster: Cluster, topics: set[str], source: Source) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._topics = topics
        self._source = source
        self._ends: Offsets = {}
        self._looks_with_topics_missing = 0
        self._closed = threading.Event()
        self._failure: Exception | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._runtime.metrics.lag.read = self._lag
        thread = threading.Thread(target=self._keep_looking, name="watch", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._closed.set()
            thread.join()
            if self._failure:
                raise self._failure

    def _lag(self) -> Series:
        ends = self._ends
        return [
            ((topic, str(number)), max(0, ends[topic, number] - position))
            for (topic, number), position in self._source.positions.items()
            if (topic, number) in ends
        ]

    def _keep_looking(self) -> None:
        health, progress, lines = self._runtime.health, Progress(self._runtime.metrics), RateLimit(1)
        down = False
        while not self._closed.is_set():
            try:
                self._look()
            except ServiceUnavailable as outage:
                down = True
                health.report("brokers", str(outage))
                health.excuse()
                if lines.take():
                    log.warning("waiting", reason=str(outage))
            except Exception as failure:
                self._failure = failure
                self._runtime.stopping = True
                return
            else:
                if down:
                    log.info("Kafka is available again")
                down = False
                health.clear("brokers")
            progress.log_if_due()
            self._closed.wait(INTERVAL_SECONDS)

    def _look(self) -> None:
        found = self._cluster.topics(self._topics)
        if missing := ", ".join(sorted(self._topics - found.keys())):
            self._looks_with_topics_missing += 1
            gone = self._looks_with_topics_missing >= LOOKS_BEFORE_A_TOPIC_IS_GONE
            raise (ServiceRefused if gone else ServiceUnavailable)(f"topic {missing} does not exist any more")
        self._looks_with_topics_missing = 0
        # Of every partition, so that one which has just been assigned has its lag at once.
        self._ends = self._cluster.ends(
            each for name in self._source.topics for each in found[name].partitions
        )
