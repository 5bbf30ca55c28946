"""Records what Debezium really writes, as fixtures for the tests."""
