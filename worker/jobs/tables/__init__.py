"""Keeps a running worker's lookup tables and erasure lists up to date with their files and topics."""
