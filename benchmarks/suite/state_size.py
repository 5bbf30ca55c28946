"""Ten million entries. Targets: within 1 GiB, restored in a minute, and flat over ten times `within`."""

import random
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from benchmarks.contenders import PIPELINES
from benchmarks.running import LONGEST_RUN, output_topics
from tests.servers.workers import Workers

WITHIN_MS = 600_000  # As in dedupe.yaml.


def distinct(count, start, milliseconds):
    """Messages that all differ, spread evenly over a span of time."""
    chance = random.Random(start)
    for number in range(count):
        yield {
            "key": b"sensor-%04d" % (number % 10_000),
            "value": b'{"message_id":"%032x"}' % chance.getrandbits(128),
            "timestamp": start + number * milliseconds // count,
        }


@contextmanager
def with_state(bench, name, source):
    """Gives a function that starts a worker on that pipeline, and the name of the state topic."""
    with (
        tempfile.TemporaryDirectory() as folder,
        output_topics(bench.kafka) as target,
        closing(Workers(bench.kafka.address, Path(folder))) as workers,
    ):
        pipeline = Path(folder) / name
        text = (PIPELINES / name).read_text().replace("${SOURCE:-raw}", source)
        pipeline.write_text(text.replace("${TARGET:-clean}", target).replace("${GROUP:-benchmark}", target))
        yield lambda: workers.start("run", pipeline, "--create-topics"), f"{target}.state"


def peak_mib(worker, is_done):
    """The most memory that a worker has resident until `is_done()`."""
    process, sizes = psutil.Process(worker.process.pid), []

    def look():
        time.sleep(0.2)
        sizes.append(process.memory_info().rss)
        return is_done()

    worker.until(look, LONGEST_RUN)
    return max(sizes) >> 20


def filling(worker, records):
    return peak_mib(worker, lambda: worker.metric("tailrace_records_consumed_total") == records)


def live_mib(kafka, topic):
    """What compaction must keep of a topic."""
    return sum({message.key(): len(message) for message in kafka.stream(topic)}.values()) / 2**20


def restoring(bench, start_ms):
    entries, source = bench.scaled(10_000_000), bench.filled()
    bench.kafka.write(source, distinct(entries, start_ms, WITHIN_MS // 2))
    with with_state(bench, "dedupe.yaml", source) as (start, topic):
        filled = filling(first := start(), entries)
        first.stop()
        began, second = time.monotonic(), start()

        def is_restored():
            return second.get("/readyz")[0] == 200 and second.metric("tailrace_state_entries") == entries

        restored, seconds = peak_mib(second, is_restored), time.monotonic() - began
        print(
            f"  {entries:,} entries: {filled} MiB at most, and {live_mib(bench.kafka, topic):.0f} MiB stored"
        )
        print(f"  Restored in {seconds:.1f} s with the start, in {restored} MiB at most", flush=True)


def flatness(bench, start_ms):
    entries, source, memory, stored = bench.scaled(500_000), bench.filled(), [], []
    with with_state(bench, "dedupe.yaml", source) as (start, topic):
        worker = start()
        for span in range(10):
            bench.kafka.write(source, distinct(entries, start_ms + span * WITHIN_MS, WITHIN_MS))
            memory.append(filling(worker, (span + 1) * entries))
            stored.append(round(live_mib(bench.kafka, topic), 1))
    print(f"  After each of ten times `within`, with {entries:,} entries in each")
    print(f"    MiB of memory: {memory}\n    MiB that compaction keeps of the state topic: {stored}")


def run(bench):
    start_ms = int(time.time()) * 1000 - 11 * WITHIN_MS
    restoring(bench, start_ms)
    flatness(bench, start_ms)
