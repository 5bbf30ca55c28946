"""Spark SQL expressions: parse, type, emit Python."""
