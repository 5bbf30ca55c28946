"""Erasure requests from a topic. Targets: a million load in 10 s and cost a tenth; ten million in 1 GiB."""

import time
import uuid

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.report import ratio
from benchmarks.running import PARTITIONS, running
from benchmarks.workloads import WORKLOADS


def run(bench):
    kafka, sensors, million = bench.kafka, WORKLOADS["sensors"], bench.scaled(1_000_000)
    values = enumerate(sensors.values(bench.scaled(1_200_000)))
    source = bench.filled(b'{"owner":"%b",%b' % (_id(-1 - n).encode(), value[1:]) for n, value in values)
    requests = kafka.topic("requests", PARTITIONS, cleanup_policy="compact")
    erasing = tailrace(PIPELINES / "requests.yaml", "With a million requests", REQUESTS=requests)

    def load(first, end):
        kafka.write(requests, ({"key": _id(n), "value": b"{}"} for n in range(first, end)))
        with running(kafka, erasing, source) as worker:
            began = time.monotonic()
            next(worker.commits())
            seconds = time.monotonic() - began
            print(f"  {end:,} requests: first commit after {seconds:.1f} s, {worker.memory_mib():.0f} MiB")

    try:
        load(0, million)
        both = bench.in_turn((erasing, source), (tailrace(sensors.pipeline, "Without the rule"), source))
        print(f"  Speed: {ratio(*both)}")
        load(million, 10 * million)
    finally:
        kafka.delete(requests)


def _id(number):
    return str(uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128))
