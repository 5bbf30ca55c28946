"""Keeps the tables of lookups up to date, each from a thread of its own."""
