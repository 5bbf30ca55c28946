import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads each line with Connect's JsonConverter, validates it, and prints what the converter writes for it. */
public class Convert {
    public static void main(String[] arguments) throws Exception {
        var converter = new JsonConverter();
        converter.configure(Map.of("decimal.format", arguments[0]), false);
        for (var line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
            var data = converter.toConnectData("topic", line.getBytes(UTF_8));
            if (data.schema() != null) ConnectSchema.validateValue(data.schema(), data.value());
            System.out.write(converter.fromConnectData("topic", data.schema(), data.value()));
            System.out.write('\n');
        }
        System.out.flush();
    }
}
