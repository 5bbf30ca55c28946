"""Speed with the broker far away. Targets: 0.6 of the speed at 50 ms, and 10,000 records a second at 350 ms.

Every run goes through the same proxy, so only the delay differs. It starts a broker of its own.
"""

from contextlib import closing

from benchmarks.bench import Bench
from benchmarks.contenders import tailrace
from benchmarks.measuring import measure
from benchmarks.report import ratio, show
from benchmarks.workloads import WORKLOADS
from tests.servers.client import Kafka
from tests.servers.proxy import proxied_kafka

SECONDS = 4
# A distant worker starts with small fetches, until it has sampled its backlog. Both phases are measured.
WARM_UP_SECONDS = {"at the start": 0, "after 15 s": 15}


def run(bench):
    sensors = WORKLOADS["sensors"]
    with (
        proxied_kafka(java_options=["-XX:+UseSerialGC"]) as (broker, proxy),
        closing(Bench(bench.rounds, [sensors], bench.size)) as own,
    ):
        own.kafka = Kafka(broker.address)
        source = own.stream(sensors)
        contender = tailrace(sensors.pipeline, TAILRACE_BOOTSTRAP_SERVERS=proxy.address)
        for phase, warm_up in WARM_UP_SECONDS.items():
            taken = {0: [], 50: [], 350: []}
            for _ in range(bench.rounds):
                for milliseconds, measurements in taken.items():
                    proxy.round_trip = milliseconds / 1000
                    measurements.append(measure(own.kafka, contender, source, warm_up, SECONDS))
            for milliseconds, measurements in taken.items():
                show(f"{milliseconds} ms away, {phase}", measurements)
            print(f"  Speed at 50 ms, {phase}: {ratio(taken[50], taken[0])}")
