import com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** deadband.yaml, written by hand for Kafka Streams. Its entries never expire. */
class Deadband extends StatefulJob {
  void connect(KStream<byte[], byte[]> input, String target) {
    var store = Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(STORE), Serdes.ByteArray(), Serdes.Double());
    processed(input, store.withCachingEnabled(), ChangesOnly::new).to(target);
  }

  private class ChangesOnly extends ContextualFixedKeyProcessor<byte[], byte[], byte[]> {
    public void process(FixedKeyRecord<byte[], byte[]> record) {
      KeyValueStore<byte[], Double> passed = context().getStateStore(STORE);
      ObjectNode reading = parsed(record.value());
      double temperature = reading.get("temperature").asDouble();
      Double before = passed.get(record.key());
      if (before == null) {
        reading.putNull("before");
      } else if (Math.abs(temperature - before) > 0.5) {
        reading.putObject("before").put("temperature", before);
      } else {
        return;
      }
      passed.put(record.key(), temperature);
      context().forward(record.withValue(written(reading)));
    }
  }
}
