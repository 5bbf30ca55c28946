"""Tailrace beside its peers, on the same job."""

import json
import statistics
import time
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from benchmarks import contenders, workload
from benchmarks.chart import write_chart
from benchmarks.harness import (
    PARTITIONS,
    cpu_seconds,
    filled,
    in_turn,
    progress,
    ratio,
    running,
    spread,
    tailrace,
)
from tests.servers.registry import any_registry

CHART = Path(__file__).parent.parent / "docs" / "throughput.svg"
RECORDS = 4_000_000
RECORDS_FOR_QUIX = 800_000  # It has no warming up to do, and would take minutes over the others' topic.
RECORDS_TO_AGREE_ON = 20_000
RECORDS_A_SECOND = 1_000


def require_agreement(kafka, entrants, source, read=json.loads):
    results = []
    for contender in entrants:
        with running(kafka, contender, source) as run:
            next(done for done in progress(kafka, run, source) if done >= RECORDS_TO_AGREE_ON)
            values = (json.dumps(read(each.value()), sort_keys=True) for each in kafka.read(run.target))
            results.append(sorted(values))
        assert len(results[-1]) == RECORDS_TO_AGREE_ON * 0.95, (
            f"{contender.name} wrote {len(results[-1])} records"
        )
        assert results[-1] == results[0], f"{contender.name} and {entrants[0].name} disagree"


def _race(kafka, events, others):
    entrants = [tailrace(), contenders.kafka_streams(), contenders.quix_streams()]
    with filled(kafka, events(RECORDS_TO_AGREE_ON)) as source:
        require_agreement(kafka, entrants, source)
    with filled(kafka, events(RECORDS)) as long, filled(kafka, events(RECORDS_FOR_QUIX)) as short:
        entrants += others
        entries = [(each, short if each.name == "Quix Streams" else long) for each in entrants]
        ours, streams, *rest = measured = in_turn(kafka, entries)
    print(f"  Speed against Kafka Streams: {ratio(ours, streams)}")
    print(f"  Memory against Kafka Streams: {ratio(ours, streams, 'memory_mib')}")
    for contender, theirs in zip(entrants[2:], rest, strict=True):
        print(f"  Speed against {contender.name}: {ratio(ours, theirs)}")
    return {each.name: taken for each, taken in zip(entrants, measured, strict=True)}


def tidy(kafka):
    """The job on compact JSON of one shape. Targets: 1.0 of Kafka Streams in a third of its memory."""
    write_chart(CHART, _race(kafka, workload.tidy, [contenders.copy_loop()]))


def untidy(kafka):
    """The job on untidy JSON, a tenth in shuffled order. Targets: 0.6 in a third of the memory."""
    _race(kafka, workload.untidy, [])


def avro(kafka):
    """The job on Avro. Target: 1.5 of a loop with Confluent's serializers."""
    with any_registry() as url:
        registry, by_topic = SchemaRegistryClient({"url": url}), {"subject.name.strategy.type": "TOPIC"}
        context = SerializationContext("benchmark", "value")
        write = AvroSerializer(registry, json.dumps(workload.SCHEMA), conf=by_topic)
        read = AvroDeserializer(registry, conf=by_topic)
        events = workload.written_by(lambda record, chance: write(record, context))
        entrants = [
            tailrace(FORMAT="avro", TAILRACE_SCHEMA_REGISTRY_URL=url),
            contenders.confluent_serializers(url, workload.RESULT_SCHEMA),
        ]
        with filled(kafka, events(RECORDS_TO_AGREE_ON)) as source:
            require_agreement(kafka, entrants, source, lambda data: read(data, context))
        with filled(kafka, events(500_000)) as source:
            print(f"  Speed: {ratio(*in_turn(kafka, [(each, source) for each in entrants]))}")


def delay(kafka):
    """1,000 records a second, then none. Targets: Kafka Streams' 99th percentile, and 2% of a core."""
    entrants = [tailrace(), contenders.kafka_streams()]
    rounds = [[_delay_and_idling(kafka, each) for each in entrants] for _ in range(3)]
    for contender, taken in zip(entrants, zip(*rounds, strict=True), strict=True):
        median, worst, idle = zip(*taken, strict=True)
        print(
            f"  {contender.name:16} median {spread(median, '.0f')} ms, "
            f"99th percentile {spread(worst, '.0f')} ms, "
            f"idle {spread(idle, '.1f')}% of a core"
        )


def _delay_and_idling(kafka, contender, warming=10, seconds=10):
    with filled(kafka, []) as source, running(kafka, contender, source) as run:
        producer, reader = kafka.producer(linger_ms=0), kafka.consumer()
        reader.assign([TopicPartition(run.target, each, OFFSET_BEGINNING) for each in range(PARTITIONS)])
        events = workload.tidy(RECORDS_A_SECOND * (warming + seconds + 1))
        began, sent, delays = time.time(), 0, []
        while (now := time.time()) < began + warming + seconds:
            while sent < (now - began) * RECORDS_A_SECOND:
                key, value = next(events)
                producer.produce(source, value, key)
                sent += 1
            stamps = [each.timestamp()[1] / 1000 for each in reader.consume(1_000, 0.002)]
            delays += [(time.time() - stamp) * 1000 for stamp in stamps if stamp > began + warming]
        producer.flush()
        reader.close()
        time.sleep(2)
        before = cpu_seconds(run.process)
        time.sleep(5)
        idle = (cpu_seconds(run.process) - before) / 5 * 100
    return statistics.median(delays), statistics.quantiles(delays, n=100)[-1], idle
