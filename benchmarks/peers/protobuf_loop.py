"""The `uplinks` job on Confluent's Protobuf serializers, which edits each message in place."""

from decimal import ROUND_HALF_UP, Decimal
from os import environ

from bare_loop import main
from by_hand import HUNDREDTH, pseudonym
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from uplinks_pb2 import Uplink  # The benchmark compiles it, with the field that the job adds.


def change(event):
    device, message = event.end_device_ids, event.uplink_message
    if device.application_ids.application_id == "lab":
        return None
    event.device = pseudonym(device.device_id, device.dev_eui)
    event.ClearField("correlation_ids")
    message.ClearField("frm_payload")
    for name in ("dev_addr", "device_id", "dev_eui"):
        device.ClearField(name)
    for reception in message.rx_metadata:
        reception.ClearField("gateway_ids")
        reception.ClearField("uplink_token")
        if reception.HasField("location"):
            location = reception.location
            location.latitude = float(Decimal(repr(location.latitude)).quantize(HUNDREDTH, ROUND_HALF_UP))
            location.longitude = float(Decimal(repr(location.longitude)).quantize(HUNDREDTH, ROUND_HALF_UP))
    return event


if __name__ == "__main__":
    registry = SchemaRegistryClient({"url": environ["TAILRACE_SCHEMA_REGISTRY_URL"]})
    by_topic = {"subject.name.strategy.type": "TOPIC"}
    read, write = ProtobufDeserializer(Uplink, by_topic), ProtobufSerializer(Uplink, registry, by_topic)
    source, target = (SerializationContext(environ[name], "value") for name in ("SOURCE", "TARGET"))
    main(lambda data: write(event, target) if (event := change(read(data, source))) else None)
