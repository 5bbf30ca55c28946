"""Tailrace: reshape and anonymize Kafka streams from a YAML file."""
