"""The JSON Schema format: JSON in a schema registry's framing, checked against its schema."""
