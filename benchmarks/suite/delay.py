"""1,000 records a second, then none. Targets: Kafka Streams' 99th percentile, and 2% of a core when idle."""

import statistics
import time

from confluent_kafka import TopicPartition

from benchmarks.contenders import kafka_streams, tailrace
from benchmarks.report import spread
from benchmarks.running import running
from benchmarks.workloads import WORKLOADS

RECORDS_A_SECOND = 1_000
# A backlog warms a JVM far sooner than this trickle would.
WARM_UP_RECORDS, SETTLING_SECONDS, ROUND_SECONDS, IDLE_SECONDS = 1_000_000, 3, 8, 5
SENSORS = WORKLOADS["sensors"]


def run(bench):
    for contender in (tailrace(SENSORS.pipeline), kafka_streams(SENSORS)):
        backlog = bench.scaled(WARM_UP_RECORDS)
        with running(bench.kafka, contender, bench.filled(SENSORS.values(backlog))) as run:
            next(done for done in run.commits() if done >= backlog)
            rounds = _delays(run, bench.rounds, max(1, ROUND_SECONDS * bench.size))
            before = run.cpu_seconds()
            time.sleep(IDLE_SECONDS)
            idle = (run.cpu_seconds() - before) / IDLE_SECONDS
        medians = [statistics.median(each) for each in rounds]
        worst = [statistics.quantiles(each, n=100)[-1] for each in rounds]
        print(
            f"    {contender.name:16}median {spread(medians, '.0f')} ms, "
            f"99th percentile {spread(worst, '.0f')} ms, idle {idle:.1%} of a core"
        )


def _delays(run, rounds, seconds):
    """For each round, the milliseconds from each record's sending to its result's being read as committed."""
    # Sending goes on after the last round, so that its slowest records are counted too.
    duration = rounds * seconds + 2 * SETTLING_SECONDS
    values, delays = SENSORS.values(round(RECORDS_A_SECOND * (duration + 1))), [[] for _ in range(rounds)]
    producer, ends = run.kafka.producer(linger_ms=0), run.kafka.ends(run.target)
    with run.kafka.consumer() as reader:
        reader.assign([TopicPartition(run.target, *each) for each in ends.items()])
        began, sent = time.time(), 0
        while (now := time.time()) < began + duration:
            while sent < (now - began) * RECORDS_A_SECOND:
                producer.produce(run.source, next(values), b"k%d" % sent)
                sent += 1
            for message in reader.consume(1_000, 0.002):
                stamp = message.timestamp()[1] / 1000
                if 0 <= (number := int((stamp - began - SETTLING_SECONDS) // seconds)) < rounds:
                    delays[number].append((time.time() - stamp) * 1000)
    producer.flush()
    # The job deletes one record in twenty.
    assert all(len(each) > 0.9 * RECORDS_A_SECOND * seconds for each in delays), "The contender fell behind"
    return delays
