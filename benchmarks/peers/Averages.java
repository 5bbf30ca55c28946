import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.state.Stores;

/** averages.yaml, written by hand for Kafka Streams. A group is 16 bytes: its count, and its sum. */
class Averages extends StatefulJob {
  private static final Duration EVERY = Duration.ofMinutes(1), GRACE = Duration.ofSeconds(10);
  private static final DateTimeFormatter TEXT = new DateTimeFormatterBuilder().appendInstant(3).toFormatter();

  void connect(KStream<byte[], byte[]> input, String target) {
    var store = Stores.inMemoryWindowStore(STORE, EVERY.plus(GRACE), EVERY, false);
    input.groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(EVERY, GRACE))
        .emitStrategy(EmitStrategy.onWindowClose())
        .aggregate(() -> new byte[16], this::added, Materialized.<byte[], byte[]>as(store))
        .toStream()
        .map(this::result)
        .to(target);
  }

  private byte[] added(byte[] key, byte[] reading, byte[] group) {
    ByteBuffer sums = ByteBuffer.wrap(group);
    double temperature = parsed(reading).get("temperature").asDouble();
    return ByteBuffer.allocate(16).putLong(sums.getLong() + 1).putDouble(sums.getDouble() + temperature).array();
  }

  private KeyValue<byte[], byte[]> result(Windowed<byte[]> window, byte[] group) {
    ByteBuffer sums = ByteBuffer.wrap(group);
    long count = sums.getLong();
    return KeyValue.pair(window.key(), written(JsonNodeFactory.instance.objectNode()
        .put("sensor", new String(window.key(), StandardCharsets.UTF_8))
        .put("window_start", TEXT.format(window.window().startTime()))
        .put("window_end", TEXT.format(window.window().endTime()))
        .put("readings", count)
        .put("temperature", sums.getDouble() / count)));
  }
}
