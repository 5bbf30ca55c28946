"""A thread that watches Kafka for outages, lag and deleted topics, even while the loop is idle or blocked."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from worker.delivery.runtime import Runtime
from worker.delivery.source import GroupSource
from worker.kafka.offset_topics import offset_topic, provide_offset_topics
from worker.kafka.offsets import Offsets, Partition
from worker.monitoring.logs import RateLimit, log
from worker.monitoring.metrics import Series
from worker.monitoring.progress import ProgressLog
from worker.records.errors import ServiceRefused, ServiceUnavailable

INTERVAL_SECONDS = 2
# A broker that has just started may not know every topic yet.
LOOKS_BEFORE_A_TOPIC_IS_GONE = 3
BLOCKED_WARNING_SECONDS = 60
# How often a pattern's topics are searched for. A search lists every topic of the cluster.
SEARCH_SECONDS = 5


class ClusterMonitor:
    """Keeps readiness and lag up to date. It stops the worker if a topic or a permission is taken away."""

    def __init__(
        self,
        runtime: Runtime,
        source: GroupSource,
        outputs_for: Callable[[Collection[str]], set[str]],
        find_inputs: Callable[[], list[str]] | None = None,
    ) -> None:
        """`outputs_for` names the topics that some inputs need. `find_inputs` is for a pattern."""
        self.inputs_have_changed = False
        self._find_inputs = find_inputs
        self._next_search = 0.0
        self._runtime = runtime
        self._source = source
        self._outputs_for = outputs_for
        self._ends: Offsets = {}
        # Where an open transaction holds readers back: at which offset, and since when.
        self._blocked: dict[Partition, tuple[int, float]] = {}
        self._blocked_lines = RateLimit(1)
        self._looks_with_topics_missing = 0
        self._closed = threading.Event()
        self._failure: Exception | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        self._runtime.metrics.lag.read = self._lag
        self._runtime.metrics.blocked.read = self._blocked_seconds
        self._runtime.metrics.held.read = self._held
        thread = threading.Thread(target=self._keep_looking, name="cluster monitor", daemon=True)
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

    def _held(self) -> Series:
        return [((topic, str(number)), 1) for topic, number in list(self._source.held)]

    def _blocked_seconds(self) -> Series:
        blocked, now = self._blocked, time.monotonic()
        return [
            ((topic, str(number)), now - blocked.get((topic, number), (0, now))[1])
            for topic, number in self._source.positions
        ]

    def _keep_looking(self) -> None:
        health, progress, lines = self._runtime.health, ProgressLog(self._runtime.metrics), RateLimit(1)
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
                self._runtime.retrier.stopping = True
                return
            else:
                if down:
                    log.info("Kafka is available again")
                down = False
                health.clear("brokers")
            progress.log_if_due()
            self._closed.wait(INTERVAL_SECONDS)

    def _look(self) -> None:
        cluster, names = self._runtime.input_cluster, set(self._source.topics)
        inputs = cluster.topics(names)
        if self._find_inputs:
            if inputs.keys() != names or time.monotonic() >= self._next_search:
                self.inputs_have_changed = set(self._find_inputs()) != names
                self._next_search = time.monotonic() + SEARCH_SECONDS
            names = set(inputs)
        # An offset topic that was deleted has taken the offsets with it, so it must not be made anew here.
        offset_topics = {
            offset_topic(name): inputs[name] for name in inputs if self._runtime.has_second_cluster
        }
        written = self._outputs_for(names) | offset_topics.keys()
        outputs = self._runtime.output_cluster.topics(written)
        if missing := ", ".join(sorted((names - inputs.keys()) | (written - outputs.keys()))):
            self._looks_with_topics_missing += 1
            gone = self._looks_with_topics_missing >= LOOKS_BEFORE_A_TOPIC_IS_GONE
            raise (ServiceRefused if gone else ServiceUnavailable)(f"topic {missing} does not exist any more")
        self._looks_with_topics_missing = 0
        if any(
            outputs[name].partition_count < topic.partition_count for name, topic in offset_topics.items()
        ):
            provide_offset_topics(self._runtime.output_cluster, inputs)
        # The ends of all partitions are asked for, so that a newly assigned one has its lag at once.
        partitions = [partition for topic in inputs.values() for partition in topic.partitions]
        self._ends = cluster.ends(partitions, committed_only=False)
        self._note_blocked(cluster.ends(partitions))

    def _note_blocked(self, stable_ends: Offsets) -> None:
        blocked, now = {}, time.monotonic()
        for partition, offset in stable_ends.items():
            if offset < self._ends[partition]:
                before, since = self._blocked.get(partition, (offset, now))
                blocked[partition] = (offset, since if before == offset else now)
        self._blocked = blocked
        for (topic, number), (offset, since) in blocked.items():
            if now - since > BLOCKED_WARNING_SECONDS and self._blocked_lines.take():
                log.warning(
                    "an open transaction blocks the input", topic=topic, partition=number, offset=offset
                )
