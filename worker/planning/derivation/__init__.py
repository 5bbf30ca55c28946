"""Runs a plan over a schema, to type its expressions and derive the schemas of its outputs."""
