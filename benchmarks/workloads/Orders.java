import com.fasterxml.jackson.databind.node.ObjectNode;

/** orders.yaml, written by hand for Kafka Streams. */
class Orders extends StreamsJob {
  boolean isWanted(ObjectNode order) {
    return !"test".equals(order.get("status").textValue());
  }

  void reshape(ObjectNode order) {
    ObjectNode customer = (ObjectNode) order.get("customer");
    customer.remove("name");
    customer.remove("email");
    pseudonymize(customer, "id");
    ObjectNode shipping = (ObjectNode) order.get("shipping");
    shipping.remove("street");
    shipping.put("postcode", shipping.get("postcode").textValue().substring(0, 2));
    ObjectNode payment = (ObjectNode) order.get("payment");
    payment.remove("card_last4");
    payment.remove("card_expiry");
    order.get("lines").forEach(line -> ((ObjectNode) line).remove("gift_note"));
    order.put("is_large", order.get("total_cents").longValue() > 50_000);
  }
}
