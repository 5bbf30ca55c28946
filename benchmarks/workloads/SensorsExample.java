import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Locale;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;

/** sensors-example.yaml, written by hand for Kafka Streams. */
class SensorsExample extends StreamsJob {
  private static final List<String> UNWANTED = List.of("operator_name", "operator_email", "debug_seq");
  private static final List<String> IN_ALERTS = List.of("timestamp", "sensor", "pressure");
  private static final long MINUTE = 60_000;

  boolean isWanted(ObjectNode event) {
    return !"decommissioned".equals(event.get("status").textValue());
  }

  void reshape(ObjectNode event) {
    event.remove(UNWANTED);
    event.put("pressure", (double) Math.round(event.get("pressure").doubleValue() * 100));
    event.put("unit", event.get("unit").textValue().toUpperCase(Locale.ROOT));
    event.put("timestamp", event.get("timestamp").longValue() / MINUTE * MINUTE);
    event.put("sensor", pseudonym(event.remove("sensorId")));
    ObjectNode site = (ObjectNode) event.get("site");
    site.remove("zip_code");
    site.put("lat", tenthBelow(site.get("lat")));
    site.put("lon", tenthBelow(site.get("lon")));
  }

  void connect(KStream<byte[], byte[]> input, String target) {
    KStream<byte[], ObjectNode> events = input.process(Anonymizer::new);
    events.mapValues(this::written).to(target);
    events
        .filter((key, event) -> event.get("pressure").doubleValue() > 105_000)
        .mapValues(event -> written(event.objectNode().<ObjectNode>setAll(event).retain(IN_ALERTS)))
        .to(target + "-2");
  }

  /** Only a processor can set a message's timestamp. */
  private class Anonymizer extends ContextualProcessor<byte[], byte[], byte[], ObjectNode> {
    public void process(Record<byte[], byte[]> message) {
      ObjectNode event = parsed(message.value());
      if (isWanted(event)) {
        reshape(event);
        context().forward(new Record<>(hashedKey(message.key()), event, message.timestamp() / MINUTE * MINUTE));
      }
    }
  }
}
