import com.fasterxml.jackson.databind.node.ObjectNode;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;

/** sensors.yaml, written by hand for Kafka Streams. */
class Sensors extends StreamsJob {
  private static final List<String> UNWANTED = List.of("operator_name", "operator_email", "debug_seq");
  private final MessageDigest md5;

  Sensors() throws NoSuchAlgorithmException {
    md5 = MessageDigest.getInstance("MD5");
  }

  boolean isWanted(ObjectNode event) {
    return !event.get("status").textValue().contains("test");
  }

  void reshape(ObjectNode event) {
    event.remove(UNWANTED);
    ((ObjectNode) event.get("site")).remove("zip_code");
    event.put("pressure", event.get("pressure").doubleValue() * 100);
    event.put("unit", event.get("unit").textValue().toUpperCase(Locale.ROOT));
    String hashed = event.remove("mass_flow").asText() + event.remove("temperature").asText();
    event.put("combined", HexFormat.of().formatHex(md5.digest(bytes(hashed))));
  }
}
