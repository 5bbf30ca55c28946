"""What random expressions are made of: a module for each area, with its `FIELDS` and `RULES`."""
