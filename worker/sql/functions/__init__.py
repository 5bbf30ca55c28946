"""The functions and operators, by family. Every module here is imported before the first lookup."""
