"""Dates, timestamps, time zones, patterns and intervals, as Spark takes them from java.time."""
