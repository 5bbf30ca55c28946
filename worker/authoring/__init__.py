"""Trying a pipeline before it runs: preview, test, explain and the audit."""
