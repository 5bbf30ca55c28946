import com.fasterxml.jackson.databind.node.ObjectNode;

/** logs.yaml, written by hand for Kafka Streams. */
class Logs extends StreamsJob {
  boolean isWanted(ObjectNode line) {
    return !"DEBUG".equals(line.get("level").textValue());
  }

  void reshape(ObjectNode line) {
    ObjectNode http = (ObjectNode) line.get("http");
    ObjectNode headers = (ObjectNode) http.get("headers");
    headers.remove("authorization");
    headers.remove("cookie");
    ((ObjectNode) line.get("kubernetes")).remove("annotations");
    pseudonymize(line.get("user"), "id");
    String url = http.get("url").textValue();
    int query = url.indexOf('?');
    http.put("url", query < 0 ? url : url.substring(0, query));
  }
}
