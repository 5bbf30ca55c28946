import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Locale;

/** changes.yaml, written by hand for Kafka Streams. */
class Changes extends StreamsJob {
  boolean isWanted(ObjectNode event) {
    return !"r".equals(event.get("op").textValue());
  }

  void reshape(ObjectNode event) {
    anonymize(event.get("before"));
    anonymize(event.get("after"));
    if (event.get("after") instanceof ObjectNode after) {
      after.put("country", after.get("country").textValue().toUpperCase(Locale.ROOT));
    }
  }

  private void anonymize(JsonNode side) {
    if (side instanceof ObjectNode row) {
      row.remove("full_name");
      row.remove("ssn");
      pseudonymize(row, "email");
    }
  }
}
