import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.connect.cli.ConnectDistributed;

/** Starts a distributed worker, which exactly once needs, and gives it the job that its argument names. */
public class ConnectJob {
  private static Map<String, String> settings(String... names) throws IOException {
    Properties settings = new Properties();
    for (String name : names) {
      settings.load(ConnectJob.class.getResourceAsStream(name + ".properties"));
    }
    return new HashMap<>(Utils.propsToStringMap(settings));
  }

  public static void main(String[] arguments) throws IOException {
    var connect = new ConnectDistributed().startConnect(settings("worker"));
    Map<String, String> connector = settings("connector", arguments[0]);
    connect.herder().putConnectorConfig(connector.get("name"), connector, false, (error, created) -> {
      if (error != null) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
      }
    });
    connect.awaitStop();
  }
}
