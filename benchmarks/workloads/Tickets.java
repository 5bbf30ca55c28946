import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.temporal.ChronoUnit;

/** tickets.yaml, written by hand for Kafka Streams. */
class Tickets extends StreamsJob {
  private static final DateTimeFormatter MILLISECONDS = new DateTimeFormatterBuilder().appendInstant(3).toFormatter();

  boolean isWanted(ObjectNode ticket) {
    return !"spam".equals(ticket.get("status").textValue());
  }

  void reshape(ObjectNode ticket) {
    ObjectNode requester = (ObjectNode) ticket.get("requester");
    requester.remove("name");
    requester.remove("mobile_phone");
    requester.remove("work_phone");
    pseudonymize(requester, "id");
    ticket.get("comments").forEach(comment -> ((ObjectNode) comment.get("client")).remove("ip"));
    Instant opened = Instant.parse(ticket.get("opened_at").textValue());
    ticket.put("opened_at", MILLISECONDS.format(opened.truncatedTo(ChronoUnit.HOURS)));
  }
}
