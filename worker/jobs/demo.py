"""The worker's own loop against librdkafka's mock cluster, which needs no Java and no Docker.

The mock has no isolation and answers no admin call, so this shows the work and proves no guarantee.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import cycle, islice

from confluent_kafka import OFFSET_BEGINNING, Message, Producer, TopicPartition
from pydantic import SecretStr

from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import reader, sip
from worker.delivery.sinks import sink_for
from worker.delivery.source import Source
from worker.jobs.assembly import open_loop
from worker.monitoring.metrics import total

# The mock keeps only a few megabytes, so the feeder stays this far ahead and no further.
BACKLOG = 20_000


class Demo:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._feeder = Producer({"test.mock.num.brokers": 1, "compression.type": "lz4", "log_level": 0})
        self._fed = 0
        self._outputs = [output.topic for output in pipeline.outputs]
        for topic in (*pipeline.input.topics, *self._outputs):
            self._cluster = self._feeder.list_topics(topic, timeout=10)  # Asking for a topic makes it.
        [broker] = self._cluster.brokers.values()
        # Made without the environment, so that no setting can point the demo at a real cluster.
        settings = Settings.model_construct(
            bootstrap_servers=f"{broker.host}:{broker.port}",
            hash_secret=SecretStr(os.urandom(16).hex()),
            kafka={"group.protocol": SecretStr("consumer")},
        )
        self.runtime = Runtime(settings)

    @property
    def consumed(self) -> int:
        return total(self.runtime.metrics.consumed)

    def run(self, script: Iterator[None]) -> None:
        """The loop takes one turn each time the script yields, and stops when the script ends."""
        pipeline = self._pipeline
        source = Source(self.runtime, pipeline.group, pipeline.input.topics, pipeline.batch)
        sink = sink_for(self.runtime, {topic: Limits(topic) for topic in self._outputs}, pipeline.group)
        with open_loop(self.runtime, pipeline, source, sink) as loop:
            loop.run(finished=lambda: next(script, True) is True)

    def feed(self, events: Sequence[tuple[bytes, bytes]], count: int) -> None:
        """Each event's timestamp is its number, which its results then have too."""
        for number, (key, value) in enumerate(islice(cycle(events), count), self._fed + 1):
            self._feeder.produce(self._pipeline.input.topics[0], value, key, timestamp=number)
        self._feeder.poll(0)
        self._fed += count

    def top_up(self, events: Sequence[tuple[bytes, bytes]]) -> None:
        self.feed(events, max(0, BACKLOG - (self._fed - self.consumed)))

    def drain(self) -> Iterator[None]:
        while self.consumed < self._fed:
            yield

    def published(self) -> list[Message]:
        """What the outputs hold, read back from the broker."""
        partitions = range(len(next(iter(self._cluster.topics.values())).partitions))
        messages: list[Message] = []
        deadline = time.monotonic() + 5
        with closing(reader(self.runtime, "demo")) as consumer:
            consumer.assign(
                [TopicPartition(t, p, OFFSET_BEGINNING) for t in self._outputs for p in partitions]
            )
            while len(messages) < total(self.runtime.metrics.produced) and time.monotonic() < deadline:
                messages += sip(consumer, 0.05)[0]
        return messages
