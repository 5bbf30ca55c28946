"""Runs one contender over a filled topic on a real broker, and measures its steady state."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from confluent_kafka import KafkaException
from confluent_kafka.admin import NewTopic

from benchmarks.workload import JOB
from tests.servers.client import Kafka, unique
from tests.servers.kafka import any_kafka

PARTITIONS = 4
# The share of the input between which the clock runs: start-up and a JVM's warm-up are left out.
WINDOW = (0.4, 0.9)
LONGEST_RUN = 600


@dataclass(frozen=True)
class Contender:
    """A command that reads SERVERS, SOURCE, TARGET and GROUP from its environment."""

    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    outputs: int = 1  # Those after the first are TARGET-2, TARGET-3 and so on.


@dataclass(frozen=True)
class Run:
    process: psutil.Process
    group: str
    target: str


@dataclass(frozen=True)
class Measurement:
    records_a_second: float
    cpu_microseconds: float  # A record.
    memory_mib: float  # The most that was resident.


def tailrace(name="Tailrace", pipeline=JOB, outputs=1, **environment) -> Contender:
    return Contender(
        name, [Path(sys.executable).with_name("tailrace"), "run", pipeline], environment, outputs
    )


@contextmanager
def broker() -> Iterator[Kafka]:
    with any_kafka() as address:
        yield Kafka(address)


@contextmanager
def filled(kafka: Kafka, events: Iterable[tuple[bytes, bytes]], **config) -> Iterator[str]:
    """A new topic that holds these keys and values."""
    topic = kafka.topic("events", PARTITIONS, **config)
    kafka.write(topic, ({"key": key, "value": value} for key, value in events))
    yield topic
    kafka.admin.delete_topics([topic])[topic].result()


def environment_for(kafka: Kafka, source: str, target: str) -> dict[str, str]:
    places = {"SERVERS": kafka.address, "SOURCE": source, "TARGET": target, "GROUP": unique("benchmark")}
    return os.environ | places | {"TAILRACE_BOOTSTRAP_SERVERS": kafka.address, "TAILRACE_HTTP_PORT": "0"}


@contextmanager
def running(kafka: Kafka, contender: Contender, source: str) -> Iterator[Run]:
    target = kafka.topic("output", PARTITIONS)
    others = [f"{target}-{number}" for number in range(2, contender.outputs + 1)]
    for topic in others:
        kafka.admin.create_topics([NewTopic(topic, PARTITIONS, 1)])[topic].result()
    environment = environment_for(kafka, source, target) | contender.environment
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(contender.command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            yield Run(process, environment["GROUP"], target)
        except Exception:
            log.seek(0)
            print(log.read().decode()[-3000:], file=sys.stderr)
            raise
        finally:
            if process.poll() is None:
                process.kill()
            process.wait()
            for deletion in kafka.admin.delete_topics([target, *others]).values():
                deletion.result()


def progress(kafka: Kafka, run: Run, source: str) -> Iterator[int]:
    """How many records the contender has committed, twenty times a second."""
    deadline = time.monotonic() + LONGEST_RUN
    while run.process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
        try:
            yield sum(kafka.committed(run.group, source).values())
        except KafkaException:
            continue  # A new broker has no coordinator yet.
    raise RuntimeError("The contender did not finish")


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def measure(kafka: Kafka, contender: Contender, source: str) -> Measurement:
    total = sum(kafka.ends(source).values())
    marks, memory = [], 0
    with running(kafka, contender, source) as run:
        for done in progress(kafka, run, source):
            memory = max(memory, run.process.memory_info().rss)
            if done >= total * WINDOW[len(marks)] and (not marks or done > marks[0][1]):
                marks.append((time.monotonic(), done, cpu_seconds(run.process)))
                if len(marks) == len(WINDOW):
                    break
    seconds, records, cpu = (end - start for start, end in zip(*marks, strict=True))
    return Measurement(records / seconds, cpu / records * 1e6, memory / 2**20)


def in_turn(kafka: Kafka, entries: Sequence[tuple[Contender, str]], rounds=3) -> list[list[Measurement]]:
    """Each contender's measurements on its topic. Taking turns spreads the machine's moods over all."""
    measurements = [[] for _ in entries]
    for _ in range(rounds):
        for (contender, source), taken in zip(entries, measurements, strict=True):
            taken.append(measure(kafka, contender, source))
    for (contender, _), taken in zip(entries, measurements, strict=True):
        print(
            f"  {contender.name:34}"
            f"{spread([each.records_a_second / 1000 for each in taken], '.0f'):>18} thousand records/s"
            f"{statistics.median(each.cpu_microseconds for each in taken):7.1f} µs CPU"
            f"{statistics.median(each.memory_mib for each in taken):6.0f} MiB",
            flush=True,
        )
    return measurements


def spread(values: Sequence[float], style=".2f") -> str:
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def ratio(ours: Sequence[Measurement], theirs: Sequence[Measurement], of="records_a_second", factor=1) -> str:
    """The ratio of the medians, with the least and the greatest of the rounds' own ratios."""
    above, below = ([getattr(each, of) for each in taken] for taken in (ours, theirs))
    above = [each * factor for each in above]
    rounds = [a / b for a, b in zip(above, below, strict=True)]
    return (
        f"{statistics.median(above) / statistics.median(below):.2f} ({min(rounds):.2f} to {max(rounds):.2f})"
    )
