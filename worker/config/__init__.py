"""The pipeline file and the settings, as checked values."""
