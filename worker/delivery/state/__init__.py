"""Keeps the state in step with the input's offsets: it restores it, commits it, and closes its windows."""
