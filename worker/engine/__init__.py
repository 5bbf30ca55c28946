"""Messages in, results out. It knows no Kafka."""
