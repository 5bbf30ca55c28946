import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.RoundingMode;

/** uplinks.yaml, written by hand for Kafka Streams. */
class Uplinks extends StreamsJob {
  boolean isWanted(ObjectNode event) {
    return !"lab".equals(event.get("end_device_ids").get("application_ids").get("application_id").textValue());
  }

  void reshape(ObjectNode event) {
    event.remove("correlation_ids");
    ObjectNode device = (ObjectNode) event.get("end_device_ids");
    device.remove("dev_addr");
    event.put("device", pseudonym(device.remove("device_id"), device.remove("dev_eui")));
    ObjectNode message = (ObjectNode) event.get("uplink_message");
    message.remove("frm_payload");
    for (JsonNode each : message.get("rx_metadata")) {
      ObjectNode reception = (ObjectNode) each;
      reception.remove("gateway_ids");
      reception.remove("uplink_token");
      if (reception.get("location") instanceof ObjectNode location) {
        location.put("latitude", blurred(location.get("latitude")));
        location.put("longitude", blurred(location.get("longitude")));
      }
    }
  }

  private static double blurred(JsonNode degrees) {
    return degrees.decimalValue().setScale(2, RoundingMode.HALF_UP).doubleValue();
  }
}
