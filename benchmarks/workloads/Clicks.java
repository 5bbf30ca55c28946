import com.fasterxml.jackson.databind.node.ObjectNode;

/** clicks.yaml, written by hand for Kafka Streams. */
class Clicks extends StreamsJob {
  boolean isWanted(ObjectNode event) {
    return !"bot".equals(event.get("channel").textValue());
  }

  void reshape(ObjectNode event) {
    pseudonymize(event, "userId");
    ((ObjectNode) event.get("properties")).remove("email");
    ObjectNode context = (ObjectNode) event.get("context");
    context.remove("traits");
    context.remove("userAgent");
    String address = context.get("ip").textValue();
    context.put("ip", address.substring(0, address.lastIndexOf('.') + 1) + "0");
  }
}
