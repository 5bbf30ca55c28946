"""Reads and validates the pipeline file and the worker's settings."""
