import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Properties;
import java.util.stream.Collectors;

/** Runs Debezium's embedded engine with the settings in a file, and prints each message as a line of JSON. */
class Recorder {
  public static void main(String[] arguments) throws Exception {
    Properties settings = new Properties();
    settings.load(new FileReader(arguments[0]));
    DebeziumEngine.create(Json.class).using(settings).notifying(event -> {
      String headers = event.headers().stream()
          .map(header -> "\"%s\":%s".formatted(header.getKey(), header.getValue()))
          .collect(Collectors.joining(","));
      System.out.printf("{\"topic\":\"%s\",\"key\":%s,\"value\":%s,\"headers\":{%s}}%n",
          event.destination(), event.key(), event.value(), headers);
    }).build().run();
  }
}
