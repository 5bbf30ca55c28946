import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Properties;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;

/** Runs the subclass that its argument names on Kafka Streams: one thread, exactly once. */
public abstract class StreamsJob {
  private final JsonMapper mapper = JsonMapper.builder()
      .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
      .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
      .build();
  private final Mac mac;

  StreamsJob() {
    try {
      mac = Mac.getInstance("HmacSHA256");
      mac.init(new SecretKeySpec(bytes(System.getenv("TAILRACE_HASH_SECRET")), mac.getAlgorithm()));
    } catch (GeneralSecurityException error) {
      throw new IllegalStateException(error);
    }
  }

  abstract boolean isWanted(ObjectNode event);

  abstract void reshape(ObjectNode event);

  List<ObjectNode> records(ObjectNode event) {
    if (!isWanted(event)) {
      return List.of();
    }
    reshape(event);
    return List.of(event);
  }

  static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  /** Tailrace's keyed hash: an HMAC of the values as netstrings. */
  String pseudonym(JsonNode... values) {
    for (JsonNode value : values) {
      byte[] data = bytes(value.asText());
      mac.update(bytes(Integer.toString(data.length)));
      mac.update((byte) ':');
      mac.update(data);
      mac.update((byte) ',');
    }
    return HexFormat.of().formatHex(mac.doFinal(), 0, 16);
  }

  void pseudonymize(JsonNode holder, String field) {
    if (holder.path(field).isTextual()) {
      ((ObjectNode) holder).put(field, pseudonym(holder.get(field)));
    }
  }

  byte[] hashedKey(byte[] key) {
    return bytes(pseudonym(TextNode.valueOf(new String(key, StandardCharsets.UTF_8))));
  }

  /** `bucket(number, 0.1)`. */
  static double tenthBelow(JsonNode number) {
    return Math.floor(number.doubleValue() * 10) / 10;
  }

  void connect(KStream<byte[], byte[]> input, String target) {
    input.flatMapValues(this::results).to(target);
  }

  private List<byte[]> results(byte[] input) {
    List<ObjectNode> records = records(parsed(input));
    List<byte[]> results = new ArrayList<>(records.size());
    for (ObjectNode record : records) {
      results.add(written(record));
    }
    return results;
  }

  ObjectNode parsed(byte[] input) {
    try {
      return (ObjectNode) mapper.readTree(input);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  byte[] written(ObjectNode record) {
    try {
      return mapper.writeValueAsBytes(record);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Properties settings = new Properties();
    settings.put("bootstrap.servers", System.getenv("TAILRACE_BOOTSTRAP_SERVERS"));
    settings.put("application.id", System.getenv("GROUP"));
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("producer.compression.type", "lz4");
    settings.put("producer.batch.size", 256 << 10);
    settings.put("producer.linger.ms", 20);

    StreamsJob job = (StreamsJob) Class.forName(arguments[0]).getDeclaredConstructor().newInstance();
    StreamsBuilder topology = new StreamsBuilder();
    job.connect(topology.stream(System.getenv("SOURCE")), System.getenv("TARGET"));
    new KafkaStreams(topology.build(), settings).start();
  }
}
