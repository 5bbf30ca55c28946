"""Parses log lines, and flattens and routes `clicks`, against Kafka Streams. Target: each at least 1.0."""

import random
from dataclasses import replace
from itertools import cycle, islice

from benchmarks.contenders import PIPELINES, kafka_streams, tailrace
from benchmarks.report import ratio, require_agreement, show_ratios
from benchmarks.workloads import POOL_RECORDS, WORKLOADS

LINES = 6_000_000
OUTPUTS = {"parsing": 1, "flattening": 1, "routing": 20}


def run(bench):
    ratios, clicks = {}, WORKLOADS["clicks"]
    for job, outputs in OUTPUTS.items():
        print(f"  {job}", flush=True)
        source = bench.filled(access_log(bench.scaled(LINES))) if job == "parsing" else bench.stream(clicks)
        measured = bench.in_turn(
            (tailrace(PIPELINES / f"{job}.yaml", outputs=outputs), source),
            (replace(kafka_streams(clicks, job), outputs=outputs), source),
        )
        require_agreement(*measured)
        ratios[job] = ratio(*measured, "records_a_second")
    show_ratios("Speed, to Kafka Streams'", ratios)


def access_log(count):
    """Lines of a web server's log, in the combined format."""
    number = random.Random(1).randrange
    pool = [
        f"198.51.100.{number(256)} - u{number(10**6)} [02/Jan/2026:10:{number(60):02}:{number(60):02} +0000] "
        f'"GET /api/v2/items/{number(10**6)} HTTP/1.1" {200 if number(10) else 404} {number(90_000)} '
        f'"https://example.net/?q=desk" "Mozilla/5.0 (X11; Linux) Firefox/{number(125, 135)}.0"'.encode()
        for _ in range(POOL_RECORDS)
    ]
    return islice(cycle(pool), count)
