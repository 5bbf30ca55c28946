"""Aggregate functions, which make one value of many records. `aggregation.py` is the way in."""
