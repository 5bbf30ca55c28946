import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/** The benchmark's job for Kafka Streams. Written by hand, it knows just where each field lies. */
public class StreamsJob {
  private static final List<String> UNWANTED = List.of("operator_name", "operator_email", "debug_seq");
  private final ObjectMapper mapper = new ObjectMapper();
  private final MessageDigest md5;

  StreamsJob() throws Exception {
    md5 = MessageDigest.getInstance("MD5");
  }

  List<byte[]> results(byte[] input) {
    try {
      ObjectNode event = (ObjectNode) mapper.readTree(input);
      if (event.get("status").textValue().contains("test")) {
        return List.of();
      }
      event.remove(UNWANTED);
      ((ObjectNode) event.get("site")).remove("zip_code");
      for (JsonNode check : event.path("checks")) {
        ((ObjectNode) check).remove("debug_ms");
      }
      JsonNode pressure = event.get("pressure");
      if (pressure.isIntegralNumber()) {
        event.put("pressure", pressure.longValue() * 100);
      } else {
        event.put("pressure", pressure.doubleValue() * 100);
      }
      event.put("unit", event.get("unit").textValue().toUpperCase(Locale.ROOT));
      String hashed = event.remove("mass_flow").asText() + event.remove("temperature").asText();
      event.put("combined", HexFormat.of().formatHex(md5.digest(hashed.getBytes(StandardCharsets.UTF_8))));
      return List.of(mapper.writeValueAsBytes(event));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", System.getenv("SERVERS"));
    settings.put("application.id", System.getenv("GROUP"));
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("producer.compression.type", "lz4");
    settings.put("producer.batch.size", 256 << 10);
    settings.put("producer.linger.ms", 20);

    StreamsBuilder topology = new StreamsBuilder();
    StreamsJob job = new StreamsJob();
    topology.<byte[], byte[]>stream(System.getenv("SOURCE")).flatMapValues(job::results).to(System.getenv("TARGET"));
    new KafkaStreams(topology.build(), settings).start();
  }
}
