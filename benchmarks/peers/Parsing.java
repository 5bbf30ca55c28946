import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** parsing.yaml, written by hand for Kafka Streams. */
class Parsing extends StreamsJob {
  private static final String[] NAMES = {
    "ip", "user", "time", "method", "path", "status", "bytes", "referrer", "agent"
  };
  private final Matcher line = Pattern.compile(
      "^([^ ]+) [^ ]+ ([^ ]+) \\[([^\\]]+)\\] \"([A-Z]+) ([^ ]+) [^\"]*\" ([0-9]+) ([0-9]+) "
          + "\"([^\"]*)\" \"([^\"]*)\"").matcher("");

  ObjectNode parsed(byte[] input) {
    ObjectNode record = JsonNodeFactory.instance.objectNode();
    if (line.reset(new String(input, StandardCharsets.UTF_8)).find()) {
      for (int group = 0; group < NAMES.length; group++) {
        record.put(NAMES[group], line.group(group + 1));
      }
    }
    return record;
  }

  boolean isWanted(ObjectNode event) {
    return true;
  }

  void reshape(ObjectNode event) {}
}
