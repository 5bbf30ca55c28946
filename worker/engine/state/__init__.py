"""Runs the steps with state, so that a batch gives what one record at a time would."""
