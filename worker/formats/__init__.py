"""The message formats (JSON, Avro, Protobuf and others), which turn bytes into records and back."""
