"""An hour of one worker with state, which `all` leaves out. Target: flat memory, threads and descriptors."""

import random
import time
from itertools import islice
from statistics import median

import psutil

from benchmarks.suite.state_size import live_mib, with_state

SECONDS, RATE, SENSORS = 3600, 2_000, 5_000
SAMPLES, SAMPLES_A_LINE = 120, 6
# How much each figure may grow from the second quarter to the last. In the first, the state fills.
# One thread comes and goes. The live state, which is what compaction keeps, saws between its sweeps.
TOLERATED = {
    "MiB of memory": 0.05,
    "threads": 0.07,
    "descriptors": 0,
    "entries": 0.1,
    "MiB of live state": 0.25,
}


def readings(count):
    """An hour's worth, whatever their count. Sensors come and go, and one reading in ten is a repeat."""
    chance, start = random.Random(1), (int(time.time()) - SECONDS) * 1000
    for number in range(count):
        if number % 10 != 9:
            key = b"sensor-%d" % (number // 500 + chance.randrange(SENSORS))
            value = b'{"message_id":"%032x","temperature":%.1f}' % (chance.getrandbits(128), chance.gauss(20))
        yield {"key": key, "value": value, "timestamp": start + number * SECONDS * 1000 // count}


def sample(kafka, worker, state_topic):
    process = psutil.Process(worker.process.pid)
    # Without the libraries' pages, which the kernel may take back and so hide a leak. Only Linux counts them.
    memory = process.memory_info()
    own = (memory.rss - getattr(memory, "shared", 0)) / 2**20, process.num_threads(), process.num_fds()
    figures = *own, worker.metric("tailrace_state_entries"), live_mib(kafka, state_topic)
    return dict(zip(TOLERATED, figures, strict=True))


def soak(bench, worker, source, state_topic):
    """Feeds the worker steadily, and gives its figures over time."""
    seconds, samples = bench.scaled(SECONDS), []
    messages, producer, began = readings(seconds * RATE), bench.kafka.producer(), time.monotonic()
    for tenth in range(1, seconds * 10 + 1):
        for message in islice(messages, RATE // 10):
            producer.produce(source, **message)
        assert producer.flush(60) == 0
        time.sleep(max(0, began + tenth / 10 - time.monotonic()))
        if tenth * SAMPLES // (seconds * 10) > len(samples):
            samples.append(sample(bench.kafka, worker, state_topic))
            if len(samples) % SAMPLES_A_LINE == 0:
                figures = ", ".join(f"{value:,.0f} {name}" for name, value in samples[-1].items())
                logged = sum(map(len, bench.kafka.stream(state_topic))) / 2**20
                minutes = (time.monotonic() - began) / 60
                print(f"  {minutes:4.1f} min: {figures} in a topic of {logged:,.0f} MiB", flush=True)
    worker.until(lambda: worker.metric("tailrace_records_consumed_total") == seconds * RATE)
    print(
        f"  {seconds * RATE:,} records gave {worker.metric('tailrace_records_produced_total'):,.0f} results"
    )
    return samples


def judge(samples):
    print("  Medians of the second quarter and of the last")
    quarter, grown = len(samples) // 4, []
    for name, tolerated in TOLERATED.items():
        values = [each[name] for each in samples]
        early, late = median(values[quarter : 2 * quarter]), median(values[-quarter:])
        print(f"    {name:20}{early:12,.1f}{late:12,.1f}   at most {max(values):,.1f}")
        if late > early * (1 + tolerated):
            grown.append(name)
    print(f"  NOT FLAT: {', '.join(grown)}" if grown else "  Flat", flush=True)


def run(bench):
    source = bench.filled()
    with with_state(bench, "soak.yaml", source) as (start, topic):
        judge(soak(bench, start().ready(), source, topic))
