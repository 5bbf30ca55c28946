import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;

/** flattening.yaml, written by hand for Kafka Streams. */
class Flattening extends StreamsJob {
  List<ObjectNode> records(ObjectNode event) {
    ObjectNode flat = event.objectNode();
    flatten(event, "", flat);
    return List.of(flat);
  }

  private static void flatten(JsonNode object, String prefix, ObjectNode flat) {
    for (Map.Entry<String, JsonNode> field : object.properties()) {
      String name = prefix.isEmpty() ? field.getKey() : prefix + field.getKey();
      if (field.getValue().isObject()) {
        flatten(field.getValue(), name + "_", flat);
      } else {
        flat.set(name, field.getValue());
      }
    }
  }

  boolean isWanted(ObjectNode event) {
    return true;
  }

  void reshape(ObjectNode event) {}
}
