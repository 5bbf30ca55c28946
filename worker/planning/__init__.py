"""What follows from a pipeline before any record: its routes, pushdown, lineage, schemas and mistakes."""
