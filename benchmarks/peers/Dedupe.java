import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/** dedupe.yaml, written by hand for Kafka Streams. */
class Dedupe extends StatefulJob {
  private static final Duration WITHIN = Duration.ofMinutes(10);

  void connect(KStream<byte[], byte[]> input, String target) {
    var windows = Stores.inMemoryWindowStore(STORE, WITHIN.multipliedBy(2), WITHIN, false);
    processed(input, Stores.windowStoreBuilder(windows, Serdes.String(), Serdes.Long()), FirstOnly::new).to(target);
  }

  private class FirstOnly extends ContextualFixedKeyProcessor<byte[], byte[], byte[]> {
    public void process(FixedKeyRecord<byte[], byte[]> record) {
      WindowStore<String, Long> passed = context().getStateStore(STORE);
      String key = new String(record.key(), StandardCharsets.UTF_8);
      String id = key + "/" + parsed(record.value()).get("message_id").asText();
      long within = WITHIN.toMillis(), start = record.timestamp() / within * within;
      // Two point reads are faster than a scan of a range.
      Long earlier = passed.fetch(id, start);
      if (earlier == null) {
        earlier = passed.fetch(id, start - within);
      }
      if (earlier == null || record.timestamp() - earlier >= within) {
        passed.put(id, record.timestamp(), start);
        context().forward(record);
      }
    }
  }
}
