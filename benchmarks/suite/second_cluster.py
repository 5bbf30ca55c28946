"""The outputs in a second cluster. Target: 0.8 of the speed within one."""

from dataclasses import replace

from benchmarks.contenders import tailrace
from benchmarks.report import ratio, require_agreement
from benchmarks.workloads import WORKLOADS
from tests.servers.client import Kafka
from tests.servers.kafka import local_kafka


def run(bench):
    workload = WORKLOADS["sensors"]
    source, one = bench.stream(workload), tailrace(workload.pipeline, "One cluster")
    with local_kafka(java_options=["-XX:+UseSerialGC"]) as node:
        two = replace(one, name="Two clusters", second_cluster=Kafka(node.address))
        both = bench.in_turn((two, source), (one, source))
    require_agreement(*both)
    print(f"  Speed, two clusters to one: {ratio(*both)}")
