import com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;

/** routing.yaml, written by hand for Kafka Streams. */
class Routing extends StreamsJob {
  void connect(KStream<byte[], byte[]> input, String target) {
    String[] topics = new String[21];
    for (int shelf = 1; shelf < topics.length; shelf++) {
      topics[shelf] = shelf == 1 ? target : target + "-" + shelf;
    }
    Serde<ObjectNode> json = Serdes.serdeFrom((topic, record) -> written(record), (topic, data) -> parsed(data));
    input.mapValues(this::parsed)
        .peek((key, event) -> reshape(event))
        .to((key, event, context) -> topics[event.get("shelf").intValue()], Produced.valueSerde(json));
  }

  boolean isWanted(ObjectNode event) {
    return true;
  }

  void reshape(ObjectNode event) {
    String path = event.get("context").get("page").get("path").textValue();
    event.put("shelf", Integer.parseInt(path.substring(3)) % 20 + 1);
  }
}
