"""Runs the worker's loop for the demo, on librdkafka's mock cluster, which needs no Java and no Docker.

The mock has no isolation and answers no admin call, so this shows the work and proves no guarantee.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import cycle, islice

from confluent_kafka import Message
from pydantic import SecretStr

from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.source import GroupSource
from worker.jobs.loop_setup import open_loop
from worker.kafka.mock import MockCluster
from worker.kafka.reader import PartitionReader
from worker.monitoring.metrics import total

# The mock keeps only a few megabytes, so the feeder stays this far ahead and no further.
BACKLOG = 20_000

MINUTE = 60_000


class Demo:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._fed = 0
        self._outputs = [output.topic for output in pipeline.outputs]
        self._cluster = MockCluster([*pipeline.input.topics, *self._outputs])
        self._feeder = self._cluster.producer
        # Made without the environment, so that no setting can change the demo.
        settings = Settings.model_construct(hash_secret=SecretStr(os.urandom(16).hex()))
        self.runtime = Runtime(settings, cluster=self._cluster)

    @property
    def consumed(self) -> int:
        return total(self.runtime.metrics.consumed)

    def run(self, script: Iterator[None]) -> None:
        """The loop takes one turn each time the script yields, and stops when the script ends."""
        pipeline = self._pipeline
        source = GroupSource(
            self.runtime, self._cluster, pipeline.group, pipeline.input.topics, pipeline.batch
        )
        limits = {topic: Limits(topic) for topic in self._outputs}
        with open_loop(self.runtime, pipeline, source, limits) as loop:
            loop.run(finished=lambda: next(script, True) is True)

    def feed(self, events: Sequence[tuple[bytes, bytes]], count: int) -> None:
        """Produces `count` events.

        An event's timestamp is its number in minutes, and its results keep that.
        """
        for number, (key, value) in enumerate(islice(cycle(events), count), self._fed + 1):
            self._feeder.produce(self._pipeline.input.topics[0], value, key, timestamp=number * MINUTE)
        self._feeder.poll(0)
        self._fed += count

    def top_up(self, events: Sequence[tuple[bytes, bytes]]) -> None:
        self.feed(events, max(0, BACKLOG - (self._fed - self.consumed)))

    def drain(self) -> Iterator[None]:
        while self.consumed < self._fed:
            yield

    def published(self) -> list[Message]:
        """What the outputs hold, read back from the broker."""
        topics = self._cluster.topics(self._outputs).values()
        messages: list[Message] = []
        deadline = time.monotonic() + 5
        with closing(PartitionReader(self._cluster, "demo", self._outputs)) as reader:
            reader.assign({partition: 0 for topic in topics for partition in topic.partitions})
            while len(messages) < total(self.runtime.metrics.produced) and time.monotonic() < deadline:
                messages += reader.read(0.05)[0]
        return messages
