"""Erases what was published before a delete rule existed."""
