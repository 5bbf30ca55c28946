"""What `dedupe`, `previous` and `aggregate` remember, and the messages that store it. It knows no Kafka."""
