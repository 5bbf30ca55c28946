"""A backfill gives the windows of the live run, however unevenly its partitions are read."""

import json
import random
import signal
import time
from collections import Counter

import pytest

from tests.servers.client import Kafka
from tests.servers.proxy import proxied_kafka
from tests.state.support import NOON

MINUTES = 40
RECORDS_A_MINUTE = [256, 64, 16, 8, 4, 2, 1, 1]  # In each partition.
IDLE_SECONDS = 0.5
INTERRUPTION_SECONDS = 3


def minute_of_records(minute):
    """Each partition's are out of order, within the grace."""
    chance = random.Random(minute)
    for partition, count in enumerate(RECORDS_A_MINUTE):
        for number in range(count):
            yield {
                "value": json.dumps({"cell": chance.randrange(3)}),
                "timestamp": NOON + minute * 60_000 + number * 60_000 // count + chance.randrange(9_000),
                "partition": partition,
            }


@pytest.mark.slow
def test_a_backfill_of_skewed_partitions_equals_the_live_run_through_a_pause_and_an_outage(workers):
    minutes = [list(minute_of_records(minute)) for minute in range(MINUTES)]
    expected = Counter(
        (message["timestamp"] // 60_000 * 60_000, json.loads(message["value"])["cell"])
        for messages in minutes
        for message in messages
    )
    # These close every window, and are in none that closes during the test.
    minutes.append([{"value": "{}", "timestamp": NOON + 86_400_000, "partition": n} for n in range(8)])
    total = sum(map(len, minutes))

    with proxied_kafka() as (broker, proxy):
        kafka = Kafka(broker.address)
        source = kafka.topic("in", 8, retention_ms=-1)

        def start(idle, **settings):
            step = {"by": {"cell": "cell"}, "every": "1m", "late": "drop", "fields": {"n": "count(*)"}}
            out = kafka.topic("out", retention_ms=-1)
            pipeline = workers.pipeline(source, out, steps=[{"aggregate": step | {"idle": idle}}])
            return workers.start("run", pipeline, "--create-topics", **settings).ready(), out

        def consumed(worker):
            return worker.metric("tailrace_records_consumed_total")

        def windows(worker, out):
            worker.until(lambda: consumed(worker) >= total and len(kafka.read(out)) >= len(expected))
            assert worker.metric("tailrace_records_late_total") == 0
            worker.stop()
            results = [(message.timestamp()[1], json.loads(message.value())) for message in kafka.read(out)]
            return [
                ((start, result["cell"]), result["n"])
                for start, result in results
                if start < NOON + 86_400_000
            ]

        live, live_out = start("never", bootstrap_servers=broker.address)
        for messages in minutes:
            kafka.write(source, messages)
        live_windows = windows(live, live_out)

        # Small fetches over a slow link, so that the busiest partitions fall far behind the others.
        proxy.round_trip = 0.1
        backfill, backfill_out = start(
            f"{IDLE_SECONDS * 1000:.0f}ms",
            bootstrap_servers=proxy.address,
            kafka__max_partition_fetch_bytes=1_000,
        )
        backfill.until(lambda: consumed(backfill))
        backfill.process.send_signal(signal.SIGSTOP)
        time.sleep(INTERRUPTION_SECONDS)
        backfill.process.send_signal(signal.SIGCONT)
        with proxy.black_hole():
            time.sleep(INTERRUPTION_SECONDS)
            assert consumed(backfill) < total
        proxy.round_trip = 0
        assert windows(backfill, backfill_out) == live_windows == sorted(expected.items())
