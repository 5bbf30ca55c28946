import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;

/** hooks.yaml, written by hand for Kafka Streams. */
class Hooks extends StreamsJob {
  boolean isWanted(ObjectNode event) {
    return !"deleted".equals(event.path("action").textValue());
  }

  void reshape(ObjectNode event) {
    removeAddresses(event);
    pseudonymize(event.path("sender"), "login");
  }

  private static void removeAddresses(JsonNode node) {
    if (node.isArray()) {
      node.forEach(Hooks::removeAddresses);
    } else if (node.isObject()) {
      for (var fields = node.properties().iterator(); fields.hasNext(); ) {
        var field = fields.next();
        if (field.getKey().endsWith("_url") || field.getKey().contains("email")) {
          fields.remove();
        } else {
          removeAddresses(field.getValue());
        }
      }
    }
  }
}
