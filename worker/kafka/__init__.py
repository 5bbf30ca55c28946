"""Wraps the Kafka clients: consumers, producers and the admin calls to a cluster."""
