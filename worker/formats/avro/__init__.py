"""The Avro format: its schemas and its binary encoding."""
