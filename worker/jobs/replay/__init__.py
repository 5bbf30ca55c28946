"""Sends dead-lettered records through the pipeline again, exactly once."""
