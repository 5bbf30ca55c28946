"""Parses the CSV, JSON and text files of lookup tables and erasure lists. No error repeats a cell."""
