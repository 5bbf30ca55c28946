"""What a benchmark is handed: its options, a broker, filled topics and a way to measure contenders."""

import os
import subprocess
import time
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property

from benchmarks.contenders import TAILRACE, Contender
from benchmarks.measuring import Measurement, measure
from benchmarks.report import show
from benchmarks.running import PARTITIONS, environment_for
from benchmarks.workloads import Workload, Writer, tidy
from tests.servers.client import Kafka
from tests.servers.kafka import any_kafka
from tests.servers.registry import any_registry

# Enough to last a JVM through its warm-up and its measurement.
MOST_RECORDS, MOST_BYTES = 4_000_000, 4_800_000_000


class Bench:
    def __init__(self, rounds: int, workloads: list[Workload], size: float):
        self.rounds = rounds
        self.workloads = workloads
        self.size = size
        self._servers, self._topics = ExitStack(), ExitStack()
        self._streams = {}
        self._measured = {}

    @cached_property
    def kafka(self) -> Kafka:
        # With the optimizing compiler, unlike the tests' broker: it shares the cores with the contenders.
        return Kafka(self._servers.enter_context(any_kafka(java_options=["-XX:+UseSerialGC"])))

    @cached_property
    def registry_url(self) -> str:
        return self._servers.enter_context(any_registry())

    def scaled(self, count: float) -> int:
        """A number of records, under `--size`."""
        return round(count * self.size)

    def filled(self, values: Iterable[bytes] = (), **config) -> str:
        """A new topic with these values, each under a key of its own. It lasts until the benchmark ends."""
        return self._filled(self._topics, values, **config)

    def stream(self, workload: Workload, write: Writer = tidy, share: float = 1) -> str:
        """A topic of the workload's records, which is filled once for all benchmarks."""
        if (key := (workload.stream, write, share)) not in self._streams:
            count = min(MOST_RECORDS, MOST_BYTES / workload.mean_bytes(write))
            self._streams[key] = self._filled(
                self._servers, workload.values(self.scaled(count * share), write)
            )
        return self._streams[key]

    def _filled(self, lifetime, values, **config):
        topic = self.kafka.topic("events", PARTITIONS, **config)
        lifetime.callback(self.kafka.delete, topic)
        producer, count = self.kafka.producer(linger_ms=50, delivery_report_only_error=True), 0
        for count, value in enumerate(values, 1):
            producer.produce(topic, value, b"k%d" % count)
            if count % 20_000 == 0:
                producer.flush()
        producer.flush()
        assert sum(self.kafka.ends(topic).values()) == count
        return topic

    def in_turn(self, *entries: tuple[Contender, str], seconds: float = 3) -> list[list[Measurement]]:
        """Measures each contender on its topic, in every round, and prints a line for each.

        Taking turns spreads the machine's noise over all. What an earlier benchmark measured is reused.
        """
        keys = [repr(entry) for entry in entries]
        fresh = {key: entry for key, entry in zip(keys, entries, strict=True) if key not in self._measured}
        for _ in range(self.rounds):
            for key, (contender, source) in fresh.items():
                warm_up = contender.warm_up_seconds * self.size
                taken = measure(self.kafka, contender, source, warm_up, seconds * self.size)
                self._measured.setdefault(key, []).append(taken)
        for key, (contender, _) in zip(keys, entries, strict=True):
            show(contender.name if key in fresh else f"{contender.name} (from above)", self._measured[key])
        return [self._measured[key] for key in keys]

    def timed(self, *arguments: str | os.PathLike, source: str, target: str, **variables: str) -> float:
        """The seconds that a `tailrace` command takes, start-up included."""
        environment, began = environment_for(self.kafka, source, target) | variables, time.monotonic()
        done = subprocess.run([TAILRACE, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return time.monotonic() - began

    def delete_topics(self) -> None:
        self._topics.close()

    def close(self) -> None:
        with self._servers:
            self.delete_topics()
