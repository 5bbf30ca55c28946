import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.transforms.Transformation;

/** MirrorSourceConnector gives bytes, which no stock transform reads. This hands them to Connect's own converter. */
public class ParseJson implements Transformation<SourceRecord> {
  private final JsonConverter converter = new JsonConverter();

  public void configure(Map<String, ?> settings) {
    converter.configure(Map.of("schemas.enable", false), false);
  }

  public SourceRecord apply(SourceRecord record) {
    SchemaAndValue parsed = converter.toConnectData(record.topic(), (byte[]) record.value());
    return record.newRecord(
        record.topic(), record.kafkaPartition(), record.keySchema(), record.key(),
        parsed.schema(), parsed.value(), record.timestamp());
  }

  public ConfigDef config() {
    return new ConfigDef();
  }

  public void close() {
    converter.close();
  }
}
