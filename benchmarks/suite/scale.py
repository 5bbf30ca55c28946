"""Ten times the fields, the size and the backlog. Targets: no more time for a byte, and no more memory."""

import math
from dataclasses import replace

from benchmarks.contenders import tailrace
from benchmarks.report import ratio
from benchmarks.workloads import WORKLOADS, tidy
from benchmarks.workloads.made_up import opaque

SENSORS = WORKLOADS["sensors"]
RECORDS = 400_000


def wide(record, chance):
    extra = {f"channel_{n}": round(chance.random(), 4) if n % 2 else f"state-{n}" for n in range(144)}
    return tidy(record | extra, chance)


def large(record, chance):
    return tidy(record | {"waveform": opaque(chance, 2_200)}, chance)


def run(bench):
    streams = {
        "Usual": (RECORDS, tidy),
        "Ten times the fields": (RECORDS * 0.75, wide),
        "Ten times the size": (RECORDS * 0.75, large),
        "Ten times the backlog": (RECORDS * 10, tidy),
    }
    contender = replace(tailrace(SENSORS.pipeline), warm_up_seconds=0.3)
    entries = [
        (replace(contender, name=name), bench.filled(SENSORS.values(bench.scaled(count), write)))
        for name, (count, write) in streams.items()
    ]
    usual, *others = bench.in_turn(*entries, seconds=math.inf)
    for (name, (_, write)), taken in zip(list(streams.items())[1:], others, strict=True):
        speed = ratio(taken, usual, factor=SENSORS.mean_bytes(write) / SENSORS.mean_bytes())
        print(f"  {name}: bytes a second {speed}, memory {ratio(taken, usual, 'memory_mib')}")
