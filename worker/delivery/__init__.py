"""Reads batches, and commits their results exactly once."""
