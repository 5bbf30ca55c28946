"""Counts the encryption keys of a key topic, and moves them to a new wrapping."""
