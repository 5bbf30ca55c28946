"""Puts the same expressions to Spark and to Tailrace, and reports where they differ."""
