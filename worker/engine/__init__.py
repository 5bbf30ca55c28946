"""Runs a planned pipeline over batches of messages, from bytes to bytes, without any Kafka client."""
