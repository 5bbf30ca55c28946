import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorSupplier;
import org.apache.kafka.streams.state.StoreBuilder;

/** A job with one store. It is held in memory, which is faster than RocksDB. */
abstract class StatefulJob extends StreamsJob {
  static final String STORE = "store";

  boolean isWanted(ObjectNode event) {
    return true;
  }

  void reshape(ObjectNode event) {}

  static KStream<byte[], byte[]> processed(
      KStream<byte[], byte[]> input,
      StoreBuilder<?> store,
      Supplier<FixedKeyProcessor<byte[], byte[], byte[]>> processors) {
    return input.processValues(new FixedKeyProcessorSupplier<byte[], byte[], byte[]>() {
      public FixedKeyProcessor<byte[], byte[], byte[]> get() {
        return processors.get();
      }

      public Set<StoreBuilder<?>> stores() {
        return Set.of(store);
      }
    });
  }
}
