"""A transactional loop with no checks. It copies, or runs the named job on Confluent's serializers."""

import gc
import sys
from os import environ

import by_hand
from confluent_kafka import Consumer, Producer


def avro_job(change):
    from confluent_kafka.schema_registry import SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
    from confluent_kafka.serialization import SerializationContext

    registry = SchemaRegistryClient({"url": environ["TAILRACE_SCHEMA_REGISTRY_URL"]})
    by_topic = {"subject.name.strategy.type": "TOPIC"}
    read, write = (
        AvroDeserializer(registry, conf=by_topic),
        AvroSerializer(registry, environ["SCHEMA"], conf=by_topic),
    )
    source, target = (SerializationContext(environ[name], "value") for name in ("SOURCE", "TARGET"))
    return lambda data: write(event, target) if (event := change(read(data, source))) else None


def main(job):
    group, target = environ["GROUP"], environ["TARGET"]
    common = {"bootstrap.servers": environ["TAILRACE_BOOTSTRAP_SERVERS"], "retry.backoff.ms": 10}
    reading = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    writing = {"compression.type": "lz4", "linger.ms": 20, "delivery.report.only.error": True}
    consumer = Consumer(common | reading | {"group.id": group})
    producer = Producer(common | writing | {"transactional.id": group, "partitioner": "murmur2_random"})
    producer.init_transactions()
    consumer.subscribe([environ["SOURCE"]])
    gc.disable()
    while True:
        if messages := consumer.consume(10_000, 0.1):
            producer.begin_transaction()
            for message in messages:
                if not message.error() and (value := job(message.value()) if job else message.value()):
                    stamp, headers = message.timestamp()[1], message.headers()
                    producer.produce(target, value, message.key(), timestamp=stamp, headers=headers)
            positions = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
            producer.commit_transaction()


if __name__ == "__main__":
    main(avro_job(getattr(by_hand, sys.argv[1])) if sys.argv[1:] else None)
