import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.DoubleNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.streams.kstream.KStream;

/** The drafted pipeline in the file PIPELINE, for Kafka Streams. It visits each field of a record once. */
class Drafted extends StreamsJob {
  private static final Pattern KEPT = Pattern.compile(" +- ([\\w.]+)");
  private static final Pattern TREATED = Pattern.compile(" +- \\{field: ([\\w.]+), expression: (.+)}");

  private enum Treatment { NONE, HASH, COARSEN }

  /** A field that stays: a value, or the parent of others. */
  private static final class Field {
    final Map<String, Field> children = new HashMap<>();
    Treatment treatment = Treatment.NONE;
  }

  private final Field root = new Field();

  Drafted() throws IOException {
    for (String line : Files.readAllLines(Path.of(System.getenv("PIPELINE")))) {
      Matcher kept = KEPT.matcher(line);
      Matcher treated = TREATED.matcher(line);
      if (kept.matches()) {
        field(kept.group(1));
      } else if (treated.matches()) {
        field(treated.group(1)).treatment = treated.group(2).contains("bucket") ? Treatment.COARSEN : Treatment.HASH;
      }
    }
  }

  private Field field(String path) {
    Field field = root;
    for (String name : path.split("[.]")) {
      field.children.putIfAbsent(name, new Field());
      field = field.children.get(name);
    }
    return field;
  }

  void connect(KStream<byte[], byte[]> input, String target) {
    super.connect(input.selectKey((key, value) -> hashedKey(key)), target);
  }

  boolean isWanted(ObjectNode event) {
    return true;
  }

  void reshape(ObjectNode event) {
    cleaned(event, root);
  }

  private JsonNode cleaned(JsonNode node, Field field) {
    if (node instanceof ObjectNode object) {
      clean(object, field);
    } else if (node instanceof ArrayNode array) {
      for (int index = 0; index < array.size(); index++) {
        array.set(index, cleaned(array.get(index), field));
      }
    } else if (field.treatment == Treatment.HASH && !node.isNull()) {
      return TextNode.valueOf(pseudonym(node));
    } else if (field.treatment == Treatment.COARSEN && !node.isNull()) {
      return DoubleNode.valueOf(tenthBelow(node));
    }
    return node;
  }

  private void clean(ObjectNode object, Field parent) {
    if (parent.children.isEmpty()) {
      throw new IllegalArgumentException("an object where a value is kept");
    }
    Iterator<Map.Entry<String, JsonNode>> entries = object.properties().iterator();
    while (entries.hasNext()) {
      Map.Entry<String, JsonNode> entry = entries.next();
      Field child = parent.children.get(entry.getKey());
      if (child == null) {
        entries.remove();
      } else {
        entry.setValue(cleaned(entry.getValue(), child));
      }
    }
  }
}
