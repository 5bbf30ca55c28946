import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Locale;

/** unwrapping.yaml, written by hand for Kafka Streams. */
class Unwrapping extends StreamsJob {
  List<ObjectNode> records(ObjectNode event) {
    return event.get("after") instanceof ObjectNode row ? super.records(row) : List.of();
  }

  boolean isWanted(ObjectNode row) {
    return true;
  }

  void reshape(ObjectNode row) {
    row.remove("full_name");
    row.remove("ssn");
    pseudonymize(row, "email");
    row.put("country", row.get("country").textValue().toUpperCase(Locale.ROOT));
  }
}
