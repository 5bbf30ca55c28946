"""The steps that a pipeline can name, one module each."""
