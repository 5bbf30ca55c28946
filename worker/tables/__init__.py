"""The tables that lookups read."""
