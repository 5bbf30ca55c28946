"""Keeps tables up to date. Following a file or a topic knows nothing of how the rows are stored."""
