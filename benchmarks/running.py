"""Starts a contender, follows its commits, and cleans up after it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

import psutil
from confluent_kafka import OFFSET_BEGINNING, KafkaException, TopicPartition

from benchmarks.contenders import Contender
from tests.servers.client import Kafka
from tests.servers.workers import SECRET
from worker.kafka.offset_topics import offset_topic

PARTITIONS = 4
LONGEST_RUN = 600


@dataclass(frozen=True)
class Run:
    """A contender at work. Its consumer group has the name of its target topic."""

    kafka: Kafka
    process: psutil.Popen
    source: str
    target: str
    is_connector: bool

    def commits(self) -> Iterator[int]:
        """How many records it has committed, each time that this grows."""
        deadline, before = time.monotonic() + LONGEST_RUN, 0
        with closing(self._connector_commits() if self.is_connector else self._group_commits()) as counts:
            while self.process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.03)
                if (done := next(counts)) > before:
                    yield (before := done)
        raise RuntimeError("The contender did not finish")

    def _group_commits(self) -> Generator[int, None, None]:
        places = [TopicPartition(self.source, each) for each in range(PARTITIONS)]
        with self.kafka.consumer(self.target, isolation_level="read_uncommitted") as observer:
            while True:
                try:
                    yield sum(max(each.offset, 0) for each in observer.committed(places, 30))
                except KafkaException:  # A new broker has no coordinator yet.
                    yield 0

    def _connector_commits(self) -> Generator[int, None, None]:
        """Kafka Connect writes the last offset that it has read of each partition."""
        topic, counts = f"{self.target}-offsets", {}
        with self.kafka.consumer() as observer:
            while topic not in observer.list_topics(timeout=30).topics:
                yield 0
            observer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
            while True:
                for message in observer.consume(100, 0):
                    if not message.error():
                        counts[message.key()] = json.loads(message.value())["offset"] + 1
                yield sum(counts.values())

    def cpu_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self._processes())

    def memory_mib(self) -> float:
        return sum(each.memory_info().rss for each in self._processes()) / 2**20

    def _processes(self):
        return [self.process, *self.process.children(recursive=True)]


def environment_for(kafka: Kafka, source: str, target: str) -> dict[str, str]:
    return os.environ | {
        "SOURCE": source,
        "TARGET": target,
        "GROUP": target,
        "TAILRACE_BOOTSTRAP_SERVERS": kafka.address,
        "TAILRACE_HASH_SECRET": SECRET,
        "TAILRACE_HTTP_PORT": "0",
    }


@contextmanager
def output_topics(kafka: Kafka, count: int = 1, **config) -> Iterator[str]:
    """The name of the first. The others add -2, -3 and so on to it."""
    target = kafka.topic("output", PARTITIONS, **config)
    for number in range(2, count + 1):
        kafka.create(f"{target}-{number}", PARTITIONS)
    try:
        yield target
    finally:
        # The topics of a contender's state are named after its group, and so after the target too.
        topics = kafka.admin.list_topics(timeout=30).topics
        kafka.delete(target, *(name for name in topics if name.startswith((f"{target}-", f"{target}."))))


@contextmanager
def running(kafka: Kafka, contender: Contender, source: str) -> Iterator[Run]:
    second = contender.second_cluster
    with output_topics(second or kafka, contender.outputs) as target, tempfile.TemporaryFile() as log:
        environment = environment_for(kafka, source, target) | contender.environment
        if second:
            environment["TAILRACE_OUTPUT_BOOTSTRAP_SERVERS"] = second.address
        process = psutil.Popen(
            contender.command, env=environment, stdout=log, stderr=subprocess.STDOUT, process_group=0
        )
        try:
            committed = offset_topic(source) if second else source
            yield Run(second or kafka, process, committed, target, contender.is_connector)
        except Exception:
            log.seek(0)
            print(log.read().decode()[-3000:], file=sys.stderr)
            raise
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
