"""Lookup tables as CSV and as JSON objects. No error repeats a cell."""
