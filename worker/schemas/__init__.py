"""Schemas, and the registry that holds them."""
