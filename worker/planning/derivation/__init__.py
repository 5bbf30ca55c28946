"""Runs a plan over an Avro schema, to type its expressions and derive the schemas of its outputs."""
