"""A connection to one cluster."""
