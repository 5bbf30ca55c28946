import java.util.HexFormat;
import org.apache.kafka.common.serialization.*;

/** Prints what Kafka's serializers make of each argument, such as long:7, in hexadecimal. */
public class KafkaNumbers {
    public static void main(String[] arguments) {
        for (String argument : arguments) {
            String[] parts = argument.split(":");
            byte[] bytes = switch (parts[0]) {
                case "int" -> new IntegerSerializer().serialize("t", Integer.parseInt(parts[1]));
                case "long" -> new LongSerializer().serialize("t", Long.parseLong(parts[1]));
                default -> new DoubleSerializer().serialize("t", Double.parseDouble(parts[1]));
            };
            System.out.println(HexFormat.of().formatHex(bytes));
        }
    }
}
