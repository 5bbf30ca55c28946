"""Edits JSON as text: one pattern checks a whole record, and what did not change is copied in stretches."""
