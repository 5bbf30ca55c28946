"""JSON in a schema registry's framing, described by a JSON Schema."""
