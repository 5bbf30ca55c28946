"""The schema model that all formats share, and the client of the schema registry."""
