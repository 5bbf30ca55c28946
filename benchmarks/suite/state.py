"""Jobs with state, against Kafka Streams. Targets: a mean of 2, none below 1.3, a third of the memory."""

import random
import time
from dataclasses import replace

from benchmarks.bench import MOST_RECORDS
from benchmarks.contenders import PIPELINES, kafka_streams, tailrace
from benchmarks.report import ratio, require_agreement, show_ratios
from benchmarks.workloads import POOL_RECORDS, WORKLOADS

JOBS = ("dedupe", "deadband", "averages")
SENSORS = 10_000


def readings(count):
    """The sensors send 1,000 readings a second between them, and one in ten is sent twice."""
    chance, pool = random.Random(1), list(WORKLOADS["sensors"].values(POOL_RECORDS))
    start = int(time.time()) // 60 * 60_000 - count // 60_000 * 60_000 - 60_000
    for number in range(count):
        value = b'{"message_id":"%032x",%b' % (chance.getrandbits(128), chance.choice(pool)[1:])
        message = {"key": b"sensor-%04d" % (number % SENSORS), "value": value, "timestamp": start + number}
        yield from [message] * (1 + (chance.random() < 0.1))


def run(bench):
    source, measured = bench.filled(), {}
    bench.kafka.write(source, readings(bench.scaled(MOST_RECORDS)))
    for job in JOBS:
        print(f"  {job}", flush=True)
        ours = tailrace(PIPELINES / f"{job}.yaml")
        ours = replace(ours, command=[*ours.command, "--create-topics"])
        measured[job] = bench.in_turn((ours, source), (kafka_streams(WORKLOADS["sensors"], job), source))
        require_agreement(*measured[job])
    for title, of in (("Speed", "records_a_second"), ("Memory", "memory_mib")):
        show_ratios(f"{title}, to Kafka Streams'", {job: ratio(*both, of) for job, both in measured.items()})
