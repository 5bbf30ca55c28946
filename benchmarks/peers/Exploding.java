import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;

/** exploding.yaml, written by hand for Kafka Streams. */
class Exploding extends StreamsJob {
  List<ObjectNode> records(ObjectNode event) {
    reshape(event);
    List<ObjectNode> records = new ArrayList<>();
    for (JsonNode reception : ((ObjectNode) event.get("uplink_message")).remove("rx_metadata")) {
      ((ObjectNode) reception).remove("uplink_token");
      ObjectNode record = event.objectNode().setAll(event);
      records.add(record.set("reception", reception));
    }
    return records;
  }

  boolean isWanted(ObjectNode event) {
    return true;
  }

  void reshape(ObjectNode event) {
    event.remove("correlation_ids");
    ((ObjectNode) event.get("end_device_ids")).remove("dev_addr");
    ((ObjectNode) event.get("uplink_message")).remove("frm_payload");
  }
}
