"""Avro's schemas and its binary encoding."""
