"""Gives a person a copy of their records in the outputs."""
