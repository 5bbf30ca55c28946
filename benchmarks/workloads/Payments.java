import com.fasterxml.jackson.databind.node.ObjectNode;

/** payments.yaml, written by hand for Kafka Streams. */
class Payments extends StreamsJob {
  boolean isWanted(ObjectNode payment) {
    return !"sandbox".equals(payment.get("mode").textValue());
  }

  void reshape(ObjectNode payment) {
    ObjectNode card = (ObjectNode) payment.get("card");
    card.remove("holder");
    card.remove("expiry");
    String number = card.get("number").textValue();
    card.put("number", "****" + number.substring(number.length() - 4));
    ObjectNode payer = (ObjectNode) payment.get("payer");
    pseudonymize(payer, "account");
    payer.put("domain", payer.remove("email").textValue().split("@")[1]);
  }
}
