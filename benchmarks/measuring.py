"""Measures a contender's steady state by its committed offsets."""

import operator
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from benchmarks.contenders import Contender
from benchmarks.running import PARTITIONS, Run, running
from tests.servers.client import Kafka
from tests.servers.workers import SECRET
from worker.sql.digest import keyed_digest

# Shares of the input. The clock starts by the first, and stops by the second, before partitions run dry.
LATEST_START, LATEST_STOP = 0.65, 0.95
WARM = 0.1  # A JVM counts as warm while its compilers take less than this share of its CPU time.
LOOK_SECONDS = 0.2
RESULTS_COMPARED = 1_000


@dataclass(frozen=True)
class Measurement:
    records_a_second: float
    cpu_microseconds: float  # For one record.
    memory_mib: float  # The most that was resident.
    compiling: float  # The share of the CPU time that a JVM's compilers took, which shows how warm it was.
    results: list[tuple[bytes, bytes]]  # The first keys and values of one partition.


class _Mark(NamedTuple):
    """A contender's counters at one commit."""

    seconds: float
    records: int
    cpu_seconds: float
    compiler_seconds: float

    def since(self, earlier: "_Mark") -> "_Mark":
        return _Mark(*map(operator.sub, self, earlier))

    @property
    def compiling(self) -> float:
        return self.compiler_seconds / self.cpu_seconds if self.cpu_seconds else 0


def measure(kafka: Kafka, contender: Contender, source: str, warm_up: float, seconds: float) -> Measurement:
    """The clock runs for `seconds`. It starts after `warm_up` seconds, once a JVM's compilers are quiet."""
    total = sum(kafka.ends(source).values())
    marks, start, memory = [], None, 0
    with running(kafka, contender, source) as run:
        for done in run.commits():
            # Looking costs CPU time, which the contender and the broker need.
            if marks and time.monotonic() < marks[-1].seconds + LOOK_SECONDS and done < total * LATEST_STOP:
                continue
            marks.append(mark := _Mark(time.monotonic(), done, run.cpu_seconds(), _compiler_seconds(run)))
            memory = max(memory, run.memory_mib())
            if start is None:
                assert done < total, f"The topic is too short to time {contender.name}"
                is_quiet = mark.since(marks[-5:][0]).compiling < WARM
                if (is_quiet and mark.since(marks[0]).seconds >= warm_up) or done >= total * LATEST_START:
                    start = mark
            elif mark.since(start).seconds >= seconds or done >= total * LATEST_STOP:
                break
        window = mark.since(start)
        speed, cpu = window.records / window.seconds, window.cpu_seconds / window.records * 1e6
        return Measurement(speed, cpu, memory, window.compiling, _results(run, contender))


def _compiler_seconds(run: Run) -> float:
    seconds = 0
    for thread in run.process.threads():
        with suppress(OSError):  # The thread has ended, or this is not Linux.
            if "CompilerThr" in Path(f"/proc/{run.process.pid}/task/{thread.id}/comm").read_text():
                seconds += thread.user_time + thread.system_time
    return seconds


def _results(run: Run, contender: Contender) -> list[tuple[bytes, bytes]]:
    """The first results that go from the first input partition to the first output partition."""
    results = _messages(run.kafka, run.target)
    if contender.hashes_keys:
        digest = keyed_digest(SECRET.encode())
        # Enough for the first output partition's share, even if the job deletes some.
        inputs = islice(_messages(run.kafka, run.source), 2 * PARTITIONS * RESULTS_COMPARED)
        keys = {digest(key.decode()).encode() for key, _ in inputs}
        results = (result for result in results if result[0] in keys)
    return list(islice(results, RESULTS_COMPARED))


def _messages(kafka: Kafka, topic: str) -> Iterator[tuple[bytes, bytes]]:
    # A contender may work through one input partition at a time, so it runs on until this one has results.
    with kafka.consumer(queued_max_messages_kbytes=1024, fetch_queue_backoff_ms=1) as reader:
        reader.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        while messages := reader.consume(RESULTS_COMPARED, 15):
            yield from ((message.key(), message.value()) for message in messages)
