"""Everything that talks to Kafka: the loop, transactions, dead letters, purge and replay."""
